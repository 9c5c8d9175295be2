mod control;
mod four_letter_words;
mod keeper;
mod messages;
mod roles;
mod serve;
mod write;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::config::ServerConfig;
use super::deadlines::Deadlines;
use super::links::{LinkId, Links, Output};
use super::log::{Change, Log, Transaction};
use super::path;
use super::peers::{Proposal, Role};
use super::replica::{Replica, ServerState};
use super::sessions::{SessionTracker, Sessions};
use super::tree::{Stat, Tree};

/// ZooKeeper servers that share one log. The same calls always give the same outputs.
///
/// Time is a [`Duration`] since the ensemble's creation, and passes only in
/// [`advance`](Self::advance). Servers are numbered from 0; a method panics if given a number that
/// the [`ServerConfig`] does not provide for. Calls about a link that has closed are ignored.
///
/// ```
/// use zk_sim::model::{ServerConfig, Ensemble, Output};
///
/// let mut ensemble = Ensemble::new(ServerConfig::default());
/// let link = ensemble.connect(0).expect("the server is up");
/// ensemble.receive(link, b"ruok");
/// assert_eq!(ensemble.poll_output(), Some(Output::Send(link, b"imok".to_vec())));
/// assert_eq!(ensemble.poll_output(), Some(Output::Close(link)));
/// ```
#[derive(Debug)]
pub struct Ensemble {
    config: ServerConfig,
    now: Duration,
    log: Log,
    /// The result of the whole log.
    tree: Tree,
    sessions: Sessions,
    /// When each empty container and TTL node is due to be removed.
    sweeps: Deadlines<Arc<str>>,
    servers: Vec<Replica>,
    /// The pairs of servers between which nothing passes from the first to the second.
    blocked: BTreeSet<(usize, usize)>,
    proposals: VecDeque<Proposal>,
    links: Links,
}

impl Ensemble {
    /// An ensemble with an empty tree, whose servers are all up. Server 0 leads.
    ///
    /// # Panics
    ///
    /// If no server has a vote.
    pub fn new(config: ServerConfig) -> Self {
        assert!(config.observers < config.servers, "an ensemble needs a server that votes");
        let mut ensemble = Self {
            now: Duration::ZERO,
            log: Log::default(),
            tree: Tree::new(&config),
            sessions: Sessions::new(),
            sweeps: Deadlines::new(config.sweep_interval),
            servers: (0..config.servers).map(|_| Replica::new(config.version)).collect(),
            blocked: BTreeSet::new(),
            proposals: VecDeque::new(),
            links: Links::default(),
            config,
        };
        ensemble.update_roles();
        ensemble.advance(Duration::ZERO);
        ensemble
    }

    /// Opens a link to a server, unless that is down.
    pub fn connect(&mut self, server: usize) -> Option<LinkId> {
        (self.servers[server].state != ServerState::Down).then(|| self.links.add(server))
    }

    /// Takes bytes from a client, split anywhere.
    pub fn receive(&mut self, link: LinkId, bytes: &[u8]) {
        if let Some(open) = self.links.open.get_mut(&link).filter(|open| !open.ended) {
            open.unread.extend_from_slice(bytes);
            self.serve(link);
            self.run_until_idle();
        }
    }

    /// Notes that the client has closed a link. Its session lives on until it expires.
    pub fn disconnect(&mut self, link: LinkId) {
        if let Some(open) = self.links.open.get_mut(&link) {
            open.ended = true;
            self.serve(link);
        }
    }

    /// Moves the clock forward to `now`, and does in order all that falls due on the way.
    pub fn advance(&mut self, now: Duration) {
        while let Some(due) = self.next_deadline().filter(|due| *due <= now) {
            self.now = self.now.max(due);
            for server in &mut self.servers {
                server.apply_due(self.now, &self.log, &mut self.links);
            }
            self.expire_due_sessions();
            self.send_due_pings();
            if self.has_quorum()
                && let Some(path) = self.sweeps.pop_due(due)
            {
                self.commit(0, None, vec![Change::Deleted { path }]);
            }
            if self.next_role_change().is_some_and(|at| at <= self.now) {
                self.update_roles();
            }
            self.run_until_idle();
        }
        self.now = self.now.max(now);
        for server in &mut self.servers {
            // No learner had anything to report, or the loop would have sent this ping.
            server.take_due_ping(self.now, self.config.tick / 2);
        }
    }

    /// The next thing to pass on to a client. Any call that takes `&mut self` can add some.
    pub fn poll_output(&mut self) -> Option<Output> {
        self.links.outputs.pop_front()
    }

    /// When [`advance`](Self::advance) next has something to do.
    pub fn next_deadline(&self) -> Option<Duration> {
        let expiry = self.servers.iter().find_map(|server| match &server.role {
            Role::Leader(tracker) if server.is_up() => tracker.expiries.next(),
            _ => None,
        });
        let sweep = self.sweeps.next().filter(|_| self.has_quorum());
        let timers = [expiry, sweep, self.next_ping(), self.next_role_change()];
        let lags = self.servers.iter().map(|server| server.next_deadline(&self.log));
        timers.into_iter().chain(lags).flatten().min()
    }

    /// A leader decides this alone. Only the commit waits for a quorum.
    fn expire_due_sessions(&mut self) {
        let now = self.now;
        if self.leader().is_some_and(|leader| self.servers[leader].is_up()) {
            while let Some(id) = self.leader_tracker().and_then(|it| it.expiries.pop_due(now)) {
                self.proposals.push_back(Proposal::Expiry(id));
            }
            self.deliver_messages();
        }
    }

    fn leader_tracker(&mut self) -> Option<&mut SessionTracker> {
        let leader = self.leader()?;
        self.servers[leader].role.tracker_mut()
    }

    /// Appends to the log. Returns the node's metadata after each change.
    fn commit(&mut self, session: i64, xid: Option<i32>, changes: Vec<Change>) -> Vec<Stat> {
        let zxid = self.log.last_zxid() + 1;
        let transaction = Transaction { zxid, time: self.now, session, xid, changes };
        let effects = self.tree.apply(&transaction);
        for server in self.servers.iter_mut().filter(|server| server.own_tree.is_none()) {
            server.notify_applied(&transaction, &effects.events, &mut self.links);
        }
        for path in transaction.changes.iter().filter_map(Change::path) {
            self.schedule_sweep(path);
            self.schedule_sweep(path::parent(path).unwrap_or(path));
        }
        self.log.push(transaction);
        for server in 0..self.servers.len() {
            // A server outside the quorum has no clients, so it need not wait until it rejoins.
            if matches!(self.servers[server].role, Role::Leader(_) | Role::Looking) {
                self.receive_commit(server, zxid);
            }
        }
        if !self.config.keep_history {
            let applied = self.servers.iter().map(|server| server.applied).min();
            self.log.forget_up_to(applied.unwrap_or(zxid));
        }
        effects.stats
    }

    fn schedule_sweep(&mut self, path: &str) {
        match self.tree.removable_after(path) {
            Some(after) => self.sweeps.set(path.into(), after.max(self.now)),
            None => self.sweeps.remove(&path.into()),
        }
    }

    /// Ends a session and deletes its ephemerals. Returns whether it was live.
    fn end_session(&mut self, session: i64, xid: Option<i32>) -> bool {
        let was_live = self.sessions.live.remove(&session).is_some();
        if let Some(tracker) = self.leader_tracker() {
            tracker.expiries.remove(&session);
        }
        if was_live {
            let owned = self.tree.ephemerals(session);
            let deletions = owned.map(|path| Change::Deleted { path: path.into() });
            self.commit(session, xid, deletions.chain([Change::SessionClosed]).collect());
        }
        was_live
    }

    fn catch_up(&mut self, server: usize) {
        self.servers[server].catch_up(&self.log, &mut self.links);
    }

    pub(crate) fn close(&mut self, link: LinkId) {
        if let Some(open) = self.links.open.get(&link) {
            self.servers[open.server].close(link, &mut self.links);
        }
    }
}
