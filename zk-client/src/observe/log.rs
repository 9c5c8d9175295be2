//! The log of a session's states.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use tracing::{Level, field};
use zk_proto::{Cause, LinkError, State, Status};

/// Remembers what an entry needs to know of the earlier states.
pub(crate) struct StateLog {
    client: Arc<str>,
    server: Option<SocketAddr>,
    /// When the first warning since the last writable connection was given.
    outage_since: Option<Instant>,
}

pub(crate) struct LogEntry {
    client: Arc<str>,
    status: Status,
    /// The server that the session is connected to, or has just left.
    server: Option<SocketAddr>,
    is_warning: bool,
    /// The length of the outage that this entry ends.
    outage: Option<Duration>,
}

impl StateLog {
    pub(crate) fn new(client: Arc<str>) -> Self {
        Self { client, server: None, outage_since: None }
    }

    pub(crate) fn entry(&mut self, status: Status, now: Instant) -> LogEntry {
        let server = status.server.or(self.server);
        self.server = status.server;
        // A driver stops with its runtime, or with a panic that has printed its own message.
        let is_expected = matches!(
            status.cause,
            Cause::Closed
                | Cause::Detached
                | Cause::DriverStopped
                | Cause::Renewing
                | Cause::LinkLost(LinkError::Moving)
        );
        let is_warning = status.state != State::Connected && !is_expected;
        if is_warning {
            self.outage_since.get_or_insert(now);
        }
        let ended = self.outage_since.take_if(|_| status.state == State::Connected);
        let outage = ended.map(|since| now.saturating_duration_since(since));
        LogEntry { client: self.client.clone(), status, server, is_warning, outage }
    }
}

impl LogEntry {
    pub(crate) fn write(&self) {
        // The level of an event must be a constant.
        macro_rules! write_at {
            ($level:expr) => {
                tracing::event!(
                    target: "zk_client::session",
                    $level,
                    client = &*self.client,
                    state = %self.status.state,
                    cause = %self.status.cause,
                    session_id = self.status.session_id.map(field::display),
                    server = self.server.map(field::display),
                    outage = self.outage.map(field::debug),
                    "session state changed",
                )
            };
        }
        if self.is_warning {
            write_at!(Level::WARN);
        } else if self.outage.is_some() {
            write_at!(Level::INFO);
        } else {
            write_at!(Level::DEBUG);
        }
    }
}
