//! Wrappers that validate a value during deserialization, so that an error has its line number.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

/// A value that is deserialized from a string through `FromStr`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Parser(PhantomData))
    }
}

impl<T: fmt::Display> serde::Serialize for Parsed<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

struct Parser<T>(PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Parser<T> {
    type Value = Parsed<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed<T>, E> {
        text.parse().map(Parsed).map_err(E::custom)
    }
}

impl<T> schemars::JsonSchema for Parsed<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

/// A map that has passed its [`Check`], which validates its keys in combination.
#[derive(Clone, Debug)]
pub struct Validated<T>(pub T);

pub trait Check {
    fn check(&self) -> Result<(), String>;
}

impl<'de, T: Check + Deserialize<'de>> Deserialize<'de> for Validated<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ValidatingVisitor(PhantomData))
    }
}

struct ValidatingVisitor<T>(PhantomData<T>);

impl<'de, T: Check + Deserialize<'de>> Visitor<'de> for ValidatingVisitor<T> {
    type Value = Validated<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map such as {kind: Job, name: migrate}")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Validated<T>, A::Error> {
        let value = T::deserialize(MapAccessDeserializer::new(entries))?;
        value.check().map_err(de::Error::custom)?;
        Ok(Validated(value))
    }
}

/// Deserializes an optional key that narrows a rule. A key without a value must not count as
/// absent, since that would silently widen the rule.
pub fn written<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Reads null as the zero value, as the Go decoders of Fleet and Flux do.
pub fn nullable<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
