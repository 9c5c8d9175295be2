//! How many requests must be in flight to keep a server busy, going by the round trip to it.

use std::time::Duration;

/// No server is expected to answer one connection's requests faster than one in this time.
const QUICKEST_REQUEST: Duration = Duration::from_micros(8);
/// The round trip is the quickest of about so many, because a near server is slow now and then.
const SAMPLES: u32 = 32;
/// A reply that has queued says little about the round trip. So after this many round trips of
/// only those, the queue is left to drain once. A single slow start would otherwise last for ever.
const ROUND_TRIPS_BETWEEN_DRAINS: usize = 16;

/// What was measured on the current connection.
pub(super) struct RoundTrip {
    quickest: Duration,
    /// The quickest of the latest `samples`, which will take that one's place.
    next_quickest: Duration,
    samples: u32,
    /// How many replies in a row have queued behind others.
    queued: usize,
}

impl RoundTrip {
    pub(super) const UNKNOWN: Self =
        Self { quickest: Duration::MAX, next_quickest: Duration::MAX, samples: 0, queued: 0 };

    #[inline]
    pub(super) fn on_reply(&mut self, took: Duration, has_queued: bool) {
        self.quickest = self.quickest.min(took);
        self.next_quickest = self.next_quickest.min(took);
        if has_queued {
            self.queued += 1;
            return;
        }
        (self.queued, self.samples) = (0, self.samples + 1);
        if self.samples == SAMPLES {
            *self = Self { quickest: self.next_quickest, ..Self::UNKNOWN };
        }
    }

    /// With fewer requests in flight than this, the server may be idle. It is zero while the queue
    /// is left to drain.
    pub(super) fn requests_to_fill(&self) -> usize {
        let requests = self.quickest.as_micros() / QUICKEST_REQUEST.as_micros();
        let requests = usize::try_from(requests).unwrap_or(usize::MAX);
        if self.queued / ROUND_TRIPS_BETWEEN_DRAINS < requests { requests } else { 0 }
    }
}
