//! A run's results with everything secret hidden. They come in through the `Collector` alone, and
//! are all that the formats get to see.

pub mod collector;
mod comparison;
mod convert;
mod convert_preview;
pub mod event;
pub mod hide;
mod mask;
pub mod overview;
mod summary;
pub mod time;
mod timeline;
pub mod types;

#[cfg(test)]
mod tests;
