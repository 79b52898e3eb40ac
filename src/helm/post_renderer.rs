//! Makes this program Helm's post-renderer, behind any that the user gave.
//!
//! Helm takes only one. Helm 3 takes a program, and Helm 4 the name of a plugin.
//! <https://github.com/helm/helm/blob/v4.2.0/pkg/postrenderer/postrenderer.go>

use std::fmt::Write;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;

use super::program::Helm;
use crate::files;
use crate::model::{Code, Error};
use crate::object::base64;

/// The hidden command that Helm is to run, with the path of its instructions.
pub const POST_RENDER_COMMAND: &str = "__post-render";
const PLUGIN: &str = "helm-drift-post-renderer";
/// Helm 4 tells by this annotation which template a document came from, and removes it afterwards.
const SOURCE_ANNOTATION: &str = "postrenderer.helm.sh/postrender-filename";
const SOURCE_ANNOTATION_ASIDE: &str = "helm-drift/postrender-filename";
/// Helm loads no file of a chart that has more than 5 MiB, and base64 adds a third.
const MAX_CHART_FILE: usize = 3 << 20;

/// The user's own `--post-renderer`.
#[derive(Debug, Deserialize, Serialize)]
pub struct UsersPostRenderer {
    name: String,
    arguments: Vec<String>,
    /// The Helm 4 that runs it, if it is a plugin.
    helm: Option<String>,
}

impl Helm {
    pub fn users_post_renderer(&self, is_version_3: bool) -> Option<UsersPostRenderer> {
        let names = self.flags.values_of("--post-renderer");
        let arguments = self.flags.values_of("--post-renderer-args");
        Some(UsersPostRenderer {
            name: names.filter(|name| !name.is_empty()).last()?.to_owned(),
            arguments: arguments.map(str::to_owned).collect(),
            helm: (!is_version_3).then(|| self.program.clone()),
        })
    }

    /// The same upgrade with this program as its post-renderer. The folder holds the
    /// `instructions`, and must outlive the upgrade.
    pub async fn with_own_post_renderer(
        &self,
        instructions: &[u8],
        is_version_3: bool,
    ) -> Result<(Self, TempDir), Error> {
        let failed = |cause: io::Error| {
            Error::new(
                Code::Configuration,
                format!("cannot set up the post-renderer: {cause}"),
            )
        };
        let folder = files::private_folder().map_err(failed)?;
        let (program, file) = (
            std::env::current_exe().map_err(failed)?,
            folder.path().join("instructions"),
        );
        files::create_new(&file, instructions, true).map_err(failed)?;
        let mut helm = self.clone();
        helm.flags = self
            .flags
            .without(|flag| flag.name.starts_with("--post-renderer"));
        let name = if is_version_3 {
            program.display().to_string()
        } else {
            let (installed, plugins) = (
                self.answer(&["env", "HELM_PLUGINS"]).await?,
                folder.path().join("plugins"),
            );
            install_plugin(&plugins, &installed, &program).map_err(failed)?;
            helm.environment
                .push(("HELM_PLUGINS", plugins.display().to_string()));
            PLUGIN.to_owned()
        };
        helm.flags.push("--post-renderer", Some(name));
        for argument in [POST_RENDER_COMMAND.to_owned(), file.display().to_string()] {
            helm.flags.push("--post-renderer-args", Some(argument));
        }
        Ok((helm, folder))
    }
}

/// Makes a folder of plugins that has ours, and links to those that are `installed`.
fn install_plugin(plugins: &Path, installed: &str, program: &Path) -> io::Result<()> {
    let ours = plugins.join(PLUGIN);
    fs::create_dir_all(&ours)?;
    let others = std::env::split_paths(installed).filter_map(|folder| fs::read_dir(folder).ok());
    for (number, entry) in others.flatten().enumerate() {
        symlink(
            std::path::absolute(entry?.path())?,
            plugins.join(number.to_string()),
        )?;
    }
    // Helm splits a command at spaces, and only then expands its variables.
    symlink(program, ours.join("run"))?;
    let description = json!({
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": PLUGIN,
        "version": env!("CARGO_PKG_VERSION"),
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/run"}]},
    });
    fs::write(ours.join("plugin.yaml"), description.to_string())
}

impl UsersPostRenderer {
    pub fn run(&self, manifests: &str) -> io::Result<String> {
        let folder = files::private_folder()?;
        let Some(helm) = &self.helm else {
            let input = folder.path().join("manifests");
            fs::write(&input, manifests)?;
            return output_of(
                Command::new(&self.name)
                    .args(&self.arguments)
                    .stdin(File::open(input)?),
            );
        };
        // Only Helm can run every kind of plugin, so it renders a chart that is just the manifests.
        let manifests = manifests.replace(SOURCE_ANNOTATION, SOURCE_ANNOTATION_ASIDE);
        let mut template = String::new();
        for (number, part) in manifests.as_bytes().chunks(MAX_CHART_FILE).enumerate() {
            // In base64, since Helm strips a byte order mark, and a part may end within a character.
            fs::write(folder.path().join(number.to_string()), base64::encode(part))?;
            let _ = write!(template, r#"{{{{ .Files.Get "{number}" | b64dec }}}}"#);
        }
        fs::write(
            folder.path().join("Chart.yaml"),
            "{apiVersion: v2, name: manifests, version: 1.0.0}",
        )?;
        fs::create_dir(folder.path().join("templates"))?;
        fs::write(folder.path().join("templates/all.yaml"), template)?;
        let mut command = Command::new(helm);
        command
            .arg("template")
            .arg(folder.path())
            .arg(format!("--post-renderer={}", self.name));
        command.args(
            self.arguments
                .iter()
                .map(|argument| format!("--post-renderer-args={argument}")),
        );
        let rendered = output_of(command.stdin(Stdio::null()))?;
        let lines = rendered
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("# Source: manifests/"));
        Ok(lines
            .collect::<String>()
            .replace(SOURCE_ANNOTATION_ASIDE, SOURCE_ANNOTATION))
    }
}

fn output_of(command: &mut Command) -> io::Result<String> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("it ended with {}", output.status)));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}
