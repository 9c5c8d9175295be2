//! A process's monotonic clock, which stands still while its machine is suspended.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::state::lock;

/// It has a lock of its own, so that a client can read the time while the simulation's state is
/// borrowed. Every `now` here is the world's time.
#[derive(Clone, Default)]
pub(super) struct Clock(Arc<Mutex<Suspensions>>);

#[derive(Default)]
struct Suspensions {
    /// The length of all but the latest.
    earlier: Duration,
    latest: Range<Duration>,
}

impl Clock {
    pub(super) fn suspend(&self, now: Duration, until: Duration) {
        let Suspensions { earlier, latest } = &mut *lock(&self.0);
        if latest.end < now {
            *earlier += latest.end - latest.start;
            latest.start = now;
        }
        latest.end = latest.end.max(until);
    }

    pub(super) fn time_suspended(&self, now: Duration) -> Duration {
        let Suspensions { earlier, latest } = &*lock(&self.0);
        *earlier + (now.min(latest.end) - latest.start)
    }

    /// The world's time at which this clock shows `reading`, unless it is suspended again.
    pub(super) fn reaches(&self, reading: Duration) -> Duration {
        let Suspensions { earlier, latest } = &*lock(&self.0);
        let at = reading.saturating_add(*earlier);
        if at <= latest.start { at } else { at.saturating_add(latest.end - latest.start) }
    }
}
