//! The schema of the built-in kinds, which `scripts/derive_types.py` derives from a real server.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{Field, Schema, Shape, Struct, Type, ZeroValue};

static TABLE: LazyLock<Table> =
    LazyLock::new(|| Table::parse(include_str!("../builtin_types.txt")));

/// The REST resource under which a kind is served.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
    /// A custom resource's short names, such as `vs`. Empty for a built-in kind.
    pub short_names: Vec<String>,
}

struct Table {
    schema: Schema,
    names: HashMap<&'static str, usize>,
    resources: HashMap<(&'static str, &'static str), Resource>,
    /// The shape of a kind that is not in the table: only its `metadata` is known.
    other: Shape,
}

/// Parses the table ahead of its first use, so that a background thread can do the work.
pub fn prepare() {
    LazyLock::force(&TABLE);
}

/// The type of a kind, as far as it is known without a request to the cluster.
pub fn type_of(api_version: &str, kind: &str) -> Type<'static> {
    TABLE.schema.kind(api_version, kind).unwrap_or(Type {
        schema: &TABLE.schema,
        shape: &TABLE.other,
    })
}

pub fn resource(api_version: &str, kind: &str) -> Option<Resource> {
    TABLE.resources.get(&(api_version, kind)).cloned()
}

/// The `apiVersion`s in which a kind of this name is built in.
pub fn versions_of(kind: &str) -> impl Iterator<Item = &'static str> {
    TABLE
        .resources
        .keys()
        .filter(move |(_, name)| *name == kind)
        .map(|(api_version, _)| *api_version)
}

/// The built-in kind that differs from `kind` in letter case alone.
pub fn kind_ignoring_case(api_version: &str, kind: &str) -> Option<&'static str> {
    TABLE
        .resources
        .keys()
        .find(|(version, name)| *version == api_version && name.eq_ignore_ascii_case(kind))
        .map(|(_, name)| *name)
}

/// Whether the group is built into kube-apiserver, and not added by a CRD.
pub fn has_group(group: &str) -> bool {
    TABLE
        .resources
        .keys()
        .any(|(api_version, _)| crate::object::group_of(api_version) == group)
}

pub(super) fn zero_of(type_name: &str, field: &str) -> ZeroValue {
    let found = TABLE
        .names
        .get(type_name)
        .and_then(|index| TABLE.schema.structs[*index].fields.get(field));
    found.map_or(ZeroValue::Unmeasured, |field| field.zero)
}

impl Table {
    fn parse(text: &'static str) -> Self {
        let names = text
            .lines()
            .filter_map(|line| line.strip_prefix("type ")?.split(' ').next())
            .zip(0..)
            .collect();
        let mut table = Self {
            schema: Schema::default(),
            names,
            resources: HashMap::new(),
            other: Shape::Unknown,
        };
        for line in text.lines() {
            table.read_row(line);
        }
        table.other = Shape::Struct(table.schema.structs.len());
        let metadata = Field {
            shape: table.shape("meta.v1.ObjectMeta"),
            atomic: false,
            zero: ZeroValue::Kept,
            default: None,
        };
        let fields = HashMap::from([("metadata".to_owned(), metadata)]);
        table.schema.structs.push(Struct {
            fields,
            rest: Some(Shape::Unknown),
            ..Struct::default()
        });
        table
    }

    fn read_row(&mut self, line: &'static str) {
        let (row, default) = line
            .split_once(" default=")
            .map_or((line, None), |(row, json)| (row, Some(json)));
        match row.split(' ').collect::<Vec<_>>().as_slice() {
            &["kind", api_version, kind, plural, scope, name] => {
                let resource = Resource {
                    api_version: api_version.into(),
                    plural: plural.into(),
                    namespaced: scope == "namespaced",
                    short_names: Vec::new(),
                };
                self.resources.insert((api_version, kind), resource);
                self.schema
                    .kinds
                    .insert((api_version.into(), kind.into()), self.shape(name));
            }
            ["type", name, flags @ ..] => self.schema.structs.push(Struct {
                name: Some((*name).to_owned()),
                atomic: flags.contains(&"atomic"),
                fields: HashMap::new(),
                // The cluster may be newer than the table.
                rest: Some(Shape::Unknown),
            }),
            ["", "", name, shape, flags @ ..] => {
                let field = Field {
                    shape: self.shape(shape),
                    atomic: flags.contains(&"atomic"),
                    zero: if flags.contains(&"dropped") {
                        ZeroValue::Dropped
                    } else {
                        ZeroValue::Kept
                    },
                    default: default.and_then(|json| serde_json::from_str(json).ok()),
                };
                if let Some(current) = self.schema.structs.last_mut() {
                    current.fields.insert((*name).to_owned(), field);
                }
            }
            _ => {}
        }
    }

    fn shape(&self, text: &str) -> Shape {
        match (text, text.split_once(':')) {
            (_, Some(("map", value))) => Shape::Map(Box::new(self.shape(value))),
            (_, Some((list, item))) => {
                let keys = list
                    .strip_prefix("keyed(")
                    .and_then(|keys| keys.strip_suffix(')'));
                let keys = keys
                    .into_iter()
                    .flat_map(|keys| keys.split(','))
                    .map(str::to_owned)
                    .collect();
                Shape::List {
                    item: Box::new(self.shape(item)),
                    keys,
                    atomic: list == "list",
                }
            }
            ("scalar", _) => Shape::Scalar,
            ("quantity", _) => Shape::Quantity,
            ("bytes", _) => Shape::Bytes,
            ("time", _) => Shape::Time,
            ("any", _) => Shape::Any,
            (name, _) => self
                .names
                .get(name)
                .map_or(Shape::Unknown, |index| Shape::Struct(*index)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_is_understood() {
        let rows = include_str!("../builtin_types.txt")
            .lines()
            .filter(|line| line.starts_with("  "))
            .count();
        let fields: Vec<_> = TABLE
            .schema
            .structs
            .iter()
            .filter(|found| found.name.is_some())
            .flat_map(|found| &found.fields)
            .collect();
        assert_eq!(fields.len(), rows);
        for (name, field) in fields {
            assert!(
                !format!("{:?}", field.shape).contains("Unknown"),
                "{name} names a type that is not in the table"
            );
        }
    }

    #[test]
    fn plain_and_pointer_fields_are_told_apart() {
        assert_eq!(
            zero_of("core.v1.PodSpec", "hostNetwork"),
            ZeroValue::Dropped
        );
        assert_eq!(
            zero_of("core.v1.PodSpec", "automountServiceAccountToken"),
            ZeroValue::Kept
        );
        assert_eq!(
            zero_of("core.v1.PodSpec", "fromTheFuture"),
            ZeroValue::Unmeasured
        );
    }
}
