//! How many releases of one cluster are checked at once. No I/O.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::board::ReleaseKey;

/// Enough to keep the connection busy, and few enough that memory follows the largest releases.
const MAX_BUSY: usize = 12;
/// A check that takes longer waits for something, such as a webhook, and must not hold up others.
const BUSY_TIME: Duration = Duration::from_secs(2);
const MAX_RUNNING: usize = 96;

/// When each check that is under way began.
#[derive(Default)]
pub struct Slots(BTreeMap<ReleaseKey, Instant>);

impl Slots {
    pub fn take(&mut self, key: &ReleaseKey, now: Instant) {
        self.0.insert(key.clone(), now);
    }

    pub fn release(&mut self, key: &ReleaseKey) {
        self.0.remove(key);
    }

    /// When the check that has been under way for longest began.
    pub fn oldest(&self) -> Option<Instant> {
        self.0.values().copied().min()
    }

    pub fn free(&self, now: Instant) -> usize {
        MAX_BUSY
            .saturating_sub(self.busy_until(now).count())
            .min(MAX_RUNNING - self.0.len())
    }

    /// When a slot may come free although no check has ended.
    pub fn next_free(&self, now: Instant) -> Option<Instant> {
        self.busy_until(now).min()
    }

    fn busy_until(&self, now: Instant) -> impl Iterator<Item = Instant> {
        self.0
            .values()
            .map(|began| *began + BUSY_TIME)
            .filter(move |end| *end > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_that_hang_make_room_for_others() {
        let (mut slots, now) = (Slots::default(), Instant::now());
        (0..MAX_BUSY).for_each(|index| {
            slots.take(
                &ReleaseKey {
                    cluster: index,
                    ..ReleaseKey::default()
                },
                now,
            );
        });
        assert_eq!(slots.free(now), 0);
        assert_eq!(slots.free(slots.next_free(now).unwrap()), MAX_BUSY);
    }
}
