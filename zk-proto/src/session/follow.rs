//! Taking the list of servers from the ensemble's own config.
//!
//! The read and its watch are the session's own, and stay out of the queue and the watch tables, so
//! the application sees nothing of either. Each connection reads afresh, which makes restoring
//! needless. The server keeps one entry for a path, though, so whatever the application does to its
//! own watches on that node may clear ours, and is followed by another read.

use std::time::Instant;

use super::{
    complete::Body,
    state::{Phase, Session},
};
use crate::{
    ensemble::{EnsembleConfig, Member},
    host::Host,
    request::Request,
    response::Response,
    wire::{OpCode, Packet},
};

impl Session {
    /// The server's watch on `path` has fired, or may be gone.
    #[inline]
    pub(super) fn watch_spent(&mut self, path: &str) {
        if self.config.follow_config && path == EnsembleConfig::PATH {
            self.connection.config_due = Some(self.connection.since);
        }
    }

    pub(super) fn config_due(&self) -> Option<Instant> {
        self.connection.config_due.filter(|_| self.phase == Phase::Ready)
    }

    pub(super) fn read_config(&mut self, now: Instant) {
        self.connection.config_due = None;
        if self.config.follow_config && self.closing.is_none() && !self.connection.leaving {
            // A lasting watch brings the events already, and before 3.9 ours would displace it.
            let watch = self.watches.mode_on_server(EnsembleConfig::PATH).is_none();
            let (xid, path) = (self.next_xid(), EnsembleConfig::PATH);
            self.connection.send(now, xid, &Packet::Request(Request::GetData { path, watch }));
        }
    }

    pub(super) fn on_config(&mut self, now: Instant, body: Body) {
        let Some(config) = decode(body) else {
            // Throttled, forbidden, or a server without the node. The list stays as it is.
            self.connection.config_due.get_or_insert(now + self.status.timeout);
            return;
        };
        let mut members: Vec<_> = config.members.iter().flat_map(|m| self.hosts_of(m)).collect();
        // Another machine's loopback is not ours. A server found here would deny the session.
        if !self.hosts.address().is_some_and(|address| address.ip().is_loopback()) {
            members.retain(|host| !is_loopback(host));
        }
        self.connection.leaving |= self.hosts.follow(members, &mut self.random);
    }

    fn hosts_of(&self, member: &Member) -> Vec<Host> {
        let listed = if self.config.uses_tls { &member.secure_client } else { &member.client };
        let port = listed.as_ref().map(Host::port).or(self.hosts.given_port());
        let listener = listed.as_ref().or(member.client.as_ref());
        port.map_or_else(Vec::new, |port| member.hosts(listener, port))
    }
}

/// An error has no body, so it does not decode.
fn decode(body: Body) -> Option<EnsembleConfig> {
    let Body::Whole(body) = body else { return None };
    let Response::Node(node) = Response::decode(OpCode::GetData, &body).ok()? else { return None };
    node.try_into().ok()
}

fn is_loopback(host: &Host) -> bool {
    host.literal().is_some_and(|address| address.ip().is_loopback())
        || host.name().eq_ignore_ascii_case("localhost")
}
