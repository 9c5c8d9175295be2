//! What the application asks of a session.

use std::time::Instant;

use super::{
    event::Token,
    queue::path_in,
    state::{Closing, Phase, Session},
    watches::Kind,
};
use crate::{
    cause::Cause,
    error::{Error, ErrorKind, Result},
    host::Host,
    request::Request,
    scope::Scope,
    status::State,
    validate,
    wire::{OpCode, REQUEST_HEADER},
};

impl Session {
    /// Queues a request behind all earlier ones. While there is no connection, it waits for one.
    ///
    /// If this succeeds, exactly one [`Event::Completed`](crate::Event::Completed) follows. If it
    /// fails, nothing was queued and no event follows.
    pub fn submit(&mut self, token: Token, request: &Request<'_>) -> Result<()> {
        self.submit_in(&self.scope.clone(), token, request)
    }

    /// Like [`submit`](Self::submit), under another chroot or default ACL.
    pub fn submit_in(&mut self, scope: &Scope, token: Token, request: &Request<'_>) -> Result<()> {
        validate::request(request)?;
        self.enqueue(scope, token, request).map_err(|error| match request.path() {
            Some(path) => error.with_path(path),
            None => error,
        })
    }

    /// Cancels the watch with this token, set or still being set, and releases it on the server.
    /// No later input fires it, and other watches are not disturbed. Its request still completes.
    pub fn unwatch(&mut self, token: Token) {
        self.watches.cancel(token);
    }

    /// Switches [`Event::Notification`](crate::Event::Notification) on or off.
    pub fn report_notifications(&mut self, on: bool) {
        self.watches.report_notifications = on;
    }

    /// Replaces the list of servers. The chroot stays.
    ///
    /// The session moves if its server is gone from the list, or, by chance, to take its share of
    /// the load to added servers. It first lets its requests finish, so none fails.
    pub fn set_servers(&mut self, now: Instant, hosts: &[Host]) -> Result<()> {
        if hosts.is_empty() {
            return Err(Error::new(ErrorKind::InvalidConfig).with_detail("no server is named"));
        }
        self.connection.leaving |= self.hosts.replace(hosts, &mut self.random);
        self.settle(now);
        Ok(())
    }

    /// Sends what is queued and then ends the session, within
    /// [`Config::close_timeout`](crate::Config::close_timeout). It makes no new connection for that,
    /// except to finish a move to another server.
    pub fn close(&mut self, now: Instant) {
        self.begin_closing(now, false);
    }

    /// Like [`close`](Self::close), but leaves the session and its ephemeral nodes alive for one
    /// session timeout, in which another process can take over what [`saved_session`](Self::saved_session) gives.
    pub fn detach(&mut self, now: Instant) {
        self.begin_closing(now, true);
    }

    /// Ends every request and watch at once, without a word to the server. For when nothing will
    /// drive the session any more.
    pub fn abort(&mut self) {
        self.end(State::Closed, Cause::DriverStopped);
    }

    fn begin_closing(&mut self, now: Instant, keep_session: bool) {
        if self.closing.is_some() || self.phase == Phase::Ended {
            return;
        }
        let deadline = now + self.config.close_timeout;
        self.closing = Some(Closing { deadline, keep_session, close_sent: false });
        match self.phase {
            Phase::Priming | Phase::Ready => self.settle(now),
            _ if self.is_moving() => {}
            _ => self.finish_closing(false),
        }
    }

    #[inline]
    fn enqueue(&mut self, scope: &Scope, token: Token, request: &Request<'_>) -> Result<()> {
        if self.phase == Phase::Ended {
            return Err(self.status.cause.clone().into());
        }
        if self.closing.is_some() {
            return Err(ErrorKind::Closed.into());
        }
        let op = request.opcode();
        self.check_possible(op)?;
        if let Request::Multi(ops) = request {
            ops.iter().try_for_each(|op| self.check_possible(op.opcode()))?;
        }

        let limits = &self.config.limits;
        let (queued, queued_bytes) = (self.queue.len(), self.queue.bytes());
        let watch = Kind::set_by(request);
        self.queue.push(
            (token, op, watch.is_some(), scope),
            |out| request.encode_body(scope, out),
            |body| {
                let (len, limit) = (REQUEST_HEADER + body.len(), limits.request_frame);
                if len > limit {
                    let detail = format!("it takes {len} bytes, and the limit is {limit}");
                    return Err(Error::new(ErrorKind::RequestTooLarge).with_detail(detail));
                }
                // The request's own size does not count, so that waiting for room always works.
                if queued >= limits.outstanding_requests || queued_bytes >= limits.outstanding_bytes
                {
                    return Err(ErrorKind::QueueFull.into());
                }
                match watch {
                    Some(kind) => {
                        self.watches.insert(token, kind, path_in(body), scope.prefix().len())
                    }
                    None => Ok(()),
                }
            },
        )
    }

    /// Refuses what would cost the connection, or be answered out of turn.
    #[inline]
    pub(super) fn check_possible(&self, op: OpCode) -> Result<()> {
        if !self.server_has(op) {
            Err(Error::new(ErrorKind::Unimplemented).with_detail(format!("{op:?}")))
        } else if self.status.state == State::ReadOnly && op.needs_quorum() {
            Err(ErrorKind::ReadOnly.into())
        } else {
            Ok(())
        }
    }
}
