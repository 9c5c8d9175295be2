//! The session as the servers granted it, and every change of its [`State`].
//!
//! ```text
//! Connecting --> Connected or ReadOnly <--> Disconnected --> Expired --> Connecting (renewal)
//! ```
//!
//! Each change has a [`Cause`], and the cause decides the new state: see [`Lifecycle::enter`]. An
//! attempt to connect that fails changes nothing here, so the application never hears of it. An
//! expiry, a rejection or a close can come in any state. Each is final, except an expiry with
//! renewal on.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::connection::LinkResult;
use crate::wire::{ConnectRequest, ConnectResponse};
use crate::{Cause, Config, Event, FirstConnect, LinkError};
use crate::{SavedSession, SessionId, State, Status};

pub(crate) struct Lifecycle {
    requested_timeout: Duration,
    allows_read_only: bool,
    renews: bool,
    first_connect: FirstConnect,
    close_timeout: Duration,

    status: Status,
    grant: Option<Grant>,
    closing: Option<Closing>,
    started: Instant,
    /// When the last ready connection was last heard from. Local expiry counts from here. If
    /// attempts that resume the session and then fail counted too, they could keep the session,
    /// and its locks, for ever.
    silent_since: Instant,
    /// While a new session is being opened after an expiry: when to fail the requests that wait.
    waiting_limit: Option<Instant>,
    /// Whether a session was given up that the servers may still keep, and none has replaced it.
    has_unconfirmed_expiry: bool,
    last_zxid: i64,
    /// Every notification up to here has arrived. It trails `last_zxid` while watches are restored.
    watch_zxid: i64,
}

struct Grant {
    id: SessionId,
    password: Vec<u8>,
    /// The shortest that any server granted. A new leader knows only the first that was granted.
    timeout: Duration,
    /// Whether the application knows of this session. If it does not, losing it is no expiry.
    is_announced: bool,
    /// Whether a read-only server granted it, in which case no other server knows it.
    is_local: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Closing {
    pub(crate) deadline: Instant,
    /// Whether the session is left open for another process.
    pub(crate) detaches: bool,
}

/// What a server's answer to the handshake means for the session.
pub(crate) enum Handshake {
    Accepted(Accepted),
    Expired(Cause),
}

/// What will be announced once the connection is ready.
pub(crate) struct Accepted {
    cause: Cause,
    is_read_only: bool,
    /// Whether the handshake created the session.
    pub(crate) is_new: bool,
}

impl Lifecycle {
    pub(crate) fn new(config: &Config, now: Instant) -> Self {
        let last_zxid = config.resume.as_ref().map_or(0, |saved| saved.last_zxid);
        Self {
            requested_timeout: config.session_timeout,
            allows_read_only: config.allow_read_only,
            renews: config.renew_session,
            first_connect: config.first_connect,
            close_timeout: config.close_timeout,
            status: Status::started(config.session_timeout),
            grant: config.resume.clone().map(|SavedSession { id, password, timeout, .. }| Grant {
                id,
                password,
                timeout,
                is_announced: true,
                is_local: false,
            }),
            closing: None,
            started: now,
            silent_since: now,
            waiting_limit: None,
            has_unconfirmed_expiry: false,
            last_zxid,
            watch_zxid: last_zxid,
        }
    }

    pub(crate) fn status(&self) -> &Status {
        &self.status
    }

    pub(crate) fn closing(&self) -> Option<Closing> {
        self.closing
    }

    pub(crate) fn last_zxid(&self) -> i64 {
        self.last_zxid
    }

    pub(crate) fn watch_zxid(&self) -> i64 {
        self.watch_zxid
    }

    pub(crate) fn saved_session(&self) -> Option<SavedSession> {
        let &Grant { id, ref password, timeout, .. } = self.resumable()?;
        Some(SavedSession { id, password: password.clone(), last_zxid: self.last_zxid, timeout })
    }

    /// The timeout that every server will honour, whichever of them leads.
    pub(crate) fn shortest_timeout(&self) -> Duration {
        self.grant.as_ref().map_or(self.status.timeout, |grant| grant.timeout)
    }

    pub(crate) fn expiry_deadline(&self) -> Option<Instant> {
        let may_expire = self.status.state == State::Disconnected;
        may_expire.then(|| self.silent_since + self.status.timeout * 4 / 3)
    }

    pub(crate) fn waiting_deadline(&self) -> Option<Instant> {
        self.waiting_limit.filter(|_| self.status.state == State::Connecting)
    }

    /// Gives requests as long to wait for the next session as they had before the expiry.
    pub(crate) fn restart_waiting_limit(&mut self, now: Instant) {
        self.waiting_limit = Some(now + self.status.timeout * 4 / 3);
    }

    pub(crate) fn first_connect_deadline(&self) -> Option<Instant> {
        let FirstConnect::Within(limit) = self.first_connect else { return None };
        (self.status.connections == 0).then(|| self.started + limit)
    }

    pub(crate) fn gives_up_after_one_round(&self) -> bool {
        self.status.connections == 0 && self.first_connect == FirstConnect::OnePass
    }

    pub(crate) fn connect_request(&self) -> ConnectRequest<'_> {
        ConnectRequest {
            last_zxid: self.last_zxid,
            timeout_millis: self.requested_timeout.as_millis() as i32,
            session_id: self.resumable().map_or(0, |grant| grant.id.0),
            password: self.resumable().map_or(&[0; 16], |grant| &grant.password),
            read_only: self.allows_read_only,
        }
    }

    pub(crate) fn on_handshake(&mut self, response: &ConnectResponse<'_>) -> LinkResult<Handshake> {
        let (id, is_read_only) = (SessionId(response.session_id), response.read_only);
        let is_denied = response.timeout_millis <= 0;
        let asked_for = self.resumable().map(|grant| grant.id);
        let is_announced = self.grant.as_ref().is_some_and(|grant| grant.is_announced);
        let cause = match asked_for {
            _ if is_read_only && !self.allows_read_only => return Err(LinkError::ReadOnlyServer),
            None if is_denied || id.0 == 0 => return Err(LinkError::NotReady),
            Some(old) if (is_denied || old != id) && !is_announced => {
                self.grant = None;
                return Err(LinkError::SessionEnded);
            }
            Some(_) if is_denied => return Ok(Handshake::Expired(Cause::ExpiredByServer)),
            Some(old) if old != id => return Ok(Handshake::Expired(Cause::NotResumable)),
            _ if !is_announced => Cause::Established,
            Some(_) if self.status.session_id.is_none_or(|known| known == id) => Cause::Resumed,
            _ => Cause::ReadOnlySessionReplaced,
        };
        let is_local = is_read_only && asked_for.is_none();
        let granted = Duration::from_millis(response.timeout_millis as u64);
        let timeout = self.resumable().map_or(granted, |old| old.timeout.min(granted));
        let password = response.password.into();
        self.grant = Some(Grant { id, password, timeout, is_announced, is_local });
        self.status.timeout = granted;
        Ok(Handshake::Accepted(Accepted { cause, is_read_only, is_new: asked_for.is_none() }))
    }

    /// Takes the zxid of a reply. That of a notification must never come here, because more
    /// notifications of the same transaction may still be on their way.
    #[inline]
    pub(crate) fn on_zxid(&mut self, zxid: i64) {
        self.last_zxid = self.last_zxid.max(zxid);
        if self.status.state.is_connected() {
            self.watch_zxid = self.last_zxid;
        }
    }

    pub(crate) fn connected(&mut self, accepted: Accepted, server: Option<SocketAddr>) -> Event {
        if let Some(grant) = &mut self.grant {
            grant.is_announced = true;
            self.status.session_id = Some(grant.id);
        }
        self.watch_zxid = self.last_zxid;
        self.has_unconfirmed_expiry = false;
        self.status.connections += 1;
        self.status.server = server;
        self.status.state = if accepted.is_read_only { State::ReadOnly } else { State::Connected };
        self.enter(accepted.cause)
    }

    pub(crate) fn disconnected(&mut self, cause: Cause, heard: Instant) -> Event {
        self.silent_since = heard;
        self.enter(cause)
    }

    /// Tells whether this began the close, which it does only once.
    pub(crate) fn begin_closing(&mut self, now: Instant, detaches: bool) -> bool {
        let begins = self.closing.is_none() && !self.status.is_final;
        self.closing.get_or_insert(Closing { deadline: now + self.close_timeout, detaches });
        begins
    }

    /// Forgets the session unless it is detached, and gives the cause to end with.
    pub(crate) fn finish_closing(&mut self, is_confirmed: bool, has_requests: bool) -> Cause {
        if self.closing.is_some_and(|closing| closing.detaches) {
            return Cause::Detached;
        }
        let has_session = self.grant.take().is_some_and(|grant| grant.is_announced);
        let needs_confirmation = has_session || self.has_unconfirmed_expiry || has_requests;
        if is_confirmed || !needs_confirmation { Cause::Closed } else { Cause::CloseUnconfirmed }
    }

    /// Enters the state that follows from `cause`, and gives the event that says so.
    pub(crate) fn enter(&mut self, cause: Cause) -> Event {
        use Cause::*;
        let status = &mut self.status;
        (status.state, status.is_final) = match cause {
            Started => (State::Connecting, false),
            // `connected` has chosen between `Connected` and `ReadOnly`.
            Established | Resumed | ReadOnlySessionReplaced => (status.state, false),
            LinkLost(_) => (State::Disconnected, false),
            ExpiredByServer | ExpiredLocally | NotResumable => {
                status.session_id = self.grant.take().map(|grant| grant.id);
                self.has_unconfirmed_expiry = cause != ExpiredByServer;
                (State::Expired, !self.renews || self.closing.is_some())
            }
            Renewing => {
                // An ensemble that was wiped would refuse the old zxid for ever.
                (self.last_zxid, self.watch_zxid) = (0, 0);
                status.session_id = None;
                status.generation += 1;
                (State::Connecting, false)
            }
            AuthRejected(_) => (State::AuthFailed, true),
            ConnectFailed(_) | Closed | CloseUnconfirmed | Detached | DriverStopped => {
                (State::Closed, true)
            }
        };
        status.cause = cause;
        status.server = status.server.filter(|_| status.state.is_connected());
        Event::State(status.clone())
    }

    fn resumable(&self) -> Option<&Grant> {
        self.grant.as_ref().filter(|grant| !grant.is_local)
    }
}
