//! Decides for each change whether the values that were found for it are taken, and writes them.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::file::ValuesFile;
use super::goal::AdoptionGoal;
use super::options::{AdoptOptions, Destination};
use super::search::{Found, Solution, ValuesSearch};
use super::secrecy::Secrecy;
use super::values::{self, Assignments};
use crate::check::Revision;
use crate::files;
use crate::manifest::emit;
use crate::model::{AdoptedKey, Adoption, ChartChange, Code, Error, ManifestChange, Warning};
use crate::object::secrets::SecretValues;
use crate::object::{FieldRef, is_zero, plain_text};

pub struct Adopter<'a> {
    search: ValuesSearch<'a>,
    options: &'a AdoptOptions,
    secrecy: Secrecy,
    file: Option<ValuesFile>,
    adopted: Vec<AdoptionGoal<'a>>,
    assignments: Assignments,
    adoption: Adoption,
    warnings: Vec<Warning>,
}

pub fn add_secrets(secrets: &mut SecretValues, rendering: &Revision) {
    for secret in rendering.desired.secrets() {
        secrets.add_secret(&secret.body);
    }
}

impl<'a> Adopter<'a> {
    pub fn new(
        search: ValuesSearch<'a>,
        options: &'a AdoptOptions,
        secrets: &SecretValues,
    ) -> Result<Self, Error> {
        let file = match &options.destination {
            Destination::Update(file) => {
                file.check_belongs_to(&search.effective(&[]))?;
                Some(ValuesFile::clone(file))
            }
            _ => None,
        };
        Ok(Self {
            secrecy: Secrecy::new(secrets, &search.base, options.shows_secrets),
            search,
            options,
            file,
            adopted: Vec::new(),
            assignments: Vec::new(),
            adoption: Adoption::default(),
            warnings: Vec::new(),
        })
    }

    /// Returns for each goal why it is not adopted, if it is not.
    pub async fn adopt_each(
        &mut self,
        goals: &[AdoptionGoal<'a>],
        secrets: &mut SecretValues,
    ) -> Result<Vec<Result<(), Error>>, Error> {
        let mut endings = Vec::new();
        for goal in goals {
            endings.push(self.adopt(*goal, secrets).await?);
        }
        // A later key may have brought along what found none of its own.
        for (goal, ending) in goals.iter().zip(&mut endings) {
            if ending.is_err()
                && self
                    .search
                    .is_met(*goal, &self.search.rendering.desired)
                    .await
            {
                self.adopted.push(*goal);
                *ending = Ok(());
            }
        }
        Ok(endings)
    }

    /// The inner error says why the change is not adopted, and the outer one ends the run.
    async fn adopt(
        &mut self,
        goal: AdoptionGoal<'a>,
        secrets: &mut SecretValues,
    ) -> Result<Result<(), Error>, Error> {
        let what = goal
            .change
            .map_or("its absence".to_owned(), |change| change.path.to_string());
        let needs_secret = || {
            Error::new(
                Code::SecretValue,
                format!("{what} needs a secret value, and so --show-secrets"),
            )
        };
        if self.secrecy.hides_goal(goal) {
            return Ok(Err(needs_secret()));
        }
        let in_file = self.file.as_ref().map_or(&Value::Null, ValuesFile::values);
        let defaults = match self.options.destination {
            Destination::Report => &Value::Null,
            _ => self.search.rendering.details.defaults(),
        };
        let is_secret =
            |assignments: &Assignments| self.secrecy.would_spread(assignments, in_file, defaults);
        let solution = match self.search.find(goal, is_secret).await? {
            Found::Solution(solution) if solution.is_secret => return Ok(Err(needs_secret())),
            Found::Solution(solution) => solution,
            Found::Refused(id) => {
                let message =
                    format!("with the values that render {what}, the server would refuse {id}");
                return Ok(Err(Error::new(Code::NoValue, message)));
            }
            Found::Nothing => {
                let message = format!("no value of the chart was found for {what}");
                return Ok(Err(Error::new(Code::NoValue, message)));
            }
        };
        add_secrets(secrets, &solution.rendering);
        if !solution.side_effects.is_empty() && !self.options.allows_side_effects {
            let error = self.side_effects_error(&what, &solution);
            self.add_effects(solution.side_effects);
            return Ok(Err(error));
        }
        if let Err(error) = self.edit_file(&solution.assignments) {
            return Ok(Err(error));
        }
        self.adoption
            .keys
            .extend(solution.assignments.iter().map(|(key, _)| AdoptedKey {
                key: values::spelled(key),
                field: FieldRef {
                    id: goal.object.id().clone(),
                    path: goal.change.map(|change| change.path.clone()),
                },
            }));
        self.adoption.keys.dedup();
        self.assignments
            .extend(solution.assignments.iter().cloned());
        self.adopted.push(goal);
        self.add_effects(solution.side_effects);
        self.search.keep(&solution.assignments, solution.rendering);
        Ok(Ok(()))
    }

    fn side_effects_error(&self, what: &str, solution: &Solution) -> Error {
        let spell = |(key, value): &(values::Key, Value)| match self.secrecy.shown(key, value) {
            value if values::is_scalar(&value) && !plain_text(&value).contains('\n') => {
                format!("{}={}", values::spelled(key), plain_text(&value))
            }
            _ => values::spelled(key),
        };
        let keys: Vec<_> = solution.assignments.iter().map(spell).collect();
        let others: Vec<_> = solution
            .side_effects
            .iter()
            .map(|effect| effect.id.to_string())
            .collect();
        let message = format!(
            "{what} needs {}, which would change more, in {}",
            keys.join(" and "),
            others.join(", ")
        );
        Error::new(Code::SideEffects, message)
            .with_hint("give --side-effects to adopt it all the same")
    }

    fn edit_file(&mut self, assignments: &Assignments) -> Result<(), Error> {
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        let is_given_elsewhere = |key: &&values::Key| {
            values::get(file.values(), key).is_null()
                && !is_zero(values::get(&self.search.base, key))
        };
        let elsewhere: Vec<_> = assignments
            .iter()
            .map(|(key, _)| key)
            .filter(is_given_elsewhere)
            .collect();
        file.set(
            assignments,
            &self.search.effective(&[]),
            self.search.rendering.details.defaults(),
        )?;
        for key in elsewhere {
            let (key, path) = (values::spelled(key), file.path.display());
            let text = format!(
                "the release has {key} from another file or from --set, which must not override {path}"
            );
            self.warnings.push(text.into());
        }
        Ok(())
    }

    fn add_effects(&mut self, effects: Vec<ChartChange>) {
        let all = &mut self.adoption.side_effects;
        for effect in effects {
            match (
                all.iter_mut().find(|known| known.id == effect.id),
                effect.change,
            ) {
                (None, change) => all.push(ChartChange { change, ..effect }),
                (
                    Some(ChartChange {
                        change: ManifestChange::Changed(known),
                        ..
                    }),
                    ManifestChange::Changed(mut more),
                ) => {
                    more.retain(|difference| {
                        !known.iter().any(|other| other.path == difference.path)
                    });
                    known.extend(more);
                }
                _ => {}
            }
        }
    }

    /// Returns the file, if there was anything to write.
    pub async fn write(&self) -> Result<Option<PathBuf>, Error> {
        let is_dry_run = self.options.is_dry_run;
        if let Some(file) = self.file.as_ref().filter(|file| file.is_edited()) {
            self.prove(file).await?;
            if !is_dry_run {
                file.save()?;
            }
            return Ok(Some(file.path.clone()));
        }
        match &self.options.destination {
            Destination::NewFile(path) if !self.assignments.is_empty() => {
                let lines = emit::as_typed(&self.search.values).join("\n");
                let text = format!("# Give these after the release's other values.\n{lines}\n");
                if !is_dry_run {
                    files::create_new(path, text.as_bytes(), self.options.shows_secrets).map_err(
                        |cause| Error::new(Code::BadInput, format!("{}: {cause}", path.display())),
                    )?;
                }
                Ok(Some(path.clone()))
            }
            _ => Ok(None),
        }
    }

    /// Renders the adopted keys as they are read back from the edited `file`. If Helm is given that
    /// file, it reads it too, among the other files and `--set` flags.
    async fn prove(&self, file: &ValuesFile) -> Result<(), Error> {
        let ValuesSearch {
            renderer,
            effects,
            rendering,
            ..
        } = &self.search;
        let (mut given, is_given) = (self.search.given(&[]), renderer.is_given(&file.path));
        for (key, _) in &self.assignments {
            if is_given {
                values::remove(&mut given, key);
            } else {
                file.read_back(key, &mut given);
            }
        }
        let (proof, hint) = if is_given {
            let content = file.bytes();
            let rendering = renderer.render_with_edited(&given, &file.path, &content);
            (
                rendering.await?,
                "another values file or --set has that key too",
            )
        } else {
            (renderer.render(&given).await?, "use --into")
        };
        let changes = effects.between(&rendering.desired, &proof.desired, &[]);
        effects.unwanted(changes).first().map_or(Ok(()), |change| {
            let message = format!(
                "{} is left as it is, since with the edits it would not render {} as it is live",
                file.path.display(),
                change.id
            );
            Err(Error::new(Code::NotEditable, message).with_hint(hint))
        })
    }

    pub fn finish(mut self, stored: &Revision) -> (Adoption, Vec<Warning>) {
        if self.assignments.is_empty() && !self.adopted.is_empty() {
            let text = "the chart and the values that were given render the live state already, so no key is needed";
            self.warnings.push(Warning::new("adopt", text));
        }
        if self.search.validator.was_denied() {
            let text = "the server has not tried the new values, since that takes the right to patch the objects";
            self.warnings.push(Warning::new("validation", text));
        }
        let ValuesSearch {
            effects, rendering, ..
        } = &self.search;
        self.add_effects(effects.between(&stored.desired, &rendering.desired, &self.adopted));
        self.adoption.values = json!({});
        for (key, value) in &self.assignments {
            values::assign(
                &mut self.adoption.values,
                &[(key.clone(), self.secrecy.shown(key, value))],
            );
        }
        self.adoption.diff = self.file.as_ref().map(|file| {
            self.secrecy
                .shown_diff(&file.diff(), &file.untouched_texts())
        });
        (self.adoption, self.warnings)
    }
}
