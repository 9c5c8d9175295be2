//! What a test can see of an ensemble and do to it.

use std::time::Duration;

use super::Ensemble;
use crate::model::links::LinkId;
use crate::model::log::{Change, Transaction};
use crate::model::peers::Role;
use crate::model::replica::ServerState;
use crate::model::tree::Tree;
use crate::model::watches::Watch;

/// Inspection.
impl Ensemble {
    /// The tree after the newest transaction.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// Every transaction, oldest first, so that zxid `n` is at index `n - 1`. Empty unless
    /// [`ServerConfig::keep_history`](crate::ServerConfig::keep_history) is set.
    pub fn history(&self) -> &[Transaction] {
        if self.config.keep_history { self.log.kept() } else { &[] }
    }

    /// How many servers there are. They are numbered from 0.
    pub fn servers(&self) -> usize {
        self.servers.len()
    }

    /// The server that leads. A deposed one does not count, though it may still answer clients.
    pub fn leader(&self) -> Option<usize> {
        self.servers.iter().position(|server| matches!(server.role, Role::Leader(_)))
    }

    /// Whether a server that no longer leads believes that it does. It answers a sync from its own
    /// tree, which may be stale.
    pub fn has_deposed_leader(&self) -> bool {
        let is_deposed = |role: &Role| matches!(role, Role::Abandoned { tracker: Some(_), .. });
        self.servers.iter().any(|server| is_deposed(&server.role))
    }

    /// The zxid of the newest transaction.
    pub fn last_zxid(&self) -> i64 {
        self.log.last_zxid()
    }

    /// The zxid of the newest transaction that a server has applied.
    pub fn applied_zxid(&self, server: usize) -> i64 {
        self.servers[server].applied
    }

    /// The ids of the live sessions, oldest first.
    pub fn sessions(&self) -> impl ExactSizeIterator<Item = i64> {
        let mut ids: Vec<_> = self.sessions.live.keys().copied().collect();
        // The first byte names a server, and the rest counts up.
        ids.sort_unstable_by_key(|id| id << 8);
        ids.into_iter()
    }

    /// Whether a session has ended, or a leader has told its client so. A leader without a quorum
    /// may say that of a session which its successor then keeps for one more timeout.
    pub fn is_called_expired(&self, session: i64) -> bool {
        self.sessions.live.get(&session).is_none_or(|live| live.was_called_expired)
    }

    /// The session of an open link that is past its handshake.
    pub fn session_of(&self, link: LinkId) -> Option<i64> {
        self.links.open.get(&link)?.session
    }

    /// The server that a live session last connected to, and the only one that takes its writes.
    pub fn owner_of(&self, session: i64) -> Option<usize> {
        self.sessions.live.get(&session).map(|live| live.owner)
    }

    /// The watches that are armed on any server, sorted.
    pub fn watches(&self) -> Vec<Watch> {
        let armed = self.servers.iter().flat_map(|server| server.watches.iter());
        let mut watches: Vec<_> = armed
            .filter_map(|(link, path, kind)| {
                Some(Watch { session: self.session_of(link)?, path: path.into(), kind })
            })
            .collect();
        watches.sort();
        watches.dedup();
        watches
    }
}

/// Faults. A method that is given a session or a path returns whether that exists.
impl Ensemble {
    /// Expires a session now: its ephemerals go, and its link closes without a message.
    #[must_use = "if this is false, nothing happened"]
    pub fn expire_session(&mut self, session: i64) -> bool {
        let was_live = self.end_session(session, None);
        self.run_until_idle();
        was_live
    }

    /// Closes the links of a session, which its client can then resume.
    #[must_use = "if this is false, nothing happened"]
    pub fn cut_link(&mut self, session: i64) -> bool {
        for server in &mut self.servers {
            server.close_session_link(session, &mut self.links);
        }
        self.sessions.live.contains_key(&session)
    }

    /// Cuts a session off, or lets it back in. While it is cut off, servers hang up on each attempt
    /// to resume it; that ends when it expires.
    #[must_use = "if this is false, nothing happened"]
    pub fn set_isolated(&mut self, session: i64, isolated: bool) -> bool {
        let Some(live) = self.sessions.live.get_mut(&session) else { return false };
        live.isolated = isolated;
        !isolated || self.cut_link(session)
    }

    /// Processes the session's next write as usual, but closes the link in place of the reply.
    #[must_use = "if this is false, nothing happened"]
    pub fn lose_next_reply(&mut self, session: i64) -> bool {
        self.sessions.live.get_mut(&session).map(|live| live.loses_next_reply = true).is_some()
    }

    /// Sets the number of a node's next sequential child. This takes a zxid.
    #[must_use = "if this is false, nothing happened"]
    pub fn set_sequence_counter(&mut self, path: &str, counter: i32) -> bool {
        let exists = !path.is_empty() && self.tree.get(path).is_some();
        if exists {
            self.commit(0, None, vec![Change::CounterSet { path: path.into(), counter }]);
            self.run_until_idle();
        }
        exists
    }

    /// Makes a server apply each transaction this long after its commit; [`Duration::MAX`] freezes
    /// it. A write, a sync or a new session on that server still brings it up to date.
    ///
    /// A server that starts to lag takes a copy of the tree.
    pub fn set_lag(&mut self, server: usize, lag: Duration) {
        self.servers[server].lag = lag;
        self.update_roles();
    }

    /// Stops, suspends or starts a server. Writes and expiries need a majority of the voters.
    ///
    /// When the leader goes down, or stays mute for the sync limit, the others close their links
    /// and elect a new one, which gives each session its whole timeout again. So does a leader
    /// that comes back while no other server is up.
    pub fn set_state(&mut self, server: usize, state: ServerState) {
        if let Some(leader) = self.leader()
            && !self.servers.iter().any(|server| server.is_up())
        {
            self.restart_session_clocks(leader);
        }
        self.servers[server].state = state;
        if state == ServerState::Down {
            self.set_role(server, Role::Looking);
        }
        self.links.unblocked.extend(self.links.on_server(server));
        self.update_roles();
    }

    /// Holds up all that one server sends to another, or lets it pass again. Clients still reach
    /// both.
    ///
    /// The two give up on each other after [`sync_limit`](crate::ServerConfig::sync_limit) ticks.
    /// Until then a server that is cut off answers reads and pings, while its writes hang. Its
    /// clients' activity does not reach the leader, which may therefore expire their sessions.
    pub fn set_blocked(&mut self, from: usize, to: usize, blocked: bool) {
        self.set_all_blocked([(from, to)], blocked);
    }

    /// Like [`set_blocked`](Self::set_blocked), in both directions between a server and all others.
    pub fn set_partitioned(&mut self, server: usize, partitioned: bool) {
        let others = (0..self.servers.len()).filter(|other| *other != server);
        let pairs = others.flat_map(|other| [(server, other), (other, server)]);
        self.set_all_blocked(pairs, partitioned);
    }

    /// Makes the followers leave the leader at once, as when their connections are reset. If the
    /// leader is [partitioned](Self::set_partitioned) it does not notice, and answers reads, syncs
    /// and resumes for the sync limit while another leads.
    pub fn depose_leader(&mut self) {
        let Some(leader) = self.leader() else { return };
        for server in 0..self.servers.len() {
            if self.master_of(server) == Some(leader) {
                self.set_role(server, Role::Abandoned { until: self.now, tracker: None });
            }
        }
        self.depose(leader, self.sync_deadline(self.now));
        self.update_roles();
    }

    /// Shifts a server's pings against the tick on which sessions expire, and against the pings of
    /// other servers.
    pub(crate) fn set_next_ping(&mut self, server: usize, at: Duration) {
        self.servers[server].next_ping = at;
    }

    fn set_all_blocked(&mut self, pairs: impl IntoIterator<Item = (usize, usize)>, blocked: bool) {
        for (from, to) in pairs {
            assert!(from != to && from.max(to) < self.servers.len(), "no link {from} to {to}");
            match blocked {
                true => self.blocked.insert((from, to)),
                false => self.blocked.remove(&(from, to)),
            };
        }
        self.update_roles();
    }
}
