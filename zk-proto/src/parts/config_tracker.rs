//! Following `/zookeeper/config`, to take the list of servers from the ensemble itself.
//!
//! The read and its watch are the session's own, so the application sees nothing of either. Each
//! connection reads the node afresh, and so the watch needs no restoring. The server keeps one
//! entry for each path, though. Whatever the application does to its own watches on that node may
//! therefore clear this one, and is followed by another read.

use std::time::Instant;

use super::connection::Body;
use crate::{Config, EnsembleConfig, Host, Member, Response, wire::OpCode};

pub(crate) struct ConfigTracker {
    is_on: bool,
    uses_tls: bool,
    /// When to read the node again.
    due: Option<Instant>,
}

impl ConfigTracker {
    pub(crate) fn new(config: &Config) -> Self {
        Self { is_on: config.follow_config, uses_tls: config.uses_tls, due: None }
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.due
    }

    /// The server's watch on `path` has fired, or may have been removed.
    #[inline]
    pub(crate) fn on_watch_gone(&mut self, now: Instant, path: &str) {
        if self.is_on && path == EnsembleConfig::PATH {
            self.due = Some(now);
        }
    }

    /// Clears the deadline, and tells whether the node is to be read.
    pub(crate) fn begin_read(&mut self) -> bool {
        self.due = None;
        self.is_on
    }

    /// Takes the reply to the read. If that was throttled or forbidden, or the server has no such
    /// node, there is no config, and the read is repeated at `retry_at`.
    pub(crate) fn on_reply(&mut self, body: &Body, retry_at: Instant) -> Option<EnsembleConfig> {
        if let Some(Response::Node(node)) = body.decode(OpCode::GetData)
            && let Ok(config) = node.try_into()
        {
            return Some(config);
        }
        self.due.get_or_insert(retry_at);
        None
    }

    /// Where clients reach the members. `given_port` stands in where the config names none.
    ///
    /// A loopback address in the config is the servers' own. It is of use only if the session is
    /// on loopback too: any other server found on this machine would deny the session.
    pub(crate) fn hosts(
        &self,
        config: &EnsembleConfig,
        given_port: Option<u16>,
        is_on_loopback: bool,
    ) -> Vec<Host> {
        let hosts_of = |member: &Member| {
            let listed = if self.uses_tls { &member.secure_client } else { &member.client };
            let port = listed.as_ref().map(Host::port).or(given_port)?;
            Some(member.hosts(listed.as_ref().or(member.client.as_ref()), port))
        };
        let hosts = config.members.iter().filter_map(hosts_of).flatten();
        hosts.filter(|host| is_on_loopback || !is_loopback(host)).collect()
    }
}

fn is_loopback(host: &Host) -> bool {
    host.literal().is_some_and(|address| address.ip().is_loopback())
        || host.name().eq_ignore_ascii_case("localhost")
}
