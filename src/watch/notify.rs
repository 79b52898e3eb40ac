//! `--notify`: posts events to a webhook, in as many posts as they need.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;

use super::notice::Notice;
use super::options::{Console, Notifier};
use crate::client::WebhookError;
use crate::report::Event;

/// What comes within this time after a post goes out together. Discord, the strictest of the
/// services, takes 30 posts a minute.
const PAUSE_BETWEEN_POSTS: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_mins(1);
/// With more waiting, only the newest notice about each release is kept.
const MAX_WAITING: usize = 500;

/// The notices that have not been taken yet, the oldest first.
#[derive(Default)]
pub struct Outbox {
    pub notices: VecDeque<Notice>,
    /// How many have given way to a newer one about the same release, since the last post.
    pub omitted: usize,
}

/// Ends once the sender is gone and nothing is left.
pub async fn send_all(
    notifier: Option<&Notifier>,
    mut events: UnboundedReceiver<Event>,
    console: &dyn Console,
) {
    let Some(Notifier {
        webhook,
        format,
        has_values,
    }) = notifier
    else {
        return;
    };
    let notice = |event| Notice::new(event, *format, *has_values);
    let (mut outbox, mut backoff) = (Outbox::default(), FIRST_BACKOFF);
    loop {
        if outbox.notices.is_empty() {
            let Some(first) = events.recv().await else {
                return;
            };
            outbox.notices.push_back(notice(first));
        }
        outbox.add(std::iter::from_fn(|| events.try_recv().ok()).map(notice));
        let (body, count) = format.post(outbox.notices.make_contiguous(), outbox.omitted);
        match webhook.post(body.to_string()).await {
            Ok(()) => {}
            Err(WebhookError {
                cause,
                is_final: true,
                ..
            }) => {
                console.warn(&format!("a notice was refused, and is dropped: {cause}"));
            }
            Err(WebhookError {
                cause, retry_after, ..
            }) => {
                if backoff == FIRST_BACKOFF {
                    console.warn(&format!(
                        "a notice could not be sent, and will be tried again: {cause}"
                    ));
                }
                tokio::time::sleep(retry_after.unwrap_or_default().clamp(backoff, MAX_BACKOFF))
                    .await;
                backoff = MAX_BACKOFF.min(2 * backoff);
                continue;
            }
        }
        outbox.notices.drain(..count);
        (outbox.omitted, backoff) = (0, FIRST_BACKOFF);
        if !events.is_closed() {
            tokio::time::sleep(PAUSE_BETWEEN_POSTS).await;
        }
    }
}

impl Outbox {
    pub fn add(&mut self, notices: impl Iterator<Item = Notice>) {
        self.notices.extend(notices);
        let before = self.notices.len();
        if before > MAX_WAITING {
            let mut subjects = HashSet::new();
            self.notices.make_contiguous().reverse();
            self.notices
                .retain(|notice| subjects.insert(notice.subject.clone()));
            self.notices.make_contiguous().reverse();
            self.omitted += before - self.notices.len();
        }
    }
}
