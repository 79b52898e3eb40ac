//! Hands each event to all who want it, and waits for none of them.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::MutexGuard;

use tokio::sync::{Notify, mpsc};

use super::board::{Board, Phase, SharedBoard};
use super::options::Console;
use crate::model::Error;
use crate::report::Event;

/// Bounds the memory of what has been said.
const MAX_WARNINGS: usize = 1000;

pub struct Publisher<'a> {
    pub board: SharedBoard,
    pub console: &'a dyn Console,
    pub has_new_phase: Notify,
    pub has_become_ready: Notify,
    pub notices: RefCell<Option<mpsc::UnboundedSender<Event>>>,
    /// For each cluster. What does not fit in is dropped, as Kubernetes itself does with Events.
    pub kubernetes_events: Vec<mpsc::Sender<Event>>,
    pub warned: RefCell<HashSet<String>>,
}

impl Publisher<'_> {
    pub fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock()
    }

    /// The board is changed first, so that whoever gets an event finds the metrics up to date.
    pub fn change(&self, change: impl FnOnce(&mut Board)) {
        let events = {
            let mut board = self.board();
            change(&mut board);
            board.generation += 1;
            board.take_events()
        };
        for (cluster, event) in events {
            self.console.event(&event);
            let Some(cluster) = cluster else { continue };
            if let Some(recorder) = self.kubernetes_events.get(cluster) {
                let _ = recorder.try_send(event.clone());
            }
            if let Some(notices) = &*self.notices.borrow() {
                let _ = notices.send(event);
            }
        }
    }

    pub fn set_phase(&self, cluster: usize, phase: Phase, error: Option<Error>) {
        self.change(|board| board.set_phase(cluster, phase, error));
        self.has_new_phase.notify_one();
    }

    /// Every check would repeat it.
    pub fn warn_once(&self, text: &str) {
        let mut warned = self.warned.borrow_mut();
        if warned.len() == MAX_WARNINGS {
            warned.clear();
        }
        if warned.insert(text.to_owned()) {
            self.console.warn(text);
        }
    }
}
