//! From a link's bytes to frames, the handshake, and the dispatch of requests.

use std::mem;
use std::time::Duration;

use super::Ensemble;
use super::write::Origin;
use crate::model::config::Version;
use crate::model::links::{LinkId, Output};
use crate::model::log::Change;
use crate::model::read::ReadContext;
use crate::model::replica::ServerState;
use crate::model::request::Connect;
use crate::model::sessions;
use crate::model::wire::{Code, Reader, Result, Writer, opcode};

const PING_XID: i32 = -2;

impl Ensemble {
    /// Acts on every whole frame that a link has delivered.
    pub(super) fn serve(&mut self, link: LinkId) {
        let Some(open) = self.links.open.get_mut(&link) else { return };
        let server = open.server;
        if self.servers[server].state != ServerState::Up {
            return;
        }
        let mut unread = mem::take(&mut open.unread);
        let mut rest = &unread[..];
        while let Some((prefix, after)) = rest.split_first_chunk() {
            let Some(session) = self.links.open.get(&link).map(|open| open.session) else { return };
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
                None => self.handshake(server, link, Reader(frame)),
                Some(session) => self.request(server, link, session, Reader(frame)),
            };
            if handled.is_err() {
                return self.close(link);
            }
        }
        unread.drain(..unread.len() - rest.len());
        match self.links.open.get_mut(&link) {
            Some(open) if !open.ended => open.unread = unread,
            _ => self.close(link),
        }
    }

    fn handshake(&mut self, server: usize, link: LinkId, body: Reader<'_>) -> Result<()> {
        let request = Connect::decode(body)?;
        let isolated = self.sessions.live.get(&request.session).is_some_and(|live| live.isolated);
        if isolated || request.last_zxid_seen > self.servers[server].applied {
            self.close(link);
            return Ok(());
        }
        let timeout = Duration::from_millis(request.timeout_millis.try_into().unwrap_or(0))
            .max(2 * self.config.tick)
            .min(self.config.max_session_timeout);
        let session = match request.session {
            0 => Some(self.open_session(server, timeout)),
            _ => self.resume_session(server, timeout, &request),
        };

        let mut response = Writer::new();
        let millis = timeout.as_millis().try_into().unwrap_or(i32::MAX);
        let (millis, id, password) =
            session.map_or((0, 0, [0; 16]), |id| (millis, id, sessions::password(id)));
        response.int(0).int(millis).long(id).buffer(Some(&password));
        if request.has_read_only_flag {
            response.bool(false);
        }
        self.links.send(link, response);

        match (session, self.links.open.get_mut(&link)) {
            (Some(session), Some(open)) => {
                open.session = Some(session);
                self.servers[server].link_of_session.insert(session, link);
                self.sessions.touch(session, self.now);
            }
            _ => self.close(link),
        }
        Ok(())
    }

    fn open_session(&mut self, server: usize, timeout: Duration) -> i64 {
        let session = self.sessions.open(server, timeout);
        self.commit(session, None, vec![Change::SessionOpened]);
        self.catch_up(server);
        session
    }

    fn resume_session(
        &mut self,
        server: usize,
        timeout: Duration,
        request: &Connect<'_>,
    ) -> Option<i64> {
        // ZooKeeper closes the older link before it looks at the password.
        self.servers[server].close_session_link(request.session, &mut self.links);
        if request.password? != sessions::password(request.session) {
            return None;
        }
        let session = self.sessions.live.get_mut(&request.session)?;
        (session.owner, session.timeout) = (server, timeout);
        Some(request.session)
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
            _ => self.sessions.touch(session, self.now),
        }
        match opcode {
            opcode::CHECK if self.config.version == Version::V3_8 => {
                self.write(origin, opcode, body);
            }
            opcode::CREATE
            | opcode::CREATE2
            | opcode::CREATE_CONTAINER
            | opcode::CREATE_TTL
            | opcode::DELETE
            | opcode::SET_DATA
            | opcode::SET_ACL
            | opcode::MULTI
            | opcode::RECONFIG => self.write(origin, opcode, body),
            opcode::CLOSE_SESSION => self.close_session(origin),
            opcode::SYNC => {
                self.catch_up(server);
                self.read(origin, opcode, body);
            }
            opcode::PING => self.read(Origin { xid: PING_XID, ..origin }, opcode, body),
            _ => self.read(origin, opcode, body),
        }
        Ok(())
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
        for notification in context.replayed {
            self.links.send(link, notification);
        }
        match answered {
            Ok(()) => self.links.send(link, reply),
            Err(Code::Unimplemented) => {
                self.links.send(link, Writer::reply(xid, -1, Some(Code::Unimplemented)));
                self.close(link);
            }
            Err(code) => self.links.send(link, Writer::reply(xid, server.applied, Some(code))),
        }
    }
}
