//! One attempt to connect: lookup, dial, handshake, SASL, credentials and watches.

use std::{borrow::Cow, io, net::SocketAddr, time::Instant};

use bytes::Bytes;

use super::{
    connection::Connection,
    event::{Event, Link},
    state::{Grant, Phase, Session},
};
use crate::{
    cause::{Cause, LinkError},
    error::{Error, ErrorKind},
    host::Host,
    request::Request,
    response::Response,
    sasl::{Failure, Job, JobOutput, Step},
    status::{SessionId, State},
    wire::{ConnectRequest, ConnectResponse, OpCode, Packet, ReplyHeader, jute::Reader, xid},
};

/// Paths for one restore frame: far below any frame limit, and quick for the server to replay.
const RESTORE_BATCH: usize = 128 << 10;
/// The header, the zxid and five counts.
const RESTORE_OVERHEAD: usize = 36;
/// After so many connections in a row have died on the restore, the server is taken to refuse it.
const RESTORE_ATTEMPTS: u32 = 8;

impl Session {
    /// Answers [`Event::Resolve`].
    pub fn handle_resolved(
        &mut self,
        now: Instant,
        link: Link,
        found: io::Result<Vec<SocketAddr>>,
    ) {
        if !self.is_live(link) || self.phase != Phase::Resolving {
            return;
        }
        match found.map(|addresses| self.hosts.resolved(addresses, &mut self.random)) {
            Ok(Some(address)) => self.dial(address),
            Ok(None) => self.lose_link(now, LinkError::Lookup("the name has no address".into())),
            Err(error) => self.lose_link(now, LinkError::Lookup(error.to_string().into())),
        }
    }

    /// Answers [`Event::Connect`]: the link can carry bytes.
    pub fn handle_connected(&mut self, now: Instant, link: Link) {
        if !self.is_live(link) || self.phase != Phase::Dialling {
            return;
        }
        let resumable = self.grant.as_ref().filter(|grant| !grant.provisional);
        let request = ConnectRequest {
            last_zxid: self.last_zxid,
            timeout_millis: self.config.session_timeout.as_millis() as i32,
            session_id: resumable.map_or(0, |grant| grant.id.0),
            password: resumable.map_or(&[0; 16], |grant| &grant.password),
            read_only: self.config.allow_read_only,
        };
        request.encode(&mut self.connection.out);
        self.connection.since = now;
        self.connection.last_sent = now;
        self.phase = Phase::Handshaking;
    }

    /// Reports that a link failed with `error`, or with `None` that the peer closed it.
    pub fn handle_disconnected(&mut self, now: Instant, link: Link, error: Option<&io::Error>) {
        if !self.is_live(link) {
            return;
        }
        // A server that closes with our bytes unread shows as a reset, and under TLS as an early end.
        let hang_ups = [io::ErrorKind::ConnectionReset, io::ErrorKind::UnexpectedEof];
        let hung_up = error.is_none_or(|error| hang_ups.contains(&error.kind()));
        let explained = match self.phase {
            Phase::Handshaking if hung_up => Some(LinkError::Refused),
            Phase::Authenticating | Phase::Ready if hung_up => self.blame_hang_up(),
            _ => None,
        };
        let reason = explained.unwrap_or_else(|| {
            error.map_or(LinkError::ClosedByServer, |error| LinkError::Io(error.to_string().into()))
        });
        if self.lacking.contains(&OpCode::Sasl) {
            return self.reject("the server hangs up on SASL, and so probably lacks it");
        }
        self.lose_link(now, reason);
    }

    /// Answers [`Event::Sasl`].
    pub fn handle_sasl(&mut self, now: Instant, link: Link, output: JobOutput) {
        let awaits_job = self.phase == Phase::Authenticating && self.connection.awaited.is_empty();
        if !self.is_live(link) || !awaits_job {
            return;
        }
        match output.0 {
            Ok((exchange, Step::Send(token))) => {
                let xid = self.next_xid();
                self.connection.exchange = Some(exchange);
                self.connection.send(now, xid, &Packet::Sasl(&token));
            }
            Ok((_, Step::Unconfirmed)) if OpCode::WhoAmI.since() <= self.config.server_version => {
                let xid = self.next_xid();
                self.connection.send(now, xid, &Packet::Request(Request::WhoAmI));
            }
            Ok((_, Step::Authenticated | Step::Unconfirmed)) => self.prime(now),
            Err(Failure::Unavailable(why)) => {
                self.lose_link(now, LinkError::Credentials(why.into()))
            }
            Err(Failure::Rejected(why)) => self.reject(&why),
        }
        self.settle(now);
    }

    /// Answers [`Event::Probe`]: `host` has a quorum. A read-only session moves there.
    pub fn handle_writable(&mut self, now: Instant, host: &Host) {
        if self.status.state == State::ReadOnly && self.hosts.prefer(host) {
            self.connection.leaving = true;
            self.settle(now);
        }
    }

    pub(super) fn begin_attempt(&mut self, now: Instant) {
        let link = Link(self.connection.link.0 + 1);
        self.connection = Connection::new(link, now);
        self.deadline = now + self.attempt_timeout();
        match self.hosts.advance() {
            Some(address) => self.dial(address),
            None => {
                self.phase = Phase::Resolving;
                self.events.push_back(Event::Resolve { link, host: self.hosts.current().clone() });
            }
        }
    }

    fn dial(&mut self, address: SocketAddr) {
        let (link, host) = (self.connection.link, self.hosts.current().clone());
        self.phase = Phase::Dialling;
        self.events.push_back(Event::Connect { link, host, address });
    }

    pub(super) fn on_handshake(&mut self, now: Instant, frame: &[u8]) -> Result<(), LinkError> {
        let response = self.vet_handshake(frame)?;
        let id = SessionId(response.session_id);
        let old = self.grant.as_ref();
        let resuming = old.filter(|grant| !grant.provisional);
        let lost = match resuming {
            None if response.timeout_millis <= 0 || id.0 == 0 => return Err(LinkError::NotReady),
            Some(_) if response.timeout_millis <= 0 => Some(Cause::ExpiredByServer),
            Some(grant) if grant.id != id => Some(Cause::NotResumable),
            _ => None,
        };
        let announced = old.is_some_and(|grant| grant.announced);
        match lost {
            Some(cause) if announced => {
                self.expire(now, cause);
                return Ok(());
            }
            Some(_) => {
                self.grant = None;
                return Err(LinkError::SessionEnded);
            }
            None => {}
        }

        self.connection.granted = match (announced, resuming) {
            (false, _) => Cause::Established,
            (true, Some(_)) if self.status.session_id.is_none_or(|known| known == id) => {
                Cause::Resumed
            }
            (true, _) => Cause::ReadOnlySessionReplaced,
        };
        let provisional = response.read_only && resuming.is_none();
        self.grant = Some(Grant { id, password: response.password.into(), announced, provisional });
        self.status.timeout = std::time::Duration::from_millis(response.timeout_millis as u64);
        self.connection.read_only = response.read_only;
        self.last_heard = now;
        self.acknowledged = self.connection.since;
        self.authenticate(now);
        Ok(())
    }

    /// Believes no field of a response until all of it has decoded.
    fn vet_handshake<'a>(&self, frame: &'a [u8]) -> Result<ConnectResponse<'a>, LinkError> {
        let Ok(response) = ConnectResponse::decode(frame) else {
            return Err(match ReplyHeader::decode(frame).map(|h| ErrorKind::from_code(h.err)) {
                Ok(ErrorKind::ReadOnly) => LinkError::ReadOnlyServer,
                _ => NOT_ZOOKEEPER,
            });
        };
        match response.protocol_version {
            ConnectResponse::NOT_READY => Err(LinkError::NotReady),
            0 if response.read_only && !self.config.allow_read_only => {
                Err(LinkError::ReadOnlyServer)
            }
            0 => Ok(response),
            _ => Err(NOT_ZOOKEEPER),
        }
    }

    fn authenticate(&mut self, now: Instant) {
        let Some(mechanism) = self.config.sasl.clone() else { return self.prime(now) };
        let entropy = u128::from(self.random.next()) << 64 | u128::from(self.random.next());
        let job = Job::start(mechanism, self.hosts.current().clone(), entropy);
        self.phase = Phase::Authenticating;
        self.events.push_back(Event::Sasl { link: self.connection.link, job });
    }

    pub(super) fn on_challenge(&mut self, body: &[u8]) -> Result<(), LinkError> {
        let (Some(exchange), Ok(token)) = (self.connection.exchange.take(), Reader(body).buffer())
        else {
            return Err(LinkError::Protocol("a broken SASL token"));
        };
        self.trials.note_answer(OpCode::Sasl, 0);
        let job = Job::step(exchange, token.map(<[u8]>::to_vec));
        self.events.push_back(Event::Sasl { link: self.connection.link, job });
        Ok(())
    }

    /// The answer to the who-am-I that follows an unconfirmed SASL exchange.
    pub(super) fn on_identities(&mut self, now: Instant, body: &Bytes) {
        match Response::decode(OpCode::WhoAmI, body) {
            Ok(Response::Identities(all)) if all.iter().any(|one| one.scheme == "sasl") => {
                self.prime(now);
            }
            _ => self.reject("the server ended the SASL exchange without accepting the client"),
        }
    }

    /// Sends what belongs to a connection: the credentials, and behind them the watches.
    fn prime(&mut self, now: Instant) {
        self.phase = Phase::Priming;
        let connection = &mut self.connection;
        for credential in &self.config.credentials {
            let auth = Packet::Request(Request::AddAuth(Cow::Borrowed(credential)));
            connection.send(now, xid::AUTH, &auth);
        }
        let batch = RESTORE_BATCH.min(self.config.limits.request_frame - RESTORE_OVERHEAD);
        self.watches.restore(self.watch_zxid, batch, |set| {
            connection.send(now, xid::SET_WATCHES, &Packet::SetWatches(set));
        });
        // A server that demands SASL says so only when it is sent something.
        if self.status.connections == 0 {
            connection.send(now, xid::PING, &Packet::Ping);
        }
    }

    /// Keeps a server that never takes the restore from being retried for ever.
    pub(super) fn count_failed_restore(&mut self, reason: &LinkError) {
        let Some(op @ (OpCode::SetWatches | OpCode::SetWatches2)) = self.connection.oldest_own()
        else {
            return;
        };
        // An overloaded server has refused nothing.
        let throttled = ErrorKind::Throttled.code().map(LinkError::Server);
        if !matches!(reason, LinkError::TimedOut(_)) && Some(reason) != throttled.as_ref() {
            self.setbacks.restores += 1;
        }
        let unknown_opcode =
            Some(reason) == ErrorKind::Unimplemented.code().map(LinkError::Server).as_ref();
        if unknown_opcode || self.setbacks.restores >= RESTORE_ATTEMPTS {
            self.setbacks.restores = 0;
            let error = Error::new(ErrorKind::WatchRemoved)
                .with_detail(format!("the server does not take {op:?}, so it cannot be restored"));
            let all = op == OpCode::SetWatches;
            self.watches.end_where(|kind| all || !kind.is_one_shot(), &error, &mut self.events);
        }
    }
}

pub(super) const NOT_ZOOKEEPER: LinkError =
    LinkError::Protocol("no ZooKeeper handshake (is this a TLS port, or another service?)");
