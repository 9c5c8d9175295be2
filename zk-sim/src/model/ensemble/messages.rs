//! Carries requests, commits, pings and reports of activity between the servers. A message takes
//! no time unless its direction is blocked or its receiver is mute.

use std::mem;
use std::time::Duration;

use super::Ensemble;
use crate::model::peers::{Answer, FromMaster, LeaderRequest, Origin, Role, ToMaster};

impl Ensemble {
    /// Does all that can be done without time passing.
    pub(super) fn run_until_idle(&mut self) {
        self.deliver_messages();
        while let Some(link) = self.links.unblocked.pop_front() {
            self.serve(link);
        }
    }

    /// Every commit reaches the servers before the next is made, so that a read which waits between
    /// two writes of its session does not see the second.
    pub(super) fn deliver_messages(&mut self) {
        while (0..self.servers.len()).any(|server| self.deliver_one(server)) || self.commit_next() {
        }
    }

    /// Passes a request one hop towards the leader.
    pub(super) fn forward(&mut self, server: usize, origin: Origin, request: LeaderRequest) {
        let role = &mut self.servers[server].role;
        // A leader takes a session back without asking anyone, even after it was deposed.
        if let LeaderRequest::ResumeSession { timeout } = request
            && let Some(tracker) = role.tracker_mut()
        {
            let is_valid = tracker.touch(origin.session, timeout, self.now);
            let answer = self.resume_session(server, origin, is_valid);
            return self.send_answer(server, origin, answer);
        }
        match role {
            Role::Leader(_) => self.propose(origin, request),
            Role::Learner(learner) => {
                learner.to_master.messages.push_back(ToMaster::Request(origin, request));
            }
            // The client waits until the server notices, and closes its link.
            Role::Looking | Role::Abandoned { .. } => {}
        }
    }

    /// Passes an answer one hop towards the server that took the request.
    pub(super) fn send_answer(&mut self, from: usize, origin: Origin, answer: Answer) {
        if from == origin.server {
            return self.answer(origin, answer);
        }
        let next = match self.master_of(origin.server) {
            Some(master) if master == from => origin.server,
            Some(master) if self.master_of(master) == Some(from) => master,
            _ => return,
        };
        self.send_to_learner(next, FromMaster::Answer(origin, answer));
    }

    /// Tells a server, and through it its learners, that the log has grown to `zxid`.
    pub(super) fn receive_commit(&mut self, server: usize, zxid: i64) {
        self.servers[server].received = zxid;
        self.servers[server].apply_due(self.now, &self.log, &mut self.links);
        self.send_to_learners_of(server, || FromMaster::Commit(zxid));
    }

    /// Notes a session's activity. Returns false if the server leads and has expired the session.
    pub(super) fn touch(&mut self, server: usize, session: i64, timeout: Duration) -> bool {
        let role = &mut self.servers[server].role;
        if let Some(learner) = role.learner_mut() {
            learner.touches.insert(session, timeout);
        }
        role.tracker_mut().is_none_or(|tracker| tracker.touch(session, timeout, self.now))
    }

    /// The next ping that can have an effect. The others are left out, so that an idle ensemble
    /// has no deadline.
    pub(super) fn next_ping(&self) -> Option<Duration> {
        let learners = self.servers.iter().filter_map(|server| server.role.learner());
        let masters = learners
            .filter(|it| !it.touches.is_empty() || it.from_master.stalled_since.is_some())
            .map(|learner| &self.servers[learner.master]);
        masters.filter(|master| master.is_up()).map(|master| master.next_ping).min()
    }

    /// Each master pings its learners twice a tick, on a schedule of its own.
    pub(super) fn send_due_pings(&mut self) {
        // The leader goes first. A ping that was left out must not pick up what an observer
        // reports only now.
        for master in self.leader().into_iter().chain(0..self.voters()) {
            if self.servers[master].take_due_ping(self.now, self.config.tick / 2) {
                self.send_to_learners_of(master, || FromMaster::Ping);
                self.deliver_messages();
            }
        }
    }

    /// Delivers one message between a learner and its master. Returns false if none can pass.
    fn deliver_one(&mut self, server: usize) -> bool {
        let Some(master) = self.master_of(server) else { return false };
        let (up, down) = (self.passes(server, master), self.passes(master, server));
        let Some(learner) = self.servers[server].role.learner_mut() else { return false };
        if down && let Some(message) = learner.from_master.messages.pop_front() {
            match message {
                FromMaster::Ping => {
                    let touches = mem::take(&mut learner.touches);
                    learner.to_master.messages.push_back(ToMaster::Touches(touches));
                }
                FromMaster::Commit(zxid) => self.receive_commit(server, zxid),
                FromMaster::Answer(origin, answer) => self.send_answer(server, origin, answer),
            }
        } else if up && let Some(message) = learner.to_master.messages.pop_front() {
            match message {
                ToMaster::Touches(touches) => {
                    for (session, timeout) in touches {
                        self.touch(master, session, timeout);
                    }
                }
                ToMaster::Request(origin, request) => self.forward(master, origin, request),
            }
        } else {
            return false;
        }
        true
    }

    fn send_to_learners_of(&mut self, master: usize, message: impl Fn() -> FromMaster) {
        for server in 0..self.servers.len() {
            if self.master_of(server) == Some(master) {
                self.send_to_learner(server, message());
            }
        }
    }

    fn send_to_learner(&mut self, server: usize, message: FromMaster) {
        if let Some(learner) = self.servers[server].role.learner_mut() {
            learner.from_master.messages.push_back(message);
        }
    }
}
