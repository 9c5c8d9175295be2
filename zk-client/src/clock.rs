//! The session's time, which unlike the runtime's goes on while the machine is suspended.

use std::time::{Duration, Instant};

use crate::runtime::Runtime;

/// One reading of both clocks.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub(crate) session: Instant,
    suspended: Duration,
}

impl Now {
    pub(crate) fn read(runtime: &dyn Runtime) -> Self {
        let suspended = runtime.time_suspended();
        Self { session: runtime.now() + suspended, suspended }
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn runtime(self) -> Instant {
        self.session - self.suspended
    }

    /// An instant of the session's clock on the runtime's. `None` if it lies before all of those.
    pub(crate) fn to_runtime(self, instant: Instant) -> Option<Instant> {
        instant.checked_sub(self.suspended)
    }
}
