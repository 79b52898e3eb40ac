//! Parses manifests as Helm and kubectl do, and writes values as YAML. No I/O.

mod document;
pub mod emit;
pub mod encoding;
mod error;
mod fast_path;
mod go_yaml_quirks;
mod limits;
mod objects;
mod panics;
mod rewrite;
mod scalar;
mod spans;
mod values;
mod yaml;

pub use self::document::Document;
pub use self::error::{ManifestError, line_at};
pub use self::limits::{Budget, MAX_BYTES};
pub use self::objects::{objects_in, parse, parse_within};
pub use self::rewrite::{align, rewrite};
#[cfg(any(test, feature = "fuzzing"))]
pub use self::values::assert_parsers_agree;
pub use self::values::{for_each_value, parse_values};

#[cfg(test)]
mod tests;
