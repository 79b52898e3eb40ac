//! Finds the values that make a chart render what is live: guess, and prove by rendering.

mod adopter;
mod effects;
mod file;
mod goal;
mod guess;
mod options;
mod renderer;
mod run;
mod search;
mod secrecy;
mod validation;
mod values;

pub use self::file::ValuesFile;
pub use self::options::{AdoptOptions, Destination};
pub use self::run::{Adopted, adopt};

#[cfg(test)]
mod tests;
