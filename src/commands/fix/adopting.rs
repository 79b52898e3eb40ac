//! Carries out the answer "adopt" of `fix --interactive`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::adopt::{self, AdoptOptions, Adopted, Destination, ValuesFile};
use crate::check::{Checked, Session};
use crate::cli::input;
use crate::commands::helm_flags::ChartArguments;
use crate::commands::runner::Runner;
use crate::model::Error;
use crate::object::pattern::Pattern;
use crate::triage::{Agenda, Choice};

/// Where the values of one release go, and which chart renders them.
pub struct AdoptionTarget {
    pub file: PathBuf,
    pub at: Option<Pattern>,
    /// Empty for the chart that is stored with the release.
    pub chart: String,
}

/// By the release's index.
pub type AdoptionTargets = BTreeMap<usize, AdoptionTarget>;

pub struct Adopting<'a> {
    pub runner: &'a Runner,
    pub session: &'a Session<'a>,
    pub is_dry_run: bool,
    pub shows_secrets: bool,
}

impl AdoptionTarget {
    pub fn destination(&self) -> Result<Destination, Error> {
        if self.file.symlink_metadata().is_ok() {
            return Ok(Destination::Update(
                ValuesFile::open(&self.file, self.at.as_ref())?.into(),
            ));
        }
        input::check_folder_of(&self.file)?;
        Destination::new_file(&self.file)
    }
}

impl Adopting<'_> {
    /// Returns what was adopted of each release.
    pub async fn carry_out(
        &self,
        releases: &mut [Checked],
        agenda: &Agenda,
        targets: &AdoptionTargets,
    ) -> Vec<Adopted> {
        let mut all: Vec<_> = releases.iter().map(|_| Adopted::default()).collect();
        for (&index, target) in targets {
            let checked = &mut releases[index];
            let release = checked
                .desired
                .release_name()
                .unwrap_or_default()
                .to_owned();
            let mut helm = self.runner.helm(
                self.session,
                ChartArguments {
                    release,
                    chart: target.chart.clone(),
                },
            );
            // With --all-namespaces, it need not be in the namespace of the run.
            let namespace = checked
                .revision
                .iter()
                .map(|meta| ("HELM_NAMESPACE", meta.namespace.clone()));
            helm.environment.extend(namespace);
            let items = agenda
                .items
                .iter()
                .filter(|item| item.release == index && item.choice == Some(Choice::Adopt));
            // The file is read now, since the last release may have had values in it too.
            all[index] = match target.destination() {
                Ok(destination) => {
                    let options = AdoptOptions {
                        destination,
                        allows_side_effects: false,
                        is_dry_run: self.is_dry_run,
                        shows_secrets: self.shows_secrets,
                    };
                    adopt::adopt(self.session, &helm, checked, items.collect(), &options).await
                }
                Err(error) => error.into(),
            };
        }
        all
    }
}
