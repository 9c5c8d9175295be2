//! What the application asks of a session.

use std::time::Instant;

use super::Session;
use crate::parts::{connection::Phase, requests::Effect, watches::Watches};
use crate::{Cause, Error, ErrorKind, Host, Request, Result, State, Submission, Token};
use crate::{
    opcode::{OpCode, Operations},
    transaction_size, validate,
};

impl Session {
    /// Queues a request behind all earlier ones. While there is no connection, it waits for one.
    /// A [`Submission`] can give it a deadline or another chroot.
    ///
    /// If this succeeds, exactly one [`Event::Completed`](crate::Event::Completed) follows. If it
    /// fails, nothing was queued and no event follows.
    #[inline]
    pub fn submit<'a>(&mut self, token: Token, request: impl Into<Submission<'a>>) -> Result<()> {
        let submission = request.into();
        self.enqueue(token, submission)
            .map_err(|error| error.with_any_path(submission.request.path()))
    }

    /// Cancels the watch with this token, set or still being set, and releases it on the server.
    /// No later input fires it, and other watches are not disturbed. Its request still completes.
    pub fn unwatch(&mut self, token: Token) {
        self.watches.cancel(token);
    }

    /// Takes back the newest request with this token, if there is no connection to carry it. It
    /// then completes as [`NotSent`](ErrorKind::NotSent). While connected this does nothing.
    pub fn withdraw(&mut self, token: Token) {
        if !self.connection.is_ready()
            && let Some(request) = self.requests.take_by_token(token)
        {
            self.fail(request, Error::new(ErrorKind::NotSent).with_detail("it was withdrawn"));
        }
    }

    /// Says whether anything depends on the [`lease`](Self::lease). While something does, the
    /// session renews it with about eight small transactions in each session timeout, and
    /// limits the requests in flight so that the renewal is not held up behind their replies.
    ///
    /// Wanting the lease once also [prepares](Self::prepare_lease) for the next time.
    pub fn want_lease(&mut self, is_wanted: bool) {
        self.lease.set_wanted(is_wanted);
    }

    /// Has the session keep track of what the leader has heard of it, so that a lease comes within two
    /// round trips of being wanted. This cannot be switched off again.
    ///
    /// That matters only on a server that may be an observer, where an idle session would wait for a
    /// quarter of its timeout. There it costs up to 16 syncs in each timeout. On other servers it
    /// costs one read for each connection.
    pub fn prepare_lease(&mut self) {
        self.lease.prepare();
    }

    /// Switches [`Event::Notification`](crate::Event::Notification) on or off.
    pub fn report_notifications(&mut self, on: bool) {
        self.watches.report_notifications(on);
    }

    /// Replaces the list of servers. The chroot stays.
    ///
    /// The session moves if its server is gone from the list, or, by chance, to take its share of
    /// the load to added servers. It first lets its requests finish, so none fails.
    pub fn set_servers(&mut self, now: Instant, hosts: &[Host]) -> Result<()> {
        if hosts.is_empty() {
            return Err(Error::new(ErrorKind::InvalidConfig).with_detail("no server is named"));
        }
        self.connector.set_servers(hosts);
        self.proceed_if_idle(now);
        Ok(())
    }

    /// Sends what is queued and then ends the session, within
    /// [`Config::close_timeout`](crate::Config::close_timeout). It makes no new connection for that,
    /// except to finish a move to another server.
    pub fn close(&mut self, now: Instant) {
        self.begin_closing(now, false);
    }

    /// Like [`close`](Self::close), but leaves the session and its ephemeral nodes alive for one
    /// session timeout, in which another process can take over what
    /// [`saved_session`](Self::saved_session) gives.
    pub fn detach(&mut self, now: Instant) {
        self.begin_closing(now, true);
    }

    /// Ends every request and watch at once, and sends nothing to the server. Call it when nothing
    /// will drive the session any more.
    pub fn abort(&mut self) {
        self.end(Cause::DriverStopped);
    }

    fn begin_closing(&mut self, now: Instant, detaches: bool) {
        if self.lifecycle.begin_closing(now, detaches) {
            match self.connection.phase() {
                Phase::Restoring(_) | Phase::Ready { .. } => self.proceed_if_idle(now),
                _ if self.connector.is_moving(self.status()) => {}
                _ => self.finish_closing(false),
            }
        }
    }

    fn enqueue(&mut self, token: Token, submission: Submission<'_>) -> Result<()> {
        let (request, scope) = (submission.request, submission.scope.unwrap_or(&self.scope));
        validate::request(request)?;
        if self.status().is_final {
            return Err(self.status().cause.clone().into());
        } else if self.lifecycle.closing().is_some() {
            return Err(ErrorKind::Closed.into());
        }
        self.check_possible(request.opcode(), request.opcodes(scope))?;

        let effect = Effect::of(request, scope);
        let watch = effect.as_ref().and_then(|effect| effect.watch());
        if let Some((path, _)) = &watch {
            Watches::check_restorable(path, self.requests.frame_limit())?;
            if self.watches.contains(token) {
                return Err(
                    Error::new(ErrorKind::BadArguments).with_detail("a watch has this token")
                );
            }
        }
        let growth = transaction_size::growth(request, scope, self.authentication.identities_len());
        self.requests.push(token, submission, scope, effect, growth)?;
        if let Request::AddAuth(credential) = request {
            self.authentication.expect(credential);
        }
        if let Some((path, kind)) = watch {
            self.watches.insert(token, kind, path, scope.prefix().len());
        }
        Ok(())
    }

    /// Refuses operations that the server lacks, since it would close the connection, and writes to
    /// a read-only server, since it would answer them out of turn.
    #[inline]
    pub(super) fn check_possible(&self, op: OpCode, needs: Operations) -> Result<()> {
        // Until the link is ready, the request may yet go to another server.
        let supported = self.capabilities.supported(self.connection.is_ready());
        let missing = needs.without(supported);
        if !missing.is_empty() {
            Err(Error::new(ErrorKind::Unimplemented).with_detail(missing.name_one()))
        } else if self.status().state == State::ReadOnly && op.needs_quorum() {
            Err(ErrorKind::ReadOnly.into())
        } else {
            Ok(())
        }
    }
}
