//! The task that carries a session's bytes and keeps its time. It holds no protocol logic.

mod dial;
mod drain;
mod link;
mod task;

pub(crate) use dial::Dialer;
pub(crate) use task::Driver;
#[cfg(feature = "metrics")]
pub(crate) use task::SUSPENSION_CHECK;
