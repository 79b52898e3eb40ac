//! Shows a plan, and sends each of its requests as a dry run. `diff`, `upgrade --dry-run` and
//! Ansible's diff mode all come here.

mod describe;
mod excused;
mod manifest;
mod removals;
mod steps;
mod takeover;
mod trials;
mod values;

pub use self::describe::Description;
pub use self::steps::{describe_real_run, first_refusal, preview};
pub use self::trials::try_plan;
pub use self::values::changes as value_changes;

#[cfg(test)]
mod tests;
