//! The values that the flags give, for when no rendering tells which of them are secret.

use crate::files;
use crate::helm::HelmFlags;
use crate::manifest::{self, encoding};
use crate::object::secrets::SecretValues;

/// Every text among the values that the flags give.
pub fn given_values(flags: &HelmFlags) -> SecretValues {
    let mut texts = Vec::new();
    for flag in flags.iter() {
        for (_, path) in flag.files() {
            let content = files::read(path)
                .ok()
                .and_then(|bytes| encoding::decode(&bytes).ok())
                .unwrap_or_default();
            if flag.name == "--values" {
                texts.extend(manifest::parse_values(&content).unwrap_or_default());
            } else {
                texts.push(content.into());
            }
        }
        let sets_values = flag.name.starts_with("--set") && flag.name != "--set-file";
        let (Some(assignments), true) = (flag.value.as_deref(), sets_values) else {
            continue;
        };
        // Only some of these flags split at commas, so both readings count.
        for (_, value) in assignments
            .split(',')
            .chain([assignments])
            .filter_map(|assignment| assignment.split_once('='))
        {
            texts.push(match serde_json::from_str(value) {
                Ok(json) if flag.name == "--set-json" => json,
                _ => value.into(),
            });
        }
    }
    let mut values = SecretValues::default();
    values.add_every_text(&texts.into());
    values
}
