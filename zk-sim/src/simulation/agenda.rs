//! What is due when.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Duration;

use super::pipe::Direction;

#[derive(Debug)]
pub(super) enum Event {
    Wake(Waker),
    /// So many bytes reach the far end of a pipe.
    Arrive {
        link: usize,
        direction: Direction,
        len: usize,
    },
    /// The faults that need no traffic get a chance.
    Strike,
    Restart {
        server: usize,
    },
    CatchUp {
        server: usize,
    },
}

/// A time, and a serial number that keeps events of the same time in order.
pub(super) type Slot = (Duration, u64);

#[derive(Debug, Default)]
pub(super) struct Agenda {
    events: BTreeMap<Slot, Event>,
    added: u64,
}

impl Agenda {
    pub(super) fn add(&mut self, at: Duration, event: Event) -> Slot {
        self.added += 1;
        self.events.insert((at, self.added), event);
        (at, self.added)
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        self.events.remove(&slot);
    }

    pub(super) fn wakes(&self, slot: Slot, waker: &Waker) -> bool {
        matches!(self.events.get(&slot), Some(Event::Wake(stored)) if stored.will_wake(waker))
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        self.events.first_key_value().map(|((at, _), _)| *at)
    }

    pub(super) fn pop_due(&mut self, now: Duration) -> Option<Event> {
        self.events.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
