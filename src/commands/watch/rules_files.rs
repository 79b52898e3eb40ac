//! Follows the rules files while a watch runs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch::Sender;

use crate::check::Policy;
use crate::cli::input::RuleFiles;
use crate::model::Error;
use crate::watch::{Console, CurrentPolicy};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// An editor may empty a file before it writes it.
const SETTLING_TIME: Duration = Duration::from_millis(200);

/// Sends a new policy whenever a rules file changes or a rule expires. It never ends.
pub async fn follow_rules(
    mut in_use: RuleFiles,
    policy_of: impl Fn(&RuleFiles) -> Result<Policy, Error>,
    sender: &Sender<CurrentPolicy>,
    console: &dyn Console,
) {
    let warn_of_expired = |policy: &Policy| {
        policy
            .rules
            .expired
            .iter()
            .for_each(|text| console.warn(text));
    };
    warn_of_expired(&sender.borrow().policy);
    let mut last_read = Ok(in_use.clone());
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let next_expiry = sender.borrow().policy.rules.next_expiry();
        let has_expired = next_expiry.is_some_and(|end| end < Timestamp::now());
        let read = in_use.read_again();
        if read == last_read && !has_expired {
            continue;
        }
        tokio::time::sleep(SETTLING_TIME).await;
        if in_use.read_again() != read {
            continue;
        }
        last_read.clone_from(&read);
        let (policy, error) = match read.and_then(|files| Ok((policy_of(&files)?, files))) {
            Ok((policy, files)) => {
                if files != in_use {
                    console.note("the rules have changed");
                    in_use = files;
                }
                (Ok(policy), None)
            }
            Err(error) => {
                let text = format!(
                    "{error}; the earlier rules still apply, and nothing is repaired meanwhile"
                );
                console.warn(&text);
                // Some of them may have expired.
                (policy_of(&in_use), Some(text))
            }
        };
        let policy = policy.map_or_else(|_| Arc::clone(&sender.borrow().policy), Arc::new);
        warn_of_expired(&policy);
        sender.send_replace(CurrentPolicy { policy, error });
    }
}
