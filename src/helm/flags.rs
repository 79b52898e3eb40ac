//! The flags of `helm upgrade` that are passed through, and the files that they name.

use crate::files::is_read_once;

/// The flags that take a value. All others are switches, so one that a later Helm adds must be
/// written as `--flag=value`.
const WITH_VALUE: &[&str] = &[
    "--ca-file",
    "--cert-file",
    "--description",
    "--history-max",
    "--key-file",
    "--keyring",
    "--labels",
    "--password",
    "--post-renderer",
    "--post-renderer-args",
    "--repo",
    "--server-side",
    "--set",
    "--set-file",
    "--set-json",
    "--set-literal",
    "--set-string",
    "--timeout",
    "--username",
    "--values",
    "--version",
];

/// The flags that say where a chart comes from. `helm pull` takes them too.
const FOR_DOWNLOAD: &[&str] = &[
    "--ca-file",
    "--cert-file",
    "--devel",
    "--insecure-skip-tls-verify",
    "--key-file",
    "--keyring",
    "--pass-credentials",
    "--password",
    "--plain-http",
    "--repo",
    "--username",
    "--verify",
    "--version",
];

/// The flags that say how to upgrade, and not to what.
const FOR_OPERATION: &[&str] = &[
    "--atomic",
    "--cleanup-on-fail",
    "--create-namespace",
    "--description",
    "--force-conflicts",
    "--hide-notes",
    "--history-max",
    "--no-hooks",
    "--rollback-on-failure",
    "--timeout",
    "--wait",
    "--wait-for-jobs",
];

/// Never passed on: `--install` is always given, and `--hide-secret` would take the Secrets out of
/// what is compared.
const DROPPED: &[&str] = &["--install", "--hide-secret"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    /// The long name, with its dashes.
    pub name: String,
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HelmFlags(Vec<Flag>);

pub fn takes_value(name: &str) -> bool {
    WITH_VALUE.contains(&name)
}

pub fn long_name(short: char) -> Option<&'static str> {
    [('f', "--values"), ('l', "--labels"), ('i', "--install")]
        .into_iter()
        .find(|(letter, _)| *letter == short)
        .map(|(_, name)| name)
}

impl Flag {
    pub fn argument(&self) -> String {
        self.value.as_ref().map_or_else(
            || self.name.clone(),
            |value| format!("{}={value}", self.name),
        )
    }

    pub fn is_for_download(&self) -> bool {
        FOR_DOWNLOAD.contains(&self.name.as_str())
    }

    /// Whether it gives values, or says which earlier ones to keep.
    pub fn is_about_values(&self) -> bool {
        self.name.starts_with("--set") || self.name.ends_with("-values")
    }

    /// Whether it may change what is installed from a given chart.
    pub fn shapes_release(&self) -> bool {
        !self.is_for_download() && !FOR_OPERATION.contains(&self.name.as_str())
    }

    /// Whether it has a meaning, or does no harm, where no chart is rendered.
    pub fn is_for_rollback(&self) -> bool {
        FOR_OPERATION.contains(&self.name.as_str())
            || matches!(self.name.as_str(), "--force" | "--force-replace")
    }

    /// The files that it names, each after the text that leads up to it: `key=` in `--set-file`.
    pub fn files(&self) -> Vec<(&str, &str)> {
        let parts = self.value.iter().flat_map(|value| value.split(','));
        match self.name.as_str() {
            "--values" => parts.map(|path| ("", path)).collect(),
            "--set-file" => parts
                .map(|part| part.split_at(part.find('=').map_or(0, |at| at + 1)))
                .collect(),
            _ => Vec::new(),
        }
    }
}

impl HelmFlags {
    pub fn push(&mut self, name: &str, value: Option<String>) {
        if !DROPPED.contains(&name) {
            self.0.push(Flag {
                name: name.to_owned(),
                value,
            });
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Flag> + Clone {
        self.0.iter()
    }

    pub fn without(&self, is_left_out: impl Fn(&Flag) -> bool) -> Self {
        Self(
            self.iter()
                .filter(|flag| !is_left_out(flag))
                .cloned()
                .collect(),
        )
    }

    /// The values of each flag of this name.
    pub fn values_of(&self, name: &str) -> impl Iterator<Item = &str> {
        self.iter()
            .filter(move |flag| flag.name == name)
            .filter_map(|flag| flag.value.as_deref())
    }

    pub fn has(&self, name: &str) -> bool {
        self.iter()
            .any(|flag| flag.name == name && !matches!(flag.value.as_deref(), Some("" | "false")))
    }

    /// Whether Helm replaces each object whole, in place of patching it.
    pub fn replaces_objects(&self) -> bool {
        self.has("--force") || self.has("--force-replace")
    }

    pub fn rolls_back_on_failure(&self) -> bool {
        self.has("--atomic") || self.has("--rollback-on-failure")
    }

    /// The labels that the release should have. The value `null` takes one away.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values_of("--labels")
            .flat_map(|list| list.split(','))
            .filter_map(|pair| pair.split_once('='))
    }

    /// Replaces each file that can be read only once by the copy that `keep` makes of it.
    pub fn keep_files<E>(&mut self, keep: impl FnMut(&str) -> Result<String, E>) -> Result<(), E> {
        self.replace_files(is_read_once, keep)
    }

    pub fn replace_files<E>(
        &mut self,
        is_replaced: impl Fn(&str) -> bool,
        mut replacement: impl FnMut(&str) -> Result<String, E>,
    ) -> Result<(), E> {
        for flag in &mut self.0 {
            if !flag.files().iter().any(|(_, path)| is_replaced(path)) {
                continue;
            }
            let kept = |(lead, path): (&str, &str)| {
                if is_replaced(path) {
                    Ok(format!("{lead}{}", replacement(path)?))
                } else {
                    Ok(format!("{lead}{path}"))
                }
            };
            flag.value = Some(
                flag.files()
                    .into_iter()
                    .map(kept)
                    .collect::<Result<Vec<_>, E>>()?
                    .join(","),
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_be_read_once_is_copied() {
        let mut flags = HelmFlags::default();
        flags.push("--values", Some("a.yaml,-".into()));
        flags.push("--set-file", Some("key=/dev/fd/63,other=b.txt".into()));
        flags.push("--set", Some("a=-".into()));
        flags.keep_files(|_| Ok::<_, ()>("copy".into())).unwrap();
        let arguments: Vec<_> = flags.iter().map(Flag::argument).collect();
        assert_eq!(
            arguments,
            [
                "--values=a.yaml,copy",
                "--set-file=key=copy,other=b.txt",
                "--set=a=-"
            ]
        );
    }
}
