//! Shows on a terminal how far a slow run has come.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crate::model::Progress;

/// A quicker run shows no progress.
const QUIET_START: Duration = Duration::from_secs(1);
const FRAME: Duration = Duration::from_millis(120);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Shows `progress` for as long as `work` takes, or until something else needs the terminal.
pub async fn show_during<T>(progress: &Progress, work: impl Future<Output = T>) -> T {
    if !io::stderr().is_terminal() || std::env::var("TERM").is_ok_and(|name| name == "dumb") {
        return work.await;
    }
    let show = async {
        tokio::select! {
            () = draw(progress) => {}
            () = progress.terminal_needed.notified() => {}
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = work => outcome,
        never = show => never,
    }
}

async fn draw(progress: &Progress) {
    struct ClearOnDrop;
    impl Drop for ClearOnDrop {
        fn drop(&mut self) {
            let _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
        }
    }

    tokio::time::sleep(QUIET_START).await;
    let _line = ClearOnDrop;
    for spinner in "|/-\\".chars().cycle() {
        let width = terminal_size::terminal_size_of(io::stderr())
            .map_or(80, |(width, _)| usize::from(width.0));
        let text: String = format!("{spinner} {progress}")
            .chars()
            .take(width.saturating_sub(1))
            .collect();
        let _ = io::stderr().write_all(format!("{CLEAR_LINE}{text}").as_bytes());
        tokio::time::sleep(FRAME).await;
    }
}
