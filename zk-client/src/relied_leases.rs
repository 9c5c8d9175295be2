//! The leases on which this process relies, over all of its clients.
//!
//! Ending the process is how a holder stops work that it cannot cancel. So no client's
//! [wait at exit](crate::thread_exit) may outlast the lease of any other client either.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use slab::Slab;

use crate::spare_memory::release;

/// A guard that was dropped so shortly before the exit may still have work running.
const RECENT: Duration = Duration::from_secs(2);

static LEASES: Mutex<Leases> = Mutex::new(Leases::NONE);

/// Instants are those of the machine's clock, since each runtime may have a clock of its own.
pub(crate) struct Leases {
    /// When each lease that something depends on ends.
    held: Slab<Instant>,
    /// Recent releases, oldest first. A release replaces the older ones whose leases end no sooner.
    released: Vec<Release>,
}

struct Release {
    at: Instant,
    lease_end: Instant,
}

impl Leases {
    const NONE: Self = Self { held: Slab::new(), released: Vec::new() };

    pub(crate) fn of_process() -> MutexGuard<'static, Self> {
        LEASES.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// When the first lease ends on which work may rely at `now`.
    pub(crate) fn earliest_end(&self, now: Instant) -> Option<Instant> {
        let released = self.released.iter().filter(|it| now <= it.at + RECENT);
        released.map(|it| it.lease_end).chain(self.held.iter().map(|(_, &end)| end)).min()
    }

    /// A release stays recent while one thread waits, because the main thread's wait may follow.
    pub(crate) fn discount_wait(&mut self, began: Instant, now: Instant) {
        for release in self.released.iter_mut().filter(|it| began <= it.at + RECENT) {
            release.at = now.min(release.at + (now - began));
        }
    }

    fn release(&mut self, key: usize, now: Instant) {
        let lease_end = release(&mut self.held, key);
        self.released.retain(|it| now <= it.at + RECENT && it.lease_end < lease_end);
        self.released.push(Release { at: now, lease_end });
    }
}

/// One session's entry among the [`Leases`]. Dropping it counts as a release.
#[derive(Default)]
pub(crate) struct LeaseEntry {
    key: Option<usize>,
    /// The latest end of the lease, on the runtime's clock and on the machine's.
    end: Option<(Option<Instant>, Instant)>,
}

impl LeaseEntry {
    /// Notes that something depends on a lease which ends at `end`, or has lapsed. Both instants are
    /// the runtime's.
    pub(crate) fn hold(&mut self, now: Instant, end: Option<Instant>) {
        let on_machine = match self.end.filter(|(noted, _)| *noted == end) {
            Some(_) if self.key.is_some() => return,
            Some((_, on_machine)) => on_machine,
            None => Instant::now() + end.unwrap_or(now).saturating_duration_since(now),
        };
        self.end = Some((end, on_machine));
        let mut leases = Leases::of_process();
        let key = *self.key.get_or_insert_with(|| leases.held.insert(on_machine));
        leases.held[key] = on_machine;
    }

    #[inline]
    pub(crate) fn release(&mut self) {
        if let Some(key) = self.key.take() {
            Leases::of_process().release(key, Instant::now());
        }
    }
}

impl Drop for LeaseEntry {
    fn drop(&mut self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_counts_while_it_is_held_and_shortly_after() {
        let (start, mut leases) = (Instant::now(), Leases::NONE);
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(leases.earliest_end(start), None);
        let [short, long] = [5, 20].map(|end| leases.held.insert(at(end)));
        assert_eq!(leases.earliest_end(at(60)), Some(at(5)));

        leases.release(short, at(3));
        leases.release(long, at(4));
        assert_eq!(
            [5, 6, 7].map(|now| leases.earliest_end(at(now))),
            [Some(at(5)), Some(at(20)), None]
        );

        leases.discount_wait(at(5), at(7));
        assert_eq!([7, 9].map(|now| leases.earliest_end(at(now))), [Some(at(5)), None]);
    }
}
