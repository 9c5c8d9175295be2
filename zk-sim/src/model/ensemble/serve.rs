//! From a link's bytes to frames, the handshake, and the dispatch of requests.

use std::mem;
use std::time::Duration;

use super::Ensemble;
use crate::model::config::Version;
use crate::model::links::{LinkId, Output, Queued};
use crate::model::peers::{Answer, LeaderRequest, Origin, Proposal, Role};
use crate::model::read::ReadContext;
use crate::model::request::Connect;
use crate::model::sessions;
use crate::model::wire::{Code, Reader, Result, Writer, opcode};

const PING_XID: i32 = -2;

impl Ensemble {
    /// Acts on every whole frame that a link has delivered.
    pub(super) fn serve(&mut self, link: LinkId) {
        let Some(open) = self.links.open.get_mut(&link) else { return };
        let server = open.server;
        if !self.servers[server].is_up() {
            return;
        }
        let mut unread = mem::take(&mut open.unread);
        let mut rest = &unread[..];
        while let Some((prefix, after)) = rest.split_first_chunk() {
            let Some(open) = self.links.open.get(&link) else { return };
            let session = open.session;
            if session.is_none() && !open.queued.is_empty() {
                break;
            }
            let length = u32::from_be_bytes(*prefix) as usize;
            if length == 0 || length > self.config.max_request_bytes {
                if let (None, Some(answer)) = (session, self.four_letter_word(server, prefix)) {
                    self.links.outputs.push_back(Output::Send(link, answer.into_bytes()));
                }
                return self.close(link);
            }
            let Some((frame, after)) = after.split_at_checked(length) else { break };
            rest = after;
            let handled = match session {
                None if self.is_keeper() => self.handshake_on_keeper(server, link, frame),
                Some(session) if self.is_keeper() => {
                    self.request_on_keeper(server, link, session, Reader(frame))
                }
                None => self.handshake(server, link, Reader(frame)),
                Some(session) => self.request(server, link, session, Reader(frame)),
            };
            if handled.is_err() {
                return self.close(link);
            }
            self.deliver_messages();
        }
        unread.drain(..unread.len() - rest.len());
        match self.links.open.get_mut(&link) {
            Some(open) if !open.ended => open.unread = unread,
            _ => self.close(link),
        }
    }

    /// Acts on the leader's answer, and then on the reads that were waiting behind it.
    pub(super) fn answer(&mut self, origin: Origin, answer: Answer) {
        let Origin { server, link, .. } = origin;
        if !matches!(answer, Answer::SessionResumed(_) | Answer::SessionExpired) {
            self.catch_up(server);
        }
        let Some(open) = self.links.open.get_mut(&link) else { return };
        open.queued.pop_front();
        match answer {
            Answer::SessionOpened(session) => self.finish_handshake(link, Some(session)),
            Answer::SessionResumed(session) => {
                self.finish_handshake(link, Some(session));
                // A server keeps order by session, so reads also wait for an earlier link's writes.
                if self.knows_of_proposal(server, session) {
                    self.ask_leader(origin, LeaderRequest::Sync);
                }
            }
            Answer::SessionExpired => self.finish_handshake(link, None),
            Answer::Reply(reply) => self.links.send(link, reply),
            Answer::NoReply => {}
            Answer::ReplyAndClose(reply) => {
                self.links.send(link, reply);
                self.close(link);
            }
            Answer::Close => self.close(link),
        }
        while let Some(open) = self.links.open.get_mut(&link)
            && let Some(Queued::Read { .. }) = open.queued.front()
            && let Some(Queued::Read { xid, opcode, body }) = open.queued.pop_front()
        {
            self.read(Origin { xid, ..origin }, opcode, Reader(&body));
        }
    }

    fn handshake(&mut self, server: usize, link: LinkId, body: Reader<'_>) -> Result<()> {
        let request = Connect::decode(body)?;
        let Connect { session, .. } = request;
        let isolated = self.sessions.live.get(&session).is_some_and(|live| live.isolated);
        let is_behind = request.last_zxid_seen > self.servers[server].applied;
        if isolated || is_behind || matches!(self.servers[server].role, Role::Looking) {
            self.close(link);
            return Ok(());
        }
        let timeout = self.granted_timeout(&request);
        if let Some(open) = self.links.open.get_mut(&link) {
            (open.timeout, open.has_read_only_flag) = (timeout, request.has_read_only_flag);
        }

        let origin = Origin { server, link, session, xid: 0 };
        if session == 0 {
            self.ask_leader(origin, LeaderRequest::OpenSession { timeout });
            return Ok(());
        }
        // ZooKeeper closes the older link before it looks at the password.
        self.servers[server].close_session_link(session, &mut self.links);
        if request.password.is_some_and(|password| password == sessions::password(session)) {
            self.ask_leader(origin, LeaderRequest::ResumeSession { timeout });
        } else {
            self.finish_handshake(link, None);
        }
        Ok(())
    }

    pub(super) fn granted_timeout(&self, request: &Connect<'_>) -> Duration {
        Duration::from_millis(request.timeout_millis.try_into().unwrap_or(0))
            .max(2 * self.config.tick)
            .min(self.config.max_session_timeout)
    }

    /// Grants `session`, or tells the client that its session has expired.
    fn finish_handshake(&mut self, link: LinkId, session: Option<i64>) {
        let password = session.filter(|_| !self.is_keeper()).map_or([0; 16], sessions::password);
        let Some(open) = self.links.open.get_mut(&link) else { return };
        let mut response = Writer::new();
        let millis = open.timeout.as_millis().try_into().unwrap_or(i32::MAX);
        let (millis, id) = session.map_or((0, 0), |id| (millis, id));
        response.int(0).int(millis).long(id).buffer(Some(&password));
        if open.has_read_only_flag {
            response.bool(false);
        }
        open.session = session;
        let server = open.server;
        self.links.send(link, response);
        match session {
            Some(session) => {
                // An earlier resume may have been granted while this one waited for the leader.
                self.servers[server].close_session_link(session, &mut self.links);
                self.servers[server].link_of_session.insert(session, link);
                self.links.unblocked.push_back(link);
            }
            None => self.close(link),
        }
    }

    /// Handles one request. The caller closes the link if this fails.
    fn request(
        &mut self,
        server: usize,
        link: LinkId,
        session: i64,
        mut body: Reader<'_>,
    ) -> Result<()> {
        let (xid, opcode) = (body.int()?, body.int()?);
        let origin = Origin { server, link, session, xid };
        match opcode {
            opcode::AUTH => return self.authenticate(origin, body),
            opcode::SASL => {
                let mut reply = Writer::reply(xid, 0, None);
                reply.buffer(None);
                self.links.send(link, reply);
                return Ok(());
            }
            _ => {}
        }
        let open = &self.links.open[&link];
        if !self.touch(server, session, open.timeout) {
            // The leader has expired the session, and drops its requests until that is committed.
            return Ok(());
        }
        match opcode {
            // This answer overtakes the requests that wait for the leader, and they get none.
            _ if !self.config.version.knows(opcode) => {
                self.links.send(link, Writer::reply(xid, -1, Some(Code::Unimplemented)));
                return Err(Code::Unimplemented);
            }
            opcode::CHECK
            | opcode::CREATE
            | opcode::CREATE2
            | opcode::CREATE_CONTAINER
            | opcode::CREATE_TTL
            | opcode::DELETE
            | opcode::SET_DATA
            | opcode::SET_ACL
            | opcode::MULTI
            | opcode::RECONFIG => self.forward_write(origin, opcode, body),
            opcode::CLOSE_SESSION => self.forward_close(origin),
            opcode::SYNC => {
                // A server that believes that it leads asks nobody.
                match self.servers[server].role.tracker_mut() {
                    Some(_) => self.catch_up(server),
                    None => self.ask_leader(origin, LeaderRequest::Sync),
                }
                self.read_in_turn(origin, opcode, body);
            }
            opcode::PING => self.read_in_turn(Origin { xid: PING_XID, ..origin }, opcode, body),
            _ => self.read_in_turn(origin, opcode, body),
        }
        Ok(())
    }

    fn knows_of_proposal(&self, server: usize, session: i64) -> bool {
        self.proposals.iter().any(|proposal| {
            matches!(proposal, Proposal::Request(origin, _) if origin.session == session
                && (origin.server == server || self.leader() == Some(server)))
        })
    }

    pub(super) fn forward_close(&mut self, origin: Origin) {
        // Detach the link first. Ending the session would close it before the reply.
        self.servers[origin.server].link_of_session.remove(&origin.session);
        self.ask_leader(origin, LeaderRequest::CloseSession);
    }

    pub(super) fn forward_write(&mut self, origin: Origin, opcode: i32, body: Reader<'_>) {
        let identities = self.links.open[&origin.link].identities.clone();
        self.ask_leader(origin, LeaderRequest::Write { opcode, body: body.0.into(), identities });
    }

    pub(super) fn ask_leader(&mut self, origin: Origin, request: LeaderRequest) {
        if let Some(open) = self.links.open.get_mut(&origin.link) {
            open.queued.push_back(Queued::ForLeader);
            self.forward(origin.server, origin, request);
        }
    }

    pub(super) fn read_in_turn(&mut self, origin: Origin, opcode: i32, body: Reader<'_>) {
        match self.links.open.get_mut(&origin.link).filter(|open| !open.queued.is_empty()) {
            Some(open) => {
                open.queued.push_back(Queued::Read {
                    xid: origin.xid,
                    opcode,
                    body: body.0.into(),
                });
            }
            None => self.read(origin, opcode, body),
        }
    }

    fn authenticate(&mut self, origin: Origin, mut body: Reader<'_>) -> Result<()> {
        let (_type, scheme, credentials) = (body.int()?, body.nullable_string()?, body.buffer()?);
        let Some(open) = self.links.open.get_mut(&origin.link) else { return Ok(()) };
        let result = open
            .identities
            .authenticate(&scheme.unwrap_or_default(), credentials.unwrap_or_default());
        self.links.send(origin.link, Writer::reply(origin.xid, 0, result.err()));
        result
    }

    fn read(&mut self, origin: Origin, opcode: i32, mut body: Reader<'_>) {
        let Origin { server, link, session, xid } = origin;
        let Some(open) = self.links.open.get(&link) else { return };
        let server = &mut self.servers[server];
        let mut context = ReadContext {
            version: self.config.version,
            tree: server.own_tree.as_ref().unwrap_or(&self.tree),
            watches: &mut server.watches,
            link,
            session,
            identities: &open.identities,
            replayed: Vec::new(),
        };
        let mut reply = Writer::reply(xid, server.applied, None);
        let answered = context.answer(opcode, &mut body, &mut reply);
        let mut frames = context.replayed;
        if let Err(code) = answered {
            reply = Writer::reply(xid, server.applied, Some(code));
        }
        match (self.config.version, answered) {
            (Version::Keeper, Err(Code::Marshalling)) => return self.close(link),
            (Version::Keeper, _) => frames.insert(0, reply),
            _ => frames.push(reply),
        }
        frames.into_iter().for_each(|frame| self.links.send(link, frame));
    }
}
