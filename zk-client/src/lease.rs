//! The handle that keeps a session's lease renewed.

use std::{fmt, sync::Arc, time::Instant};

use crate::shared::{Awaits, Shared};

/// Keeps the [lease](crate::Client::lease) renewed for as long as it lives.
///
/// All handles of a session share one renewal, which costs about eight small transactions in
/// each session timeout. A handle belongs to the session in which it was made, and does not keep
/// that session open.
#[must_use = "the lease is renewed only while this lives"]
pub struct Lease {
    shared: Arc<Shared>,
    generation: u64,
}

impl Lease {
    pub(crate) fn new(shared: &Arc<Shared>, generation: u64) -> Self {
        shared.command(|inner| *inner.lease_handles.entry(generation).or_default() += 1);
        Self { shared: shared.clone(), generation }
    }

    /// The end of the lease, as [`Client::lease`](crate::Client::lease) gives it.
    pub fn end(&self) -> Option<Instant> {
        self.shared.lease(Some(self.generation))
    }

    /// The end of the lease if that is still to come, which means that the session surely lives.
    pub fn valid_until(&self) -> Option<Instant> {
        // The clock is read last, so that a pause in here cannot make an old lease look good.
        self.end().filter(|&end| self.shared.runtime.now() < end)
    }

    /// Waits until [`end`](Self::end) is no longer `seen`. It changes with a renewal, with the
    /// connection, and after the machine was suspended, but not by running out. Cancel safe.
    pub async fn changed_from(&self, seen: Option<Instant>) {
        self.shared.wait_until(Awaits::LeaseOtherThan(seen), || self.end() != seen).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shared.command(|inner| {
            inner.lease_handles.entry(self.generation).and_modify(|count| *count -= 1);
            inner.lease_handles.retain(|_, count| *count > 0);
        });
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease").field("end", &self.end()).finish()
    }
}
