//! The leader's side of the requests that go through the log.

use std::cmp::Ordering;
use std::mem;
use std::time::Duration;

use super::Ensemble;
use crate::model::acl::Identities;
use crate::model::config::Version;
use crate::model::log::Change;
use crate::model::peers::{Answer, LeaderRequest, Origin, Proposal};
use crate::model::prepare::PendingTransaction;
use crate::model::request::{self, Action, Write};
use crate::model::tree::Stat;
use crate::model::wire::{Code, Reader, Result, Writer, opcode};

impl Ensemble {
    /// Queues a request that has reached the leader. A write's session is checked now, so a write
    /// that has passed may still be committed after its session has moved or timed out.
    pub(super) fn propose(&mut self, origin: Origin, request: LeaderRequest) {
        let mut refusal = None;
        if let LeaderRequest::Write { opcode, body, .. } = &request
            && let Err(code) = self.check_session(origin)
        {
            let multi_length = (*opcode == opcode::MULTI)
                .then(|| Write::decode_multi(&mut Reader(body), self.config.version))
                .and_then(|writes| Some(writes.ok()?.len()));
            // ZooKeeper checks the session for each operation, so an empty multi passes.
            if multi_length != Some(0) {
                refusal = Some(Proposal::Refusal { origin, code, multi_length });
            }
        }
        self.proposals.push_back(refusal.unwrap_or(Proposal::Request(origin, request)));
    }

    /// Commits the oldest proposal. Returns false if there is none, or no quorum for it.
    pub(super) fn commit_next(&mut self) -> bool {
        let (Some(next), Some(leader)) = (self.proposals.front(), self.leader()) else {
            return false;
        };
        // A sync only waits for the proposals before it, so it does not show that a quorum exists.
        let is_sync = matches!(next, Proposal::Request(_, LeaderRequest::Sync));
        if !(self.has_quorum() || is_sync && self.servers[leader].is_up()) {
            return false;
        }
        match self.proposals.pop_front() {
            Some(Proposal::Request(origin, request)) => {
                let answer = self.execute(origin, request);
                self.send_answer(leader, origin, answer);
            }
            Some(Proposal::Refusal { origin, code, multi_length }) => {
                let answer = self.refuse(origin, code, multi_length);
                self.send_answer(leader, origin, answer);
            }
            Some(Proposal::Expiry(session)) => _ = self.end_session(session, None),
            None => {}
        }
        true
    }

    /// The answer to a resume that `server`, which leads or once did, has found valid or not.
    pub(super) fn resume_session(&mut self, server: usize, origin: Origin, valid: bool) -> Answer {
        let leads = self.leader() == Some(server);
        if let Some(live) = self.sessions.live.get_mut(&origin.session) {
            live.was_called_expired |= !valid;
            if valid && leads {
                live.owner = origin.server;
            }
        }
        if valid { Answer::SessionResumed(origin.session) } else { Answer::SessionExpired }
    }

    fn check_session(&mut self, origin: Origin) -> Result<()> {
        let now = self.now;
        if self.is_keeper() {
            Ok(())
        } else if !self.leader_tracker().is_some_and(|it| it.is_live(origin.session, now)) {
            Err(Code::SessionExpired)
        } else if self.owner_of(origin.session) != Some(origin.server) {
            Err(Code::SessionMoved)
        } else {
            Ok(())
        }
    }

    /// A client seldom sees that its session is closing, because the end of the session closes its
    /// link. It does when the leader wakes from a pause and takes the write before the expiry.
    fn refuse(&mut self, origin: Origin, code: Code, multi_length: Option<usize>) -> Answer {
        if !self.sessions.live.contains_key(&origin.session) {
            return Answer::Close;
        }
        self.commit(origin.session, Some(origin.xid), Vec::new());
        let header = |error| Writer::reply(origin.xid, self.log.last_zxid(), error);
        match (code, multi_length) {
            (Code::SessionMoved, None) => Answer::Close,
            // 3.5 does not look for this code in the results of a multi.
            (Code::SessionMoved, _) if self.config.version != Version::V3_5 => Answer::Close,
            (_, Some(length)) => Answer::Reply(rolled_back(header(None), length, 0, code)),
            (_, None) => Answer::Reply(header(Some(code))),
        }
    }

    fn execute(&mut self, origin: Origin, request: LeaderRequest) -> Answer {
        match request {
            LeaderRequest::OpenSession { timeout } => self.open_session(origin.server, timeout),
            LeaderRequest::ResumeSession { .. } => unreachable!("a resume is never proposed"),
            LeaderRequest::Write { opcode, body, identities } if self.is_keeper() => {
                self.commit_on_keeper(origin, opcode, Reader(&body), &identities)
            }
            LeaderRequest::Write { opcode, body, identities } => {
                self.write(origin, opcode, Reader(&body), &identities)
            }
            LeaderRequest::Sync => Answer::NoReply,
            LeaderRequest::CloseSession => {
                self.end_session(origin.session, Some(origin.xid));
                let reply = Writer::reply(origin.xid, self.log.last_zxid(), None);
                if self.is_keeper() { Answer::Close } else { Answer::ReplyAndClose(reply) }
            }
        }
    }

    fn open_session(&mut self, server: usize, timeout: Duration) -> Answer {
        let (session, now) = (self.sessions.open(server, timeout, self.now), self.now);
        if let Some(tracker) = self.leader_tracker() {
            tracker.track(session, timeout, now);
        }
        self.commit(session, None, vec![Change::SessionOpened]);
        Answer::SessionOpened(session)
    }

    pub(super) fn write(
        &mut self,
        Origin { server, link, session, xid }: Origin,
        opcode: i32,
        mut body: Reader<'_>,
        identities: &Identities,
    ) -> Answer {
        let Some(live) = self.sessions.live.get_mut(&session) else {
            return Answer::Close;
        };

        let writes = match opcode {
            opcode::RECONFIG => request::skip_reconfig(&mut body).and(Err(Code::ReconfigDisabled)),
            opcode::MULTI => Write::decode_multi(&mut body, self.config.version),
            _ => Write::decode(opcode, &mut body).map(|write| vec![write]),
        };
        // Whether a malformed write takes a zxid depends on where ZooKeeper happens to decode it.
        let decoded_early = match self.config.version {
            Version::V3_5 | Version::V3_8 => opcode == opcode::RECONFIG,
            Version::V3_9 => opcode != opcode::MULTI,
            Version::Keeper => false,
        };
        if decoded_early && matches!(writes, Err(Code::Marshalling)) {
            let reply = Writer::reply(xid, self.servers[server].applied, Some(Code::Marshalling));
            return Answer::Reply(reply);
        }

        let loses_reply = mem::take(&mut live.loses_next_reply);
        let prepared = PendingTransaction::new(&self.config, &self.tree, session, identities)
            .prepare(writes.as_deref().unwrap_or_default());
        if loses_reply {
            self.close(link);
        }
        let stats = self.commit(session, Some(xid), prepared.clone().unwrap_or_default());

        let header = |error| Writer::reply(xid, self.log.last_zxid(), error);
        let reply = match (writes, prepared) {
            (Err(code), _) => header(Some(code)),
            (Ok(writes), Err((failed, code))) if opcode == opcode::MULTI => {
                rolled_back(header(None), writes.len(), failed, code)
            }
            (_, Err((_, code))) => header(Some(code)),
            // An older ZooKeeper fails to encode its reply to a lone check, and sends none.
            _ if opcode == opcode::CHECK => return Answer::NoReply,
            (Ok(writes), Ok(changes)) => {
                let outcomes = changes.iter().zip(&stats);
                committed(header(None), opcode == opcode::MULTI, &writes, outcomes)
            }
        };
        Answer::Reply(reply)
    }
}

fn committed<'a>(
    mut reply: Writer,
    multi: bool,
    writes: &[Write<'_>],
    mut outcomes: impl Iterator<Item = (&'a Change, &'a Stat)>,
) -> Writer {
    for write in writes {
        if multi {
            reply.multi_result(match write.opcode {
                opcode::CREATE_CONTAINER | opcode::CREATE_TTL => opcode::CREATE2,
                opcode => opcode,
            });
        }
        if matches!(write.action, Action::Check { .. }) {
            continue;
        }
        let (change, stat) = outcomes.next().expect("every write but a check has a change");
        if let Change::Created { path, .. } = change {
            reply.string(path);
        }
        if !matches!(write.opcode, opcode::CREATE | opcode::DELETE) {
            stat.write(&mut reply);
        }
    }
    if multi {
        reply.multi_end();
    }
    reply
}

fn rolled_back(mut reply: Writer, writes: usize, failed: usize, code: Code) -> Writer {
    for index in 0..writes {
        reply.multi_error(match index.cmp(&failed) {
            Ordering::Less => None,
            Ordering::Equal => Some(code),
            Ordering::Greater => Some(Code::RuntimeInconsistency),
        });
    }
    reply.multi_end();
    reply
}
