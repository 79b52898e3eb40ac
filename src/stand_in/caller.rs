//! What those who call Helm or helm-diff expect of the output and the exit code. No I/O.

use crate::model::{Cause, Code, ReleaseAction};
use crate::report::{Format, Release, Report};
use crate::ui::{self, Stream};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Some take any output for a difference.
    ExpectsHelmDiff,
    ExpectsHelm {
        /// On stdout, where our report would be.
        wants_release: bool,
    },
}

impl ui::Caller for Caller {
    fn stream_for(&self, report: &Report, format: Format) -> Option<Stream> {
        let has_no_difference =
            report.exit_code() == 0 && (format.is_for_terminal() || format == Format::Diff);
        let is_only_an_error = report.failed
            && format.is_for_terminal()
            && report
                .releases
                .iter()
                .all(|release| release.objects.is_empty());
        match self {
            Self::ExpectsHelmDiff if has_no_difference => None,
            Self::ExpectsHelm {
                wants_release: true,
            } => Some(Stream::Stderr),
            Self::ExpectsHelmDiff | Self::ExpectsHelm { .. } if is_only_an_error => None,
            _ => Some(Stream::Stdout),
        }
    }

    /// For Helm, an upgrade has succeeded once the chart and the values are deployed.
    fn exit_code(&self, report: &Report) -> u8 {
        match (self, only_release(report)) {
            (Self::ExpectsHelm { .. }, Some(release)) if is_deployed(release) => 0,
            _ => report.exit_code(),
        }
    }
}

/// The release of an upgrade that has not failed.
fn only_release(report: &Report) -> Option<&Release> {
    match &report.releases[..] {
        [release] if !report.failed => Some(release),
        _ => None,
    }
}

fn has_helm_run(release: &Release) -> bool {
    matches!(
        release.action,
        Some(ReleaseAction::Installed | ReleaseAction::Upgraded)
    )
}

/// Whether the release has the chart and the values that were asked for, now or from before.
fn is_deployed(release: &Release) -> bool {
    let inputs_differ = release
        .causes
        .iter()
        .flatten()
        .any(|cause| *cause != Cause::Drift);
    // The chart may not have been compared then.
    let is_withheld = release
        .reason
        .as_ref()
        .is_some_and(|reason| [Code::Gated, Code::Held].contains(&reason.code));
    has_helm_run(release) || (!inputs_differ && !is_withheld)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Error, ReleaseResult, State, UpgradeResult};
    use crate::report::{Collector, Subcommand};
    use crate::ui::Caller as _;

    const HELM: Caller = Caller::ExpectsHelm {
        wants_release: false,
    };

    fn upgrade(
        action: ReleaseAction,
        cause: Cause,
        reason: Option<Code>,
        end_state: State,
    ) -> Report {
        let mut collector = Collector::default();
        collector.add(&ReleaseResult {
            end_state,
            reason: reason.map(|code| Error::new(code, "because")),
            upgrade: Some(UpgradeResult {
                action,
                causes: vec![cause],
                ..UpgradeResult::default()
            }),
            ..ReleaseResult::default()
        });
        Report::new(Subcommand::Upgrade, false, collector)
    }

    #[test]
    fn drift_that_is_left_fails_helms_caller_only_if_it_stopped_the_upgrade() {
        use ReleaseAction::{Repaired, Upgraded};
        let avoided = Some(Code::UpgradeAvoided);
        for (action, cause, reason, exit_code) in [
            (Upgraded, Cause::Values, None, 0),
            (Repaired, Cause::Drift, avoided, 0),
            (Repaired, Cause::Values, avoided, 2),
            (ReleaseAction::None, Cause::Drift, Some(Code::Held), 2),
            (ReleaseAction::None, Cause::Drift, Some(Code::Gated), 2),
        ] {
            let report = upgrade(action, cause, reason, State::Drifted);
            assert_eq!(HELM.exit_code(&report), exit_code, "{}", report.msg());
            assert_eq!(report.exit_code(), 2);
        }
        let unknown = upgrade(Upgraded, Cause::Values, None, State::Unknown);
        assert_eq!(HELM.exit_code(&unknown), 1);
    }

    #[test]
    fn stdout_has_nothing_that_the_caller_would_misread() {
        let [same, drifted, failed] = [State::InSync, State::Drifted, State::Unknown]
            .map(|state| upgrade(ReleaseAction::None, Cause::Drift, None, state));
        let for_release = Caller::ExpectsHelm {
            wants_release: true,
        };
        for (caller, report, format, stream) in [
            (HELM, &same, Format::Text, Some(Stream::Stdout)),
            (Caller::ExpectsHelmDiff, &same, Format::Text, None),
            (
                Caller::ExpectsHelmDiff,
                &same,
                Format::Json,
                Some(Stream::Stdout),
            ),
            (
                Caller::ExpectsHelmDiff,
                &drifted,
                Format::Text,
                Some(Stream::Stdout),
            ),
            (HELM, &failed, Format::Text, None),
            (for_release, &same, Format::Text, Some(Stream::Stderr)),
        ] {
            assert_eq!(
                caller.stream_for(report, format),
                stream,
                "{}",
                report.msg()
            );
        }
    }
}
