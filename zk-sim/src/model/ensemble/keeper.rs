//! How ClickHouse Keeper takes handshakes and requests.
//!
//! A session belongs to one connection, and no other can resume it. All but reads go through the
//! log, pings, syncs and credentials included, and each commit restarts its session's clock. A
//! follower tells the leader nothing else, so its reads do not keep a session alive.
//!
//! Whatever Keeper cannot decode, it hangs up on without a reply.

use super::Ensemble;
use crate::model::acl::Identities;
use crate::model::config::Version;
use crate::model::links::LinkId;
use crate::model::peers::{Answer, LeaderRequest, Origin, Role};
use crate::model::replica::ServerState;
use crate::model::request::{Connect, Write};
use crate::model::wire::{Code, Reader, Result, Writer, opcode};

/// The protocol version with which a server that has no leader sends a client away.
const NOT_READY: i32 = 42;

impl Ensemble {
    pub(super) fn is_keeper(&self) -> bool {
        self.config.version == Version::Keeper
    }

    /// Opens a new session, whichever the client asks for and however much it has seen.
    pub(super) fn handshake_on_keeper(
        &mut self,
        server: usize,
        link: LinkId,
        frame: &[u8],
    ) -> Result<()> {
        let request = Connect::decode(Reader(frame))?;
        let isolated = self.sessions.live.get(&request.session).is_some_and(|live| live.isolated);
        if isolated || !matches!(frame.len(), 44 | 45) {
            self.close(link);
            return Ok(());
        }
        let timeout = self.granted_timeout(&request);
        if let Role::Looking = self.servers[server].role {
            let (mut refusal, millis) = (Writer::new(), timeout.as_millis() as i32);
            refusal.int(NOT_READY).int(millis).long(-1).buffer(Some(&[0; 16]));
            self.links.send(link, refusal);
            self.close(link);
        } else if let Some(open) = self.links.open.get_mut(&link) {
            open.timeout = timeout;
            let origin = Origin { server, link, session: 0, xid: 0 };
            self.ask_leader(origin, LeaderRequest::OpenSession { timeout });
        }
        Ok(())
    }

    /// Handles one request. The caller closes the link if this fails.
    pub(super) fn request_on_keeper(
        &mut self,
        server: usize,
        link: LinkId,
        session: i64,
        mut body: Reader<'_>,
    ) -> Result<()> {
        let (xid, opcode) = (body.int()?, body.int()?);
        let origin = Origin { server, link, session, xid };
        let ahead = &mut Reader(body.0);
        match opcode {
            _ if !Version::Keeper.knows(opcode) => return Err(Code::Unimplemented),
            opcode::CLOSE_SESSION => self.forward_close(origin),
            opcode::MULTI if Write::decode_multi(ahead, Version::Keeper)?.is_empty() => {
                self.crash()
            }
            opcode::MULTI | opcode::PING | opcode::SYNC => self.forward_write(origin, opcode, body),
            opcode::CREATE
            | opcode::CREATE2
            | opcode::DELETE
            | opcode::SET_DATA
            | opcode::SET_ACL => {
                Write::decode(opcode, ahead)?;
                self.forward_write(origin, opcode, body);
            }
            opcode::AUTH => {
                // The requests behind it have the identity. The verdict comes with the commit.
                if let Some(open) = self.links.open.get_mut(&link)
                    && authenticate(&mut open.identities, ahead) == Err(Code::Marshalling)
                {
                    return Err(Code::Marshalling);
                }
                self.forward_write(origin, opcode, body);
            }
            _ => {
                let (timeout, now) = (self.links.open[&link].timeout, self.now);
                if let Some(tracker) = self.servers[server].role.tracker_mut() {
                    tracker.touch(session, timeout, now);
                }
                self.read_in_turn(origin, opcode, body);
            }
        }
        Ok(())
    }

    /// The leader's side of a request that goes through the log.
    pub(super) fn commit_on_keeper(
        &mut self,
        origin: Origin,
        opcode: i32,
        mut body: Reader<'_>,
        identities: &Identities,
    ) -> Answer {
        let Some(live) = self.sessions.live.get_mut(&origin.session) else { return Answer::Close };
        let (timeout, now) = (live.first_timeout, self.now);
        live.last_commit = now;
        if let Some(tracker) = self.leader_tracker() {
            tracker.touch(origin.session, timeout, now);
        }
        let error = match opcode {
            opcode::PING | opcode::SYNC => None,
            // A refusal leaves the link open.
            opcode::AUTH => authenticate(&mut Identities::default(), &mut body).err(),
            _ => return self.write(origin, opcode, body, identities),
        };
        self.commit(origin.session, Some(origin.xid), Vec::new());
        let mut reply = Writer::reply(origin.xid, self.log.last_zxid(), error);
        if opcode == opcode::SYNC {
            reply.string(&body.string().unwrap_or_default());
        }
        Answer::Reply(reply)
    }

    /// Before September 2026, a multi without operations ends every server that applies it.
    fn crash(&mut self) {
        (0..self.servers.len()).for_each(|server| self.set_state(server, ServerState::Down));
    }
}

fn authenticate(identities: &mut Identities, body: &mut Reader<'_>) -> Result<()> {
    let (_type, scheme, credentials) = (body.int()?, body.nullable_string()?, body.buffer()?);
    identities.authenticate_on_keeper(&scheme.unwrap_or_default(), credentials.unwrap_or_default())
}
