//! How measurements get from the session to the recorder.
//!
//! They are added to a [`Tally`] under the client's mutex. In each turn the driver's [`Meter`] takes
//! them out, along with the session's own counters, and publishes them once it has let go of the
//! mutex. So a request is counted when it ends, whether or not its future is still there.

use std::{
    mem,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use zk_proto::{ErrorKind, EventKind, Request, State, Stats};

use super::{
    labels,
    series::{self, RecorderId, Series},
};
use crate::{
    clock::Now,
    driver::SUSPENSION_CHECK,
    shared::{Inner, Shared},
    spare_memory::is_too_much_to_keep,
};

/// What is kept of a request until it ends.
#[derive(Clone, Copy)]
pub(crate) struct Started {
    operation: &'static str,
    /// On the runtime's clock.
    at: Instant,
}

impl Started {
    #[inline]
    pub(crate) fn now(shared: &Shared, request: &Request<'_>) -> Self {
        Self { operation: labels::operation(request), at: shared.runtime.now() }
    }

    /// Counts a request that was not queued. There may be no driver left to do that.
    #[cold]
    pub(crate) fn refused(self, shared: &Shared, kind: ErrorKind) {
        series::count_refusal(&shared.name, self.operation, kind);
    }
}

/// What has happened since the driver's last turn.
#[derive(Default)]
pub(crate) struct Tally(Vec<Measurement>);

enum Measurement {
    Request(Started, Option<ErrorKind>),
    WatchEvent(EventKind),
    DroppedWatchEvent,
    WatchGap,
    StateChange(State),
}

impl Tally {
    #[inline]
    pub(crate) fn request(&mut self, started: Started, error: Option<ErrorKind>) {
        self.0.push(Measurement::Request(started, error));
    }

    #[inline]
    pub(crate) fn watch_event(&mut self, kind: EventKind) {
        self.0.push(Measurement::WatchEvent(kind));
    }

    pub(crate) fn dropped_watch_event(&mut self) {
        self.0.push(Measurement::DroppedWatchEvent);
    }

    pub(crate) fn watch_gap(&mut self) {
        self.0.push(Measurement::WatchGap);
    }

    pub(crate) fn state_change(&mut self, state: State) {
        self.0.push(Measurement::StateChange(state));
    }
}

/// Keeps a session's last state in the gauges for as long as the application has a handle, since a
/// program that is stuck with an expired session is what an operator most needs to see.
#[derive(Clone, Default)]
pub(crate) struct FinalState(Arc<OnceLock<Series>>);

/// The session at one instant.
pub(super) struct Reading {
    pub(super) state: State,
    pub(super) stats: Stats,
    /// `None` while nothing depends on the lease.
    pub(super) lease_left: Option<Duration>,
}

pub(crate) struct Meter {
    client: Arc<str>,
    collected: Option<(Instant, Reading)>,
    tally: Tally,
    /// The session's counters when they were last published.
    published: Stats,
    series: Option<Series>,
    final_state: FinalState,
}

impl Meter {
    pub(crate) fn new(shared: &Shared, final_state: FinalState) -> Self {
        Self {
            client: shared.name.clone(),
            collected: None,
            tally: Tally::default(),
            published: Stats::default(),
            series: None,
            final_state,
        }
    }

    /// Runs under the lock, and must be followed by [`publish`](Self::publish).
    pub(crate) fn collect(&mut self, inner: &mut Inner, now: Now) {
        mem::swap(&mut self.tally, &mut inner.tally);
        // The gauge stands until the driver's next turn, so it says what will be left by then.
        let left = |end: Instant| end.saturating_duration_since(now.session + SUSPENSION_CHECK);
        let lease_left = (inner.wants_lease(now.session) && !inner.status.is_final)
            .then(|| inner.session.lease().map_or(Duration::ZERO, left));
        let reading =
            Reading { state: inner.status.state, stats: inner.session.stats(), lease_left };
        self.collected = Some((now.runtime(), reading));
    }

    pub(crate) fn publish(&mut self) {
        let Some((now, reading)) = self.collected.take() else { return };
        // A handle stays with the recorder that made it, which before one is installed does nothing.
        let recorder = RecorderId::current();
        if self.series.as_ref().is_some_and(|series| series.recorder() != recorder) {
            self.series = None;
        }
        let series = self.series.get_or_insert_with(|| Series::register(&self.client, recorder));
        for measurement in self.tally.0.drain(..) {
            match measurement {
                Measurement::Request(Started { operation, at }, error) => {
                    series.count_request(operation, now.saturating_duration_since(at), error);
                }
                Measurement::WatchEvent(kind) => series.count_watch_event(kind),
                Measurement::DroppedWatchEvent => series.dropped_watch_events.increment(1),
                Measurement::WatchGap => series.watch_gaps.increment(1),
                Measurement::StateChange(state) => series.count_state_change(state),
            }
        }
        if is_too_much_to_keep::<Measurement>(self.tally.0.capacity()) {
            self.tally = Tally::default();
        }
        series.count_turn(&self.published, &reading.stats);
        series.show(&reading);
        self.published = reading.stats;
    }

    /// Publishes for the last time.
    pub(crate) fn finish(&mut self) {
        self.publish();
        if let Some(series) = self.series.take() {
            self.final_state.0.get_or_init(|| series);
        }
    }
}
