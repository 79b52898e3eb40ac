//! Renders a first install with `helm template`, which works where the cluster lacks a kind.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::flags::{Flag, HelmFlags};
use super::program::{Helm, RenderMode};
use crate::live::Capabilities;
use crate::model::{Code, Error};
use crate::object::{Declared, annotation, plain_text};
use crate::{files, manifest};

/// The flags of `helm upgrade` that `helm template` lacks.
const ONLY_FOR_UPGRADE: &[&str] = &[
    "--cleanup-on-fail",
    "--history-max",
    "--reset-then-reuse-values",
    "--reset-values",
    "--reuse-values",
    "--server-side",
];

/// A first install, as `helm template` renders it.
pub struct Template {
    /// The JSON of a release with only a manifest, hooks and the chart's metadata.
    pub release: Vec<u8>,
    /// The CRDs in the `crds/` of the chart and of its subcharts.
    pub crds: Vec<Declared>,
}

impl Helm {
    pub async fn template(&self, capabilities: &Capabilities) -> Result<Template, Error> {
        let mut arguments = self.template_arguments(&self.flags, capabilities);
        let (mut text, crds) = self.template_and_crds(&arguments).await?;
        // An install creates them before it renders, so the templates find them in `.Capabilities`.
        let defined: BTreeSet<_> = crds.iter().flat_map(api_versions_of).collect();
        if !defined.is_subset(&capabilities.api_versions) {
            arguments.extend(defined.iter().map(|name| format!("--api-versions={name}")));
            text = self.answer(&arguments).await?;
        }
        let mut release = release_of(&self.release, &text)?;
        release["chart"] = json!({"metadata": self.chart_metadata().await?});
        let is_client_side = self.flags.values_of("--server-side").last() == Some("false");
        if !is_client_side && !self.is_version_3().await? {
            release["apply_method"] = "ssa".into();
        }
        Ok(Template {
            release: release.to_string().into_bytes(),
            crds,
        })
    }

    /// The JSON of the next revision, be it an install or an upgrade.
    pub async fn template_next_revision(
        &self,
        capabilities: &Capabilities,
    ) -> Result<Vec<u8>, Error> {
        // Only a dry run tells the values that Helm would merge and reuse. One of an empty chart cannot fail on a kind.
        let folder = files::private_folder().map_err(Error::of_temporary_file)?;
        let metadata = b"{apiVersion: v2, name: empty, version: 0.0.0}";
        files::create_new(&folder.path().join("Chart.yaml"), metadata, true)
            .map_err(Error::of_temporary_file)?;
        let empty = Self {
            chart: folder.path().display().to_string(),
            flags: self
                .flags
                .without(|flag| flag.is_for_download() || flag.name.starts_with("--post-renderer")),
            ..self.clone()
        };
        let mut release: Value = serde_json::from_slice(&empty.render(RenderMode::Trial).await?)
            .map_err(|cause| {
                Error::new(Code::HelmFailed, format!("in what Helm rendered, {cause}"))
            })?;

        let file = folder.path().join("values.json");
        files::create_new(&file, release["config"].to_string().as_bytes(), true)
            .map_err(Error::of_temporary_file)?;
        let mut flags = self.flags.without(Flag::is_about_values);
        flags.push("--values", Some(file.display().to_string()));
        if release["version"] != 1 {
            flags.push("--is-upgrade", None);
        }
        let text = self
            .answer(&self.template_arguments(&flags, capabilities))
            .await?;
        let mut rendered = release_of(&self.release, &text)?;
        for part in ["manifest", "hooks"] {
            release[part] = rendered[part].take();
        }
        release["chart"] = json!({"metadata": self.chart_metadata().await?});
        Ok(release.to_string().into_bytes())
    }

    /// The CRDs in the `crds/` of the chart and of the subcharts that are enabled. `values` are all the
    /// user's, as Helm has merged them. Without them, the flags give the values.
    pub async fn crds(
        &self,
        values: Option<&Value>,
        capabilities: &Capabilities,
    ) -> Result<Vec<Declared>, Error> {
        let folder = files::private_folder().map_err(Error::of_temporary_file)?;
        let mut flags = self.flags.without(|flag| {
            flag.name.starts_with("--post-renderer") || (values.is_some() && flag.is_about_values())
        });
        if let Some(values) = values {
            let file = folder.path().join("values.json");
            files::create_new(&file, values.to_string().as_bytes(), true)
                .map_err(Error::of_temporary_file)?;
            flags.push("--values", Some(file.display().to_string()));
        }
        flags.push("--is-upgrade", None);
        Ok(self
            .template_and_crds(&self.template_arguments(&flags, capabilities))
            .await?
            .1)
    }

    fn template_arguments(&self, flags: &HelmFlags, capabilities: &Capabilities) -> Vec<String> {
        let mut arguments = vec![
            "template".to_owned(),
            self.release.clone(),
            self.chart.clone(),
            format!("--kube-version={}", capabilities.kube_version),
        ];
        let api_versions = capabilities.api_versions.iter();
        arguments.extend(api_versions.map(|name| format!("--api-versions={name}")));
        let flags = flags
            .iter()
            .filter(|flag| !ONLY_FOR_UPGRADE.contains(&flag.name.as_str()));
        arguments.extend(flags.map(Flag::argument));
        arguments
    }

    /// What the templates render, and the CRDs of the `crds/` folders.
    async fn template_and_crds(
        &self,
        arguments: &[String],
    ) -> Result<(String, Vec<Declared>), Error> {
        if self.flags.has("--skip-crds") {
            return Ok((self.answer(arguments).await?, Vec::new()));
        }
        let text = self.answer(arguments).await?;
        let with_crds = [arguments, &["--include-crds".to_owned()]].concat();
        let mut crds = crds_in(&self.answer(&with_crds).await?)?;
        // Helm prints those of the templates last. A chart may have one CRD in both places.
        for templated in crds_in(&text)? {
            if let Some(position) = crds.iter().rposition(|crd| crd.id == templated.id) {
                crds.remove(position);
            }
        }
        Ok((text, crds))
    }

    async fn chart_metadata(&self) -> Result<Value, Error> {
        let mut arguments = vec!["show".to_owned(), "chart".to_owned(), self.chart.clone()];
        let for_download = self.flags.iter().filter(|flag| flag.is_for_download());
        arguments.extend(for_download.map(Flag::argument));
        let text = self.answer(&arguments).await?;
        Ok(documents_in(&text)?.pop().unwrap_or_default())
    }
}

fn documents_in(text: &str) -> Result<Vec<Value>, Error> {
    manifest::parse_values(text)
        .map_err(|cause| Error::new(Code::HelmFailed, format!("in what Helm rendered, {cause}")))
}

fn crds_in(text: &str) -> Result<Vec<Declared>, Error> {
    let documents = documents_in(text)?.into_iter();
    let objects = documents.flat_map(|document| manifest::objects_in(document).unwrap_or_default());
    Ok(objects.filter(|object| object.id.is_crd()).collect())
}

/// What a CRD adds to `.Capabilities.APIVersions`.
fn api_versions_of(crd: &Declared) -> Vec<String> {
    let kind = plain_text(&crd.body["spec"]["names"]["kind"]);
    crd.served_api_versions()
        .into_iter()
        .flat_map(|api_version| [format!("{api_version}/{kind}"), api_version])
        .collect()
}

fn release_of(name: &str, text: &str) -> Result<Value, Error> {
    let documents = documents_in(text)?;
    let (mut objects, mut hooks) = (Vec::new(), Vec::new());
    // Some versions tell of a download ahead of the manifest.
    for document in documents
        .iter()
        .filter(|document| document["kind"].is_string())
    {
        let Some(events) = annotation(document, "helm.sh/hook") else {
            objects.push(document.to_string());
            continue;
        };
        let weight = annotation(document, "helm.sh/hook-weight")
            .and_then(|weight| weight.parse::<i64>().ok());
        hooks.push(json!({
            "name": document["metadata"]["name"].as_str().unwrap_or_default(),
            "kind": document["kind"],
            "events": events.split(',').map(str::trim).collect::<Vec<_>>(),
            "weight": weight.unwrap_or_default(),
            "manifest": document.to_string(),
        }));
    }
    Ok(json!({"name": name, "version": 1, "manifest": objects.join("\n---\n"), "hooks": hooks}))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::Record;

    #[test]
    fn hooks_are_told_from_the_manifest() {
        let pod =
            |metadata: &str| format!("---\napiVersion: v1\nkind: Pod\nmetadata: {{{metadata}}}\n");
        let text = [
            "Pulled: web\n".to_owned(),
            pod("name: a"),
            pod("name: b, annotations: {helm.sh/hook: 'pre-install, test'}"),
            pod("name: c"),
        ]
        .concat();
        let record =
            Record::from_json(release_of("web", &text).unwrap().to_string().as_bytes()).unwrap();
        assert_eq!(manifest::parse(&record.manifest).unwrap().len(), 2);
        assert_eq!(
            record.hooks()[0].events.as_deref().unwrap(),
            ["pre-install", "test"]
        );
    }
}
