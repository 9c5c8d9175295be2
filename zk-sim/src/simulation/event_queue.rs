//! The events that are scheduled on virtual time, earliest first.

use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Duration;

use super::pipe::Direction;

#[derive(Debug)]
pub(super) enum Event {
    Wake(Waker),
    /// `len` bytes reach the receiving end of a pipe.
    Arrive {
        link: usize,
        direction: Direction,
        len: usize,
    },
    /// Each fault that does not depend on traffic gets one chance to strike.
    InjectFaults,
    /// A mute or crashed server starts to serve again.
    Restart {
        server: usize,
    },
    /// A partitioned server reaches the others again.
    Rejoin {
        server: usize,
    },
    /// Messages pass from one server to another again.
    Unblock {
        from: usize,
        to: usize,
    },
    /// A lagging server stops lagging.
    CatchUp {
        server: usize,
    },
}

/// A time, and a serial number that keeps events of the same time in order.
pub(super) type EventKey = (Duration, u64);

#[derive(Debug, Default)]
pub(super) struct EventQueue {
    events: BTreeMap<EventKey, Event>,
    added: u64,
}

impl EventQueue {
    pub(super) fn add(&mut self, at: Duration, event: Event) -> EventKey {
        self.added += 1;
        self.events.insert((at, self.added), event);
        (at, self.added)
    }

    pub(super) fn remove(&mut self, key: EventKey) {
        self.events.remove(&key);
    }

    pub(super) fn wakes(&self, key: EventKey, waker: &Waker) -> bool {
        matches!(self.events.get(&key), Some(Event::Wake(stored)) if stored.will_wake(waker))
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        self.events.first_key_value().map(|((at, _), _)| *at)
    }

    pub(super) fn pop_due(&mut self, now: Duration) -> Option<Event> {
        self.events.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
