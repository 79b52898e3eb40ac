//! Findings as a person counts them: a removed probe is one change, and not one for each field.

use crate::compare::{Difference, DifferenceKind};
use crate::object::Declared;
use crate::object::path::{Path, Step, declared_at};
use crate::verdict::Finding;

use super::comparison::Comparison;

pub struct Change<'a> {
    pub difference: Difference,
    /// At least one. They agree in their authors and their protection.
    pub findings: Vec<&'a Finding>,
}

impl Comparison {
    /// The drift. Findings are joined only if they `belong_together`.
    pub fn changes(
        &self,
        declared: &Declared,
        belong_together: impl Fn(&Finding, &Finding) -> bool,
    ) -> Vec<Change<'_>> {
        let all: Vec<_> = self.verdict.drift.iter().collect();
        let gone = |finding: &Finding| self.removed_struct(declared, &finding.difference);
        let is_alike = |a: &&Finding, b: &&Finding| {
            gone(a).is_some_and(|path| gone(b) == Some(path))
                && (&a.protection, &a.user) == (&b.protection, &b.user)
                && belong_together(a, b)
        };
        let mut changes = Vec::new();
        for findings in all.chunk_by(is_alike) {
            let whole = gone(findings[0])
                .filter(|path| findings.len() > 1 && findings.len() == self.count_below(path));
            match whole {
                Some(path) => changes.push(Change {
                    difference: Difference {
                        desired: Some(declared_at(&path.0, &declared.body).clone()),
                        path,
                        ..findings[0].difference.clone()
                    },
                    findings: findings.to_vec(),
                }),
                None => changes.extend(findings.iter().map(|finding| Change {
                    difference: finding.difference.clone(),
                    findings: vec![finding],
                })),
            }
        }
        changes
    }

    /// The path of the struct that is gone as a whole, if the difference lies in one. The keys of a
    /// map stay changes of their own.
    fn removed_struct(&self, declared: &Declared, difference: &Difference) -> Option<Path> {
        if !matches!(difference.kind, DifferenceKind::Removed { .. }) {
            return None;
        }
        let gap = difference.path.up_to_first_gap(&self.live.body);
        let of = gap
            .0
            .iter()
            .try_fold(self.root_type(&declared.id), |of, step| match step {
                Step::Field(name) => of.member(name),
                Step::Item(_) => Some(of.item()),
            })?;
        of.as_struct().map(|_| gap)
    }

    /// The number of differences at or below `path`, excused or not.
    fn count_below(&self, path: &Path) -> usize {
        let excused = self
            .verdict
            .excused
            .iter()
            .map(|(difference, _)| difference);
        self.drift()
            .chain(excused)
            .filter(|difference| difference.path.0.starts_with(&path.0))
            .count()
    }
}
