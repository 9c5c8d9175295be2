//! Who leads and who follows, as servers fail and the network between them breaks.
//!
//! There is no voting. As soon as a majority of the voters is without a leader and can talk, one
//! of them leads, with the whole log.

use std::mem;
use std::time::Duration;

use super::Ensemble;
use crate::model::config::Version;
use crate::model::peers::{Learner, Role};
use crate::model::replica::ServerState;
use crate::model::sessions::SessionTracker;

impl Ensemble {
    /// Draws the consequences of a change to a server, to the network or of a timeout.
    pub(super) fn update_roles(&mut self) {
        // What was held up arrives before anyone notices that a connection has ended.
        self.adjust_trees();
        self.run_until_idle();

        self.drop_stalled_learners();
        self.step_down_without_followers();
        for server in 0..self.servers.len() {
            if self.notices_that_it_is_abandoned(server) {
                self.set_role(server, Role::Looking);
            }
        }
        self.elect();
        // Voters come first, so an observer finds the followers that have just joined.
        (0..self.servers.len()).for_each(|server| self.join(server));

        self.adjust_trees();
        self.run_until_idle();
    }

    /// When a server next gives up on another.
    pub(super) fn next_role_change(&self) -> Option<Duration> {
        let timeouts = self.servers.iter().filter_map(|server| match &server.role {
            Role::Learner(learner) => Some(self.sync_deadline(learner.stalled_since()?)),
            Role::Abandoned { until, .. } => server.is_up().then_some(*until),
            Role::Looking | Role::Leader(_) => None,
        });
        timeouts.min()
    }

    /// Whether the leader can commit a transaction right now.
    pub(super) fn has_quorum(&self) -> bool {
        self.leader().is_some_and(|leader| {
            let follows = |voter| self.master_of(voter) == Some(leader);
            self.servers[leader].is_up()
                && self.is_majority(|voter| {
                    voter == leader || follows(voter) && self.can_talk(leader, voter)
                })
        })
    }

    /// Whether a message from one server is taken in by another right now.
    pub(super) fn passes(&self, from: usize, to: usize) -> bool {
        self.servers[to].is_up() && !self.blocked.contains(&(from, to))
    }

    pub(super) fn master_of(&self, server: usize) -> Option<usize> {
        self.servers[server].role.learner().map(|learner| learner.master)
    }

    pub(super) fn voters(&self) -> usize {
        self.servers.len() - self.config.observers
    }

    /// When a server gives up on another that has been silent since `since`.
    pub(super) fn sync_deadline(&self, since: Duration) -> Duration {
        since.saturating_add(self.config.tick.saturating_mul(self.config.sync_limit))
    }

    /// Takes a server out of its role. Its learners lose their master, and its clients their links
    /// if it knows.
    pub(super) fn set_role(&mut self, server: usize, role: Role) {
        if let Role::Leader(_) = mem::replace(&mut self.servers[server].role, role) {
            self.proposals.clear();
        }
        self.abandon_learners_of(server);
        if let Role::Looking = self.servers[server].role {
            self.links.on_server(server).into_iter().for_each(|link| self.close(link));
            self.servers[server].received = self.log.last_zxid();
            self.catch_up(server);
        }
    }

    /// Ends the leader's term. It goes on as if it led until `until`.
    pub(super) fn depose(&mut self, leader: usize, until: Duration) {
        let tracker = self.servers[leader].role.tracker_mut().cloned();
        self.set_role(leader, Role::Abandoned { until, tracker });
    }

    fn drop_stalled_learners(&mut self) {
        for server in 0..self.servers.len() {
            let Some(master) = self.master_of(server) else { continue };
            let stalls = |from: usize, to| !(self.servers[from].is_up() && self.passes(from, to));
            let (now, up, down) = (self.now, stalls(server, master), stalls(master, server));
            let Some(learner) = self.servers[server].role.learner_mut() else { continue };
            for (since, is_stalled) in [
                (&mut learner.to_master.stalled_since, up),
                (&mut learner.from_master.stalled_since, down),
            ] {
                *since = is_stalled.then(|| since.unwrap_or(now));
            }
            if learner.stalled_since().is_some_and(|since| self.sync_deadline(since) <= now) {
                self.abandon(server);
            }
        }
    }

    fn abandon_learners_of(&mut self, master: usize) {
        for server in 0..self.servers.len() {
            if self.master_of(server) == Some(master) {
                self.abandon(server);
            }
        }
    }

    /// The master closes a learner's connection. If that news is blocked, the learner finds out
    /// only by its own timeout.
    fn abandon(&mut self, server: usize) {
        let Some(learner) = self.servers[server].role.learner() else { return };
        let until = match self.blocked.contains(&(learner.master, server)) {
            true => self.sync_deadline(learner.from_master.stalled_since.unwrap_or(self.now)),
            false => self.now,
        };
        self.set_role(server, Role::Abandoned { until, tracker: None });
    }

    fn step_down_without_followers(&mut self) {
        if let Some(leader) = self.leader()
            && !self.is_majority(|voter| voter == leader || self.master_of(voter) == Some(leader))
        {
            // A leader counts its followers once a tick.
            self.depose(leader, self.now + self.config.tick);
        }
    }

    fn notices_that_it_is_abandoned(&self, server: usize) -> bool {
        let Role::Abandoned { until, .. } = self.servers[server].role else { return false };
        // Once the network is whole, the others reset the connections that it still believes in.
        let is_reachable = self.blocked.iter().all(|&(from, to)| from != server && to != server)
            && self.is_majority(|voter| self.servers[voter].is_up());
        self.servers[server].is_up() && (until <= self.now || is_reachable)
    }

    fn elect(&mut self) {
        let supports = |candidate, voter| self.is_looking(voter) && self.can_talk(candidate, voter);
        let wins = |&candidate: &usize| {
            self.is_looking(candidate) && self.is_majority(|voter| supports(candidate, voter))
        };
        if self.leader().is_none()
            && let Some(winner) = (0..self.voters()).find(wins)
        {
            self.catch_up(winner);
            self.restart_session_clocks(winner);
        }
    }

    /// Makes `leader` lead, and gives each session its whole timeout again. On Keeper every server
    /// runs the clocks from the commits that it applies, so they go on where they were.
    pub(super) fn restart_session_clocks(&mut self, leader: usize) {
        let mut tracker = SessionTracker::new(self.config.tick);
        for (id, session) in &self.sessions.live {
            let since = match self.config.version {
                Version::Keeper => session.last_commit,
                _ => self.now,
            };
            let left = (since + session.first_timeout).saturating_sub(self.now);
            tracker.track(*id, left, self.now);
        }
        self.servers[leader].role = Role::Leader(tracker);
    }

    fn join(&mut self, server: usize) {
        let Some(leader) = self.leader().filter(|_| self.is_looking(server)) else { return };
        let uses_follower =
            self.config.observer_masters && server >= self.voters() && self.voters() > 1;
        let master = (0..self.voters()).find(|&voter| {
            let is_master = match uses_follower {
                true => self.master_of(voter).is_some(),
                false => voter == leader,
            };
            // A master refuses a learner that is ahead of it.
            is_master
                && self.can_talk(server, voter)
                && self.servers[voter].received == self.log.last_zxid()
        });
        if let Some(master) = master {
            self.catch_up(server);
            self.servers[server].role = Role::Learner(Learner::new(master));
        }
    }

    /// Gives a server its own copy of the tree while it can fall behind, and drops the copy after.
    fn adjust_trees(&mut self) {
        for index in 0..self.servers.len() {
            let hears_commits = self.hears_commits_at_once(index);
            let server = &mut self.servers[index];
            server.apply_due(self.now, &self.log, &mut self.links);
            if hears_commits && server.lag.is_zero() && server.state != ServerState::Mute {
                server.own_tree = None;
            } else {
                server.own_tree.get_or_insert_with(|| self.tree.clone());
            }
        }
    }

    fn hears_commits_at_once(&self, server: usize) -> bool {
        match &self.servers[server].role {
            Role::Looking | Role::Leader(_) => true,
            Role::Learner(learner) => {
                learner.from_master.messages.is_empty()
                    && self.passes(learner.master, server)
                    && self.hears_commits_at_once(learner.master)
            }
            Role::Abandoned { .. } => false,
        }
    }

    fn is_looking(&self, server: usize) -> bool {
        self.servers[server].is_up() && matches!(self.servers[server].role, Role::Looking)
    }

    fn can_talk(&self, one: usize, other: usize) -> bool {
        self.passes(one, other) && self.passes(other, one)
    }

    fn is_majority(&self, counts: impl Fn(usize) -> bool) -> bool {
        2 * (0..self.voters()).filter(|voter| counts(*voter)).count() > self.voters()
    }
}
