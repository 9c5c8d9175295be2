//! What a test can see of an ensemble and do to it.

use std::time::Duration;

use super::Ensemble;
use crate::model::links::LinkId;
use crate::model::log::{Change, Transaction};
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
        self.sessions.live.keys().copied()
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
        self.end_session(session, None)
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
        }
        exists
    }

    /// Makes a server apply each transaction this long after its commit; [`Duration::MAX`] freezes
    /// it. A write, a sync or a new session on that server still brings it up to date.
    ///
    /// A server that starts to lag takes a copy of the tree.
    pub fn set_lag(&mut self, server: usize, lag: Duration) {
        self.servers[server].lag = lag;
        self.adjust_tree(server);
    }

    /// Stops, suspends or starts a server. While none is up no session expires, and afterwards
    /// each has its whole timeout again, as after an election.
    pub fn set_state(&mut self, server: usize, state: ServerState) {
        if !self.is_serving() {
            self.sessions.touch_all(self.now);
        }
        self.servers[server].state = state;
        let links = self.links.on_server(server);
        if state == ServerState::Down {
            links.iter().for_each(|link| self.close(*link));
        }
        self.adjust_tree(server);
        links.iter().for_each(|link| self.serve(*link));
    }

    /// Gives a server its own copy of the tree while it lags or is mute, and drops the copy after.
    fn adjust_tree(&mut self, server: usize) {
        let server = &mut self.servers[server];
        server.apply_due(self.now, &self.log, &mut self.links);
        if server.lag.is_zero() && server.state != ServerState::Mute {
            server.own_tree = None;
        } else {
            server.own_tree.get_or_insert_with(|| self.tree.clone());
        }
    }
}
