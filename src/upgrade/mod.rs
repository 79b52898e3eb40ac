//! `helm upgrade --install`, run only when the chart, the values or the cluster changed.
//!
//! [`run`] has the steps: [`observe`], [`prepare`], [`plan`], and then [`preview`] or [`execute`].

mod candidate;
mod chart_diff;
mod context;
mod crds;
mod execute;
mod first_install;
mod given_values;
mod immutable;
mod lookups;
mod observe;
mod observed;
mod options;
mod patching;
mod plan;
mod prepare;
mod preview;
mod records;
mod repairs;
mod restarts;
mod result;
mod rollback;
mod run;
mod same;
mod unrestored;
mod unvalidated;

pub use self::chart_diff::chart_changes;
pub use self::execute::post_render;
pub use self::given_values::given_values;
pub use self::options::{OnDrift, UpgradeOptions};
pub use self::preview::value_changes;
pub use self::rollback::preview_rollback;
pub use self::run::upgrade;
pub use self::same::rendering::lines as lines_with_whole_pem_blocks;
pub use self::unvalidated::AssumedCapabilities;

#[cfg(test)]
mod tests;
