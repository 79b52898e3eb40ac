//! Tells whether the chart and the values are those that are installed.

pub mod compare;
pub mod rendering;

pub use self::compare::{compare, record};
