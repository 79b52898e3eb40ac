//! `helm-drift diff --helmfile`: Helmfile calls the stand-in for each release, which hands the call
//! to this process, so that all the previews end in one report.

mod previews;
mod program;

pub use self::previews::run;
