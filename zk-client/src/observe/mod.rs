//! The log, the requests' spans and the metrics.
//!
//! What happens is only noted under the client's mutex. A subscriber or a recorder is the
//! application's code, so it is called after the mutex is released.

mod labels;
mod log;
#[cfg_attr(not(feature = "metrics"), path = "no_metrics.rs")]
mod metrics;
#[cfg(feature = "metrics")]
mod series;
mod span;

pub(crate) use log::{LogEntry, StateLog};
pub(crate) use metrics::{FinalState, Meter, Started, Tally};
pub(crate) use span::RequestSpan;
