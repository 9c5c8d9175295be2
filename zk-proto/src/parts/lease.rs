//! How long the ensemble will surely keep the session.

use std::time::{Duration, Instant};

pub(crate) struct Lease {
    /// When the newest request that has been answered was sent.
    acknowledged: Instant,
}

impl Lease {
    pub(crate) fn new(now: Instant) -> Self {
        Self { acknowledged: now }
    }

    #[inline]
    pub(crate) fn on_answer(&mut self, sent_at: Instant) {
        self.acknowledged = self.acknowledged.max(sent_at);
    }

    pub(crate) fn end(&self, session_timeout: Duration) -> Instant {
        self.acknowledged + session_timeout * 2 / 3
    }
}
