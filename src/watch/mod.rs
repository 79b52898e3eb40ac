//! Checks releases again whenever something that they depend on changes.
//!
//! [`sources`] tell what has changed. A [`tracker`] for each release decides what to do about that,
//! a [`job`] does it, and the [`board`] turns the results into events. [`cluster_watch`] joins these
//! for one cluster, and [`run`] for all.

mod board;
mod cluster_watch;
mod fingerprint;
mod footprint;
mod histories;
mod job;
mod kubernetes_events;
mod notice;
mod notify;
mod options;
mod publisher;
mod repair_schedule;
mod run;
mod server;
mod slots;
mod sources;
mod tracker;
mod witnessing;

pub use self::notice::NoticeFormat;
pub use self::options::{
    Console, CurrentPolicy, FixOptions, Notifier, WatchOptions, WitnessOptions,
};
pub use self::run::watch;

#[cfg(test)]
mod tests;
