//! Renders one chart with many sets of values, each within a time limit.

use std::path::{Component, Path};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use super::values::{self, Assignments, spelled_for_set};
use crate::check::{Revision, Session};
use crate::files;
use crate::helm::{Flag, Helm, HelmFlags, RenderMode, is_template_failure};
use crate::model::{Code, DesiredObject, Error};
use crate::object::secrets::SecretValues;

/// A value can make a template loop for minutes.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A template that reads the clock renders something else after this time.
const CLOCK_TICK: Duration = Duration::from_secs(1);

pub struct Renderer<'a> {
    session: &'a Session<'a>,
    helm: Helm,
    /// It has the chart if that was downloaded, and the values, which may be secret.
    folder: TempDir,
    /// The values that were given with `--set`. From a file they would come as floats, which a
    /// template prints as `2.0240101e+07`.
    integers: Assignments,
    /// The hooks whose objects last.
    hooks: Vec<Arc<DesiredObject>>,
}

/// The release's own values with those of the flags, and two renderings of them.
pub struct Baseline {
    pub values: Value,
    pub renderings: [Revision; 2],
}

impl<'a> Renderer<'a> {
    /// If `helm` names no chart, that of the `stored` revision is taken.
    pub async fn new(
        session: &'a Session<'a>,
        helm: &Helm,
        stored: &Revision,
    ) -> Result<Self, Error> {
        let folder = files::private_folder().map_err(Error::of_temporary_file)?;
        let helm = if helm.chart.is_empty() {
            let chart = folder.path().join("chart");
            write_chart(&chart, stored).map_err(Error::of_temporary_file)?;
            Helm {
                chart: chart.display().to_string(),
                flags: helm.flags.without(Flag::is_for_download),
                ..helm.clone()
            }
        } else {
            // If the download fails, the first rendering says why.
            let local = helm.with_local_chart(folder.path()).await;
            local.unwrap_or_else(|| helm.clone())
        };
        let hooks = stored
            .desired
            .objects
            .iter()
            .filter(|object| object.is_hook());
        Ok(Self {
            session,
            helm,
            folder,
            integers: Vec::new(),
            hooks: hooks.cloned().collect(),
        })
    }

    pub async fn baseline(
        &mut self,
        stored: &Revision,
        secrets: &SecretValues,
    ) -> Result<Baseline, Error> {
        let is_reset = self.helm.flags.has("--reset-values");
        let own = if is_reset {
            Value::Null
        } else {
            stored.details.values()
        };
        let mut first = self.render_with(&own, &self.flags_with_values()).await?;
        let values = first.details.values();
        self.integers = values::large_integers(&values);
        // A float is spelled otherwise, and a secret number must not become an argument.
        self.integers.retain(|(_, number)| {
            let digits = number.to_string();
            [stored, &first]
                .iter()
                .any(|revision| revision.record.manifest.contains(&digits))
                && !secrets.contain(&digits)
        });
        if !self.integers.is_empty() {
            first = self.render(&values).await?;
        }
        let reads_clock = |text: String| {
            text.split(|c: char| !c.is_alphanumeric())
                .any(|word| word == "now")
        };
        if first.details.has_dependencies() || first.details.templates().any(reads_clock) {
            tokio::time::sleep(CLOCK_TICK).await;
        }
        let second = self.render(&values).await?;
        Ok(Baseline {
            values,
            renderings: [first, second],
        })
    }

    /// With these values and no others.
    pub async fn render(&self, values: &Value) -> Result<Revision, Error> {
        let is_left_out =
            |flag: &Flag| flag.is_about_values() || flag.name == "--dependency-update";
        self.render_with(values, &self.helm.flags.without(is_left_out))
            .await
    }

    /// Whether `--values` names this file.
    pub fn is_given(&self, file: &Path) -> bool {
        let mut given = self.helm.flags.iter().flat_map(Flag::files);
        given.any(|(_, path)| is_same_file(path, file))
    }

    /// With the user's own files and flags over the `values`, where one `file` has new `content`.
    pub async fn render_with_edited(
        &self,
        values: &Value,
        file: &Path,
        content: &[u8],
    ) -> Result<Revision, Error> {
        let copy = self.folder.path().join("edited.yaml");
        files::replace(&copy, content).map_err(Error::of_temporary_file)?;
        let mut flags = self.flags_with_values();
        flags.replace_files(
            |path| is_same_file(path, file),
            |_| Ok::<_, Error>(copy.display().to_string()),
        )?;
        self.render_with(values, &flags).await
    }

    /// The user's flags, but for those that say whether the release's values are reused.
    fn flags_with_values(&self) -> HelmFlags {
        let flags = &self.helm.flags;
        flags.without(|flag| flag.is_about_values() && flag.value.is_none())
    }

    async fn render_with(&self, values: &Value, more: &HelmFlags) -> Result<Revision, Error> {
        let file = self.folder.path().join("values.json");
        files::replace(&file, values.to_string().as_bytes()).map_err(Error::of_temporary_file)?;
        let mut flags = HelmFlags::default();
        flags.push("--reset-values", None);
        flags.push("--values", Some(file.display().to_string()));
        for (key, number) in &self.integers {
            if values::get(values, key) == number {
                flags.push("--set", Some(format!("{}={number}", spelled_for_set(key))));
            }
        }
        for flag in more.iter() {
            flags.push(&flag.name, flag.value.clone());
        }
        let helm = Helm {
            flags,
            ..self.helm.clone()
        };
        // A request of Helm's that fails by chance must not count against the values.
        let render = async {
            match helm.render(RenderMode::Trial).await {
                Err(error) if !is_template_failure(&error) => helm.render(RenderMode::Trial).await,
                outcome => outcome,
            }
        };
        let json = tokio::time::timeout(TIME_LIMIT, render).await;
        let json = json.map_err(|_| {
            Error::new(
                Code::HelmFailed,
                format!("Helm did not render the chart in {TIME_LIMIT:?}"),
            )
        })?;
        let mut rendering = Revision::from_rendering(self.session, &json?).await?;
        if !self.hooks.is_empty() {
            let mut hooks = rendering.hooks(self.session).await.objects;
            hooks.retain(|hook| {
                self.hooks
                    .iter()
                    .any(|lasting| lasting.id().key() == hook.id().key())
            });
            rendering.desired.objects.extend(hooks);
        }
        Ok(rendering)
    }
}

fn is_same_file(one: &str, other: &Path) -> bool {
    matches!((Path::new(one).canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

fn write_chart(folder: &Path, stored: &Revision) -> std::io::Result<()> {
    for (name, content) in stored.details.chart_files() {
        // Whoever can write the release's record chooses these names.
        let is_inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        if is_inside {
            let path = folder.join(name);
            std::fs::create_dir_all(files::folder_of(&path))?;
            std::fs::write(path, content)?;
        }
    }
    Ok(())
}
