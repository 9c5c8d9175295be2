//! One call into a mechanism, packed so that it can run anywhere.

use std::{fmt, sync::Arc};

use super::mechanism::{Exchange, Failure, Mechanism, Step};
use crate::host::Host;

/// A call into a SASL mechanism. Pass its output to
/// [`Session::handle_sasl`](crate::Session::handle_sasl).
pub struct Job(Work);

enum Work {
    Start { mechanism: Arc<dyn Mechanism>, host: Host, entropy: u128 },
    Step { exchange: Box<dyn Exchange>, challenge: Option<Vec<u8>> },
}

impl Job {
    /// Calls the mechanism, which may block.
    pub fn run(self) -> JobOutput {
        JobOutput(match self.0 {
            Work::Start { mechanism, host, entropy } => mechanism
                .start(host.name(), entropy)
                .map(|(exchange, token)| (exchange, Step::Send(token))),
            Work::Step { mut exchange, challenge } => {
                exchange.step(challenge.as_deref()).map(|step| (exchange, step))
            }
        })
    }

    pub(crate) fn start(mechanism: Arc<dyn Mechanism>, host: Host, entropy: u128) -> Self {
        Self(Work::Start { mechanism, host, entropy })
    }

    pub(crate) fn step(exchange: Box<dyn Exchange>, challenge: Option<Vec<u8>>) -> Self {
        Self(Work::Step { exchange, challenge })
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

/// What a [`Job`] came to.
pub struct JobOutput(pub(crate) Result<(Box<dyn Exchange>, Step), Failure>);

impl fmt::Debug for JobOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobOutput").field(&self.0.as_ref().map(|(_, step)| step)).finish()
    }
}
