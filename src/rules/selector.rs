//! Selects the objects to which a rule applies.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use regex::bytes::{Regex, RegexBuilder};

use crate::object::labels::LabelSelector;
use crate::object::{Declared, Identity, ReleaseId, kind_names, wildcard};

const MAX_GLOB_LENGTH: usize = 512;
const GLOB_SYNTAX: [char; 6] = ['*', '?', '[', '{', '}', '\\'];
const MAX_BRACES: usize = 16;
/// The size limit of a compiled regular expression. Nested repetitions such as `(a{500}){500}`
/// would take megabytes each.
const MAX_REGEX_BYTES: usize = 256 << 10;

// Caches of compiled patterns. A compiled pattern is about a thousand times the size of its text,
// and YAML aliases let a small file repeat a pattern many times.
thread_local! {
    static GLOBS: RefCell<HashMap<(String, bool), Arc<GlobMatcher>>> = RefCell::default();
    static REGEXES: RefCell<HashMap<String, Arc<Regex>>> = RefCell::default();
}

/// Clears the caches of compiled patterns, which need to last for only one file.
pub fn forget_patterns() {
    GLOBS.take();
    REGEXES.take();
}

/// Selects an object if all conditions and both label selectors match.
#[derive(Clone, Debug, Default)]
pub struct ObjectSelector {
    conditions: Vec<(Property, Matcher)>,
    /// The kind, under any name that kubectl takes for it.
    pub kubectl_kind: Option<String>,
    pub labels: LabelSelector,
    pub annotations: LabelSelector,
    /// Whether the selector names one exact kind. Only then may a `recreate` rule delete an object
    /// that holds data.
    pub names_kind: bool,
}

/// Where objects are declared: in a release, or in a plain manifest, of one cluster.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The name of the context, which is empty if there is none.
    pub cluster: &'a str,
    pub release: Option<&'a ReleaseId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    Cluster,
    Release,
    /// The release that a Flux or Fleet file describes. The three `Own` properties match any plain
    /// manifest, which has no release.
    OwnRelease,
    OwnNamespace,
    OwnStorageNamespace,
    ApiVersion,
    Group,
    Version,
    Kind,
    Namespace,
    Name,
}

#[derive(Clone, Debug)]
pub enum Matcher {
    Exact(Box<str>),
    AnyCase(Box<str>),
    OneOf(Box<[String]>),
    /// A glob with nothing special but `*`, which need not be compiled.
    Wildcard(Box<str>),
    Glob(Arc<GlobMatcher>),
    Regex(Arc<Regex>),
}

/// A text as a whole, or so many bytes at one of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fragment {
    Whole,
    Start(usize),
    End(usize),
}

impl Fragment {
    pub fn of(self, text: &str) -> Option<&str> {
        match self {
            Self::Whole => Some(text),
            Self::Start(length) => text.get(..length),
            Self::End(length) => text.get(text.len().checked_sub(length)?..),
        }
    }
}

impl Property {
    /// `None` if every value matches.
    pub fn of<'a>(self, scope: Scope<'a>, id: &'a Identity) -> Option<&'a str> {
        let release = scope.release;
        Some(match self {
            Self::Cluster => scope.cluster,
            Self::Release => release.map_or("", |release| &release.name),
            Self::OwnRelease => &release?.name,
            Self::OwnNamespace => &release?.namespace,
            Self::OwnStorageNamespace => &release?.storage_namespace,
            Self::ApiVersion => &id.api_version,
            Self::Group => id.group(),
            Self::Version => id.version(),
            Self::Kind => &id.kind,
            Self::Namespace => id.namespace.as_deref().unwrap_or_default(),
            Self::Name => &id.name,
        })
    }
}

pub fn compile_glob(text: &str, any_case: bool) -> Result<Arc<GlobMatcher>, String> {
    // Compiling a glob panics if its automaton grows too large or its alternatives nest too deeply.
    if text.len() > MAX_GLOB_LENGTH {
        return Err(format!("a glob is longer than {MAX_GLOB_LENGTH} bytes"));
    }
    if text.matches('{').count() > MAX_BRACES {
        return Err(format!("a glob has more than {MAX_BRACES} pairs of braces"));
    }
    let glob = GlobBuilder::new(text)
        .case_insensitive(any_case)
        .build()
        .map_err(|error| format!("bad glob `{text}`: {}", error.kind()))?;
    Ok(GLOBS.with_borrow_mut(|known| {
        known
            .entry((text.to_owned(), any_case))
            .or_insert_with(|| glob.compile_matcher().into())
            .clone()
    }))
}

impl Matcher {
    pub fn exact(text: &str) -> Self {
        Self::Exact(text.into())
    }

    pub fn glob(text: &str, any_case: bool) -> Result<Self, String> {
        let is_simple = text.len() <= MAX_GLOB_LENGTH
            && !text.contains("**")
            && !text.contains(&GLOB_SYNTAX[1..]);
        Ok(match (is_simple, text.contains('*'), any_case) {
            (true, false, false) => Self::Exact(text.into()),
            (true, false, true) => Self::AnyCase(text.into()),
            (true, true, false) => Self::Wildcard(text.into()),
            _ => Self::Glob(compile_glob(text, any_case)?),
        })
    }

    pub fn regex(text: &str) -> Result<Self, String> {
        REGEXES.with_borrow_mut(|known| {
            if !known.contains_key(text) {
                let regex = RegexBuilder::new(text)
                    .unicode(false)
                    .size_limit(MAX_REGEX_BYTES)
                    .build();
                known.insert(
                    text.to_owned(),
                    regex.map(Arc::new).map_err(|error| {
                        // Only the last line of the error has the cause. The others repeat the
                        // pattern.
                        let cause = error
                            .to_string()
                            .lines()
                            .last()
                            .unwrap_or_default()
                            .replace("error: ", "");
                        format!("bad regular expression `{text}`: {cause}")
                    })?,
                );
            }
            Ok(Self::Regex(known[text].clone()))
        })
    }

    /// A fragment that every matching text has, apart from its letter case.
    fn required_text(&self) -> Option<(Fragment, &str)> {
        let glob = match self {
            Self::Exact(text) | Self::AnyCase(text) => return Some((Fragment::Whole, text)),
            Self::OneOf(_) | Self::Regex(_) => return None,
            Self::Wildcard(glob) => glob,
            Self::Glob(glob) => glob.glob().glob(),
        };
        let start = glob.split(GLOB_SYNTAX).next()?;
        let end = glob.rsplit(['*', '?', ']', '}', '\\', '/']).next()?;
        match (start.len(), end.len()) {
            (0, 0) => None,
            (before, after) if before >= after => Some((Fragment::Start(before), start)),
            (_, after) => Some((Fragment::End(after), end)),
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Exact(wanted) => **wanted == *text,
            Self::AnyCase(wanted) => wanted.eq_ignore_ascii_case(text),
            Self::Wildcard(pattern) => wildcard::matches(pattern, text),
            Self::OneOf(choices) => choices.iter().any(|choice| choice == text),
            Self::Glob(glob) => glob.is_match(text),
            Self::Regex(regex) => regex.is_match(text.as_bytes()),
        }
    }
}

impl ObjectSelector {
    pub fn and(mut self, property: Property, matcher: Option<Matcher>) -> Self {
        self.conditions
            .extend(matcher.map(|matcher| (property, matcher)));
        self
    }

    pub fn is_unconditional(&self) -> bool {
        self.conditions.is_empty()
    }

    pub fn required_texts(&self) -> impl Iterator<Item = (Property, Fragment, &str)> {
        self.conditions.iter().filter_map(|(property, matcher)| {
            let (fragment, text) = matcher.required_text()?;
            Some((*property, fragment, text))
        })
    }

    /// Whether it is meant for the objects of this scope, whichever those are.
    pub fn is_for(&self, scope: Scope<'_>) -> bool {
        let names_release = self
            .conditions
            .iter()
            .any(|(of, _)| *of == Property::Release);
        self.conditions.iter().all(|(property, matcher)| {
            match (property, scope.release) {
                (Property::Cluster, _) => matcher.matches(scope.cluster),
                (Property::Release, None) => matcher.matches(""),
                (Property::Release | Property::OwnRelease, Some(release)) => {
                    matcher.matches(&release.name)
                }
                (Property::OwnNamespace, Some(release)) => matcher.matches(&release.namespace),
                (Property::OwnStorageNamespace, Some(release)) => {
                    matcher.matches(&release.storage_namespace)
                }
                // Releases in several namespaces may have one name.
                (Property::Namespace, Some(release)) if names_release => {
                    matcher.matches(&release.namespace) || matcher.matches("")
                }
                _ => true,
            }
        })
    }

    pub fn selects(&self, scope: Scope<'_>, declared: &Declared) -> bool {
        let Declared { id, body, .. } = declared;
        self.conditions.iter().all(|(property, matcher)| {
            property
                .of(scope, id)
                .is_none_or(|text| matcher.matches(text))
        }) && self
            .kubectl_kind
            .as_ref()
            .is_none_or(|kind| kind_names::is_kind_of(kind, declared))
            && self
                .labels
                .matches(|key| body["metadata"]["labels"][key].as_str())
            && self
                .annotations
                .matches(|key| body["metadata"]["annotations"][key].as_str())
    }
}
