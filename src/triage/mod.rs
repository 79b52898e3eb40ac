//! A decision for each change: revert it, accept it, or hold it.

mod accept;
mod agenda;
mod hold;
mod run;
mod withdraw;

pub use self::accept::AcceptOptions;
pub use self::agenda::{Agenda, AgendaItem, Choice, check_addresses};
pub use self::hold::{HoldOptions, end_idle_holds, has_hold, unhold};
pub use self::run::{TriageOptions, carry_out};
pub use self::withdraw::{follow_moved_items, idle_addresses, prolong_entries, unaccept};

#[cfg(test)]
mod tests;
