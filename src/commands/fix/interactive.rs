//! The questions of `fix --interactive`. Nothing is written while they are asked.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::adopting::{AdoptionTarget, AdoptionTargets};
use crate::check::{Checked, Session};
use crate::cli::input;
use crate::cli::parsers::expiry_after;
use crate::client::ApiError;
use crate::model::{Code, Error, ObjectStatus};
use crate::object::pattern::Pattern;
use crate::object::text::printable;
use crate::report::{self, Collector};
use crate::triage::{Agenda, AgendaItem, Choice, TriageOptions};
use crate::ui::Output;

const HELP: &str = "\
r - revert it to what the release declares
a - accept this value, and no later one
h - hold it, so that no repair touches it
v - adopt it into a values file
s - skip it
q - skip it, and all the rest";
const DEFAULT_VALUES_FILE: &str = "values.yaml";
const DEFAULT_RULES_FILE: &str = "drift-rules.yaml";

pub struct Dialogue<'a> {
    pub session: &'a Session<'a>,
    pub output: &'a Output,
    pub shows_secrets: bool,
}

pub fn require_terminal() -> Result<(), Error> {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return Ok(());
    }
    Err(Error::new(Code::Usage, "--interactive needs a terminal")
        .with_hint("in a script, use `fix --only`, `accept` and `hold`"))
}

impl Dialogue<'_> {
    /// Leaves no choice in the agenda unless the summary is confirmed.
    pub async fn choose(
        &self,
        releases: &[Checked],
        agenda: &mut Agenda,
        options: &mut TriageOptions,
    ) -> Result<AdoptionTargets, Error> {
        self.session.progress.terminal_needed.notify_one();
        // Lets the progress line clear itself.
        tokio::task::yield_now().await;
        let mut collector = Collector::new(self.shows_secrets);
        for release in releases {
            collector.add(&release.result(self.session).await);
        }
        let total = agenda.items.len();
        for (index, item) in agenda.items.iter_mut().enumerate() {
            let object = &releases[item.release].objects[item.object];
            let path = item.change.as_ref().map(|change| &change.path);
            let text = collector.describe(
                item.release,
                object.id(),
                path,
                &self.output.context(&io::stderr()),
            );
            self.output.show(&format!("\n{text}"));
            let is_extra = matches!(object.status, ObjectStatus::Extra(..));
            let may_adopt = !is_extra && releases[item.release].revision.is_some();
            let answers = [
                ("r", if is_extra { "Delete (r)" } else { "Revert" }, true),
                ("a", "accept", true),
                ("h", "hold", item.change.is_some()),
                ("v", "adopt (v)", may_adopt),
            ];
            let offered = answers.iter().filter(|(.., is_offered)| *is_offered);
            let (letters, words): (Vec<_>, Vec<_>) =
                offered.map(|(letter, word, _)| (*letter, *word)).unzip();
            let (letters, words) = (letters.join(",") + ",s,q,?", words.join(", "));
            let question = format!("({}/{total}) {words} or skip [{letters}]?", index + 1);
            item.choice = match self.ask_for_letter(&question, &letters).await? {
                'r' => Some(Choice::Revert),
                'a' => Some(Choice::Accept),
                'h' => Some(Choice::Hold),
                'v' => Some(Choice::Adopt),
                's' => None,
                _ => break,
            };
        }
        if agenda.items.iter().all(|item| item.choice.is_none()) {
            return Ok(AdoptionTargets::new());
        }
        self.say("");
        self.ask_for_details(releases, agenda, options).await?;
        let mut targets = AdoptionTargets::new();
        for item in &agenda.items {
            if item.choice == Some(Choice::Adopt) && !targets.contains_key(&item.release) {
                targets.insert(
                    item.release,
                    self.ask_for_target(&releases[item.release]).await?,
                );
            }
        }
        self.summarise(releases, agenda, options, &targets);
        let question = if options.repair.is_dry_run {
            "Try this as a dry run [y,n]?"
        } else {
            "Do this [y,n]?"
        };
        if self.ask_for_letter(question, "y,n").await? == 'n' {
            agenda.items.clear();
            targets.clear();
            self.say("Nothing was written.");
        }
        self.say("");
        Ok(targets)
    }

    async fn ask_for_target(&self, release: &Checked) -> Result<AdoptionTarget, Error> {
        let name = printable(release.desired.release_name().unwrap_or_default());
        let chart = self
            .ask(&format!("Chart of {name} [the stored one]:"))
            .await?;
        loop {
            let file = self
                .ask(&format!("Values file [{DEFAULT_VALUES_FILE}]:"))
                .await?;
            let file = PathBuf::from(if file.is_empty() {
                DEFAULT_VALUES_FILE
            } else {
                &file
            });
            let mut target = AdoptionTarget {
                file,
                at: None,
                chart: chart.clone(),
            };
            if target.file.exists() {
                match self
                    .ask("Key under which it has the values [none]:")
                    .await?
                    .as_str()
                {
                    "" => {}
                    text => match Pattern::parse(text) {
                        Ok(at) => target.at = Some(at),
                        Err(error) => {
                            self.say(&printable(&error.to_string()));
                            continue;
                        }
                    },
                }
            }
            match target.destination() {
                Ok(_) => return Ok(target),
                Err(error) => self.say(&printable(&error.to_string())),
            }
        }
    }

    async fn ask_for_details(
        &self,
        releases: &[Checked],
        agenda: &Agenda,
        options: &mut TriageOptions,
    ) -> Result<(), Error> {
        let has = |choice| agenda.items.iter().any(|item| item.choice == Some(choice));
        if has(Choice::Accept) {
            let has_journal = releases.iter().all(|each| each.desired.release.is_some());
            while options.accept.file.is_none() && !has_journal {
                let answer = self
                    .ask(&format!("Rules file [{DEFAULT_RULES_FILE}]:"))
                    .await?;
                let file = PathBuf::from(if answer.is_empty() {
                    DEFAULT_RULES_FILE
                } else {
                    &answer
                });
                match input::check_folder_of(&file) {
                    Ok(()) => options.accept.file = Some(file),
                    Err(error) => self.say(&printable(&error.to_string())),
                }
            }
            let reason = self.ask("Why is it accepted (optional)?").await?;
            options.accept.reason = Some(reason).filter(|reason| !reason.is_empty());
        }
        options.hold.replaces = true;
        while has(Choice::Hold) && options.hold.reason.is_empty() {
            options.hold.reason = self.ask("Why is it held?").await?;
        }
        while has(Choice::Hold) && options.hold.until.is_none() {
            match self
                .ask("For how long, such as 12h or 7d [until unhold]?")
                .await?
                .as_str()
            {
                "" => break,
                text => {
                    options.hold.until = expiry_after(text).inspect_err(|hint| self.say(hint)).ok();
                }
            }
        }
        Ok(())
    }

    fn summarise(
        &self,
        releases: &[Checked],
        agenda: &Agenda,
        options: &TriageOptions,
        targets: &AdoptionTargets,
    ) {
        let values_files: Vec<_> = targets
            .values()
            .map(|target| target.file.display().to_string())
            .collect();
        let file = options
            .accept
            .file
            .as_ref()
            .map(|file| file.display().to_string());
        let end = options.hold.until.map(|until| format!(" until {until}"));
        for (choice, heading) in [
            (Choice::Revert, "Revert:".to_owned()),
            (
                Choice::Accept,
                format!(
                    "Accept, in {}:",
                    file.as_deref().unwrap_or("the release's journal")
                ),
            ),
            (Choice::Hold, format!("Hold{}:", end.unwrap_or_default())),
            (
                Choice::Adopt,
                format!("Adopt, into {}:", values_files.join(" and ")),
            ),
        ] {
            let mut items = agenda
                .items
                .iter()
                .filter(|item| item.choice == Some(choice))
                .peekable();
            if items.peek().is_some() {
                self.say(&printable(&heading));
            }
            for item in items {
                self.say(&format!("  {}", printable(&address(releases, item))));
            }
        }
    }

    /// Asks until the answer begins with one of the `letters`.
    async fn ask_for_letter(&self, question: &str, letters: &str) -> Result<char, Error> {
        loop {
            let answer = self.ask(question).await?.to_lowercase();
            match answer
                .chars()
                .next()
                .filter(|letter| letter.is_alphabetic() && letters.contains(*letter))
            {
                Some(letter) => return Ok(letter),
                None if letters.contains('?') => self.say(HELP),
                None => {}
            }
        }
    }

    async fn ask(&self, question: &str) -> Result<String, Error> {
        self.output.show(&format!("{question} "));
        let reading = tokio::task::spawn_blocking(|| io::stdin().lines().next());
        let ended = tokio::select! {
            line = reading => match line {
                Ok(Some(Ok(line))) => return Ok(line.trim().to_owned()),
                _ => Error::new(Code::Interrupted, "the input ended"),
            },
            reason = self.session.cluster.client().cancellation().cancelled() => ApiError::Cancelled(reason).into(),
        };
        self.say("");
        Err(ended.with_hint("nothing was written"))
    }

    fn say(&self, text: &str) {
        let width = self
            .output
            .context(&io::stderr())
            .width
            .unwrap_or(usize::MAX);
        let lines = text.split('\n').flat_map(|line| {
            let indent = &line[..line.len() - line.trim_start().len()];
            let wrapped = report::wrap(line.trim_start(), width.saturating_sub(indent.len()));
            wrapped
                .into_iter()
                .map(move |part| format!("{indent}{part}\n"))
        });
        self.output.show(&lines.collect::<String>());
    }
}

fn address(releases: &[Checked], item: &AgendaItem) -> String {
    let object = &releases[item.release].objects[item.object];
    let namespace = object
        .id()
        .namespace
        .as_ref()
        .map(|namespace| format!("{namespace}/"));
    let what = match (&item.change, &object.status) {
        (Some(change), _) => format!(":{}", change.path),
        (None, ObjectStatus::Extra(..)) => " (extra)".to_owned(),
        (None, _) => " (missing)".to_owned(),
    };
    format!("{}{}{what}", namespace.unwrap_or_default(), object.id())
}
