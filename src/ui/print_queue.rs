//! Prints on a thread of its own, so that a pipe which nobody reads cannot stop a watch.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::output::Stream;
use crate::client::{CancelReason, Cancellation};

const MAX_WAITING_BYTES: usize = 64 << 20;
/// For what is still waiting when the watch ends.
const LAST_TEXTS_TIMEOUT: Duration = Duration::from_secs(2);

/// It cancels the run if stdout fails, or if too much is waiting.
pub struct PrintQueue {
    texts: mpsc::Sender<(Stream, String, OwnedSemaphorePermit)>,
    /// One permit for each byte that may still be added.
    room: Arc<Semaphore>,
    has_overflowed: Cell<bool>,
    printed: oneshot::Receiver<io::Result<()>>,
    cancellation: Cancellation,
}

impl PrintQueue {
    pub fn start(
        mut stdout: impl Write + Send + 'static,
        mut stderr: impl Write + Send + 'static,
        cancellation: &Cancellation,
    ) -> Self {
        let (texts, waiting) = mpsc::channel::<(Stream, String, OwnedSemaphorePermit)>();
        let (outcome, printed) = oneshot::channel();
        let run = cancellation.clone();
        std::thread::spawn(move || {
            let printed = waiting
                .iter()
                .try_for_each(|(stream, text, _room)| match stream {
                    Stream::Stdout => stdout.write_all(text.as_bytes()),
                    Stream::Stderr => stderr.write_all(text.as_bytes()).or(Ok(())),
                });
            if printed.is_err() {
                run.cancel(CancelReason::Terminated);
            }
            let _ = outcome.send(printed);
        });
        Self {
            texts,
            room: Arc::new(Semaphore::new(MAX_WAITING_BYTES)),
            has_overflowed: Cell::new(false),
            printed,
            cancellation: cancellation.clone(),
        }
    }

    pub fn add(&self, stream: Stream, text: String) {
        let bytes = u32::try_from(text.len()).unwrap_or(u32::MAX);
        match Arc::clone(&self.room).try_acquire_many_owned(bytes) {
            Ok(room) if !self.has_overflowed.get() => {
                let _ = self.texts.send((stream, text, room));
            }
            // To go on would leave a gap in the events that their reader cannot see.
            _ => {
                self.has_overflowed.set(true);
                self.cancellation.cancel(CancelReason::Terminated);
            }
        }
    }

    /// Returns why the queue has cancelled the run, if it has.
    pub async fn finish(self) -> io::Result<()> {
        drop(self.texts);
        let printed = tokio::time::timeout(LAST_TEXTS_TIMEOUT, self.printed).await;
        if self.has_overflowed.get() {
            let cause = format!("its reader is {} MiB behind", MAX_WAITING_BYTES >> 20);
            return Err(io::Error::other(cause));
        }
        printed.ok().and_then(Result::ok).unwrap_or(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn what_is_waiting_is_printed_in_order_before_the_end() {
        let ((reader, writer), run) = (io::pipe().unwrap(), Cancellation::default());
        let queue = PrintQueue::start(writer.try_clone().unwrap(), writer, &run);
        for (stream, text) in [
            (Stream::Stdout, "a"),
            (Stream::Stderr, "b"),
            (Stream::Stdout, "c"),
        ] {
            queue.add(stream, text.into());
        }
        queue.finish().await.unwrap();
        assert_eq!(run.reason(), None);
        assert_eq!(io::read_to_string(reader).unwrap(), "abc");
    }

    #[tokio::test]
    async fn a_reader_that_falls_too_far_behind_ends_the_run() {
        let ((reader, writer), run) = (io::pipe().unwrap(), Cancellation::default());
        let queue = PrintQueue::start(writer, io::sink(), &run);
        queue.add(Stream::Stdout, "x".repeat(MAX_WAITING_BYTES));
        assert_eq!(run.reason(), None);
        queue.add(Stream::Stdout, "x".into());
        assert!(run.reason().is_some());
        drop(reader);
        assert!(
            queue
                .finish()
                .await
                .unwrap_err()
                .to_string()
                .contains("64 MiB behind")
        );
    }

    #[tokio::test]
    async fn a_reader_that_leaves_ends_the_run() {
        let ((reader, writer), run) = (io::pipe().unwrap(), Cancellation::default());
        drop(reader);
        let queue = PrintQueue::start(writer, io::sink(), &run);
        queue.add(Stream::Stdout, "x".into());
        run.cancelled().await;
        assert_eq!(
            queue.finish().await.unwrap_err().kind(),
            io::ErrorKind::BrokenPipe
        );
    }
}
