//! The session itself: its state, its identities and its end.

use std::{
    borrow::Cow,
    task::Waker,
    time::{Duration, Instant},
};

use zk_proto::{
    Cause, Credential, Identity, Request, Response, Result, SavedSession, SessionId, State, Stats,
    Status,
};

use super::{handle::Client, nodes::DONE};
use crate::{
    call::{Call, pick},
    lease::Lease,
    shared::{Awaits, Ending},
    streams::{EventStream, StatusStream},
};

impl Client {
    /// The session's state. It never says connected once the server has been silent for too long,
    /// not even right after a pause of the process.
    pub fn state(&self) -> State {
        self.shared().lock_up_to_date().status.state
    }

    /// The session's state, with its cause and more.
    pub fn status(&self) -> Status {
        self.shared().lock_up_to_date().status.clone()
    }

    /// The session's id, once there is one.
    pub fn session_id(&self) -> Option<SessionId> {
        let inner = self.shared().lock();
        self.check_pin(&inner).ok().and(inner.status.session_id)
    }

    /// A snapshot for dashboards and health checks. It is cheap, and asks no server.
    pub fn stats(&self) -> Stats {
        self.shared().lock().session.stats()
    }

    /// For how long the client has been waiting in vain for a server with a quorum: for a
    /// connection to one, or for any reply while requests are outstanding. Otherwise it is zero.
    pub fn unanswered_for(&self) -> Duration {
        let since = self.shared().lock_up_to_date().unanswered_since;
        let now = self.shared().now().session;
        since.map_or(Duration::ZERO, |(since, _)| now.saturating_duration_since(since))
    }

    /// Until when the ensemble will surely keep the session, on the terms of
    /// [`zk_proto::Session::lease`]. Time that the machine spends suspended counts. `None` unless
    /// connected, and for a [pinned](Self::pinned) view whose session has gone.
    ///
    /// Only a quorum can extend the lease, so it is renewed only on demand: for one session timeout
    /// after each call of this, and while a handle from [`hold_lease`](Self::hold_lease) lives.
    /// After a time without either, the first call may give a lease that has run out.
    pub fn lease(&self) -> Option<Instant> {
        let now = self.shared().now().session;
        let mut inner = self.shared().lock();
        let was_wanted = inner.wants_lease(now);
        inner.lease_asked_at = Some(now);
        let driver = inner.driver.take_if(|_| !was_wanted);
        drop(inner);
        driver.into_iter().for_each(Waker::wake);
        self.shared().lease(self.pinned_generation())
    }

    /// Makes sure, for the rest of the client's life, that a lease comes within two round trips of being
    /// asked for. The recipes call this as they begin to wait. See
    /// [`zk_proto::Session::prepare_lease`] for the cost.
    pub fn prepare_lease(&self) {
        self.shared().command(|inner| inner.session.prepare_lease());
    }

    /// A handle that keeps the [`lease`](Self::lease) of the current session renewed.
    pub fn hold_lease(&self) -> Lease {
        let current = || self.shared().lock().status.generation;
        Lease::new(self.shared(), self.pinned_generation().unwrap_or_else(current))
    }

    /// The current status, and then each change.
    pub fn watch_status(&self) -> StatusStream {
        StatusStream::new(self.shared())
    }

    /// All state changes and watch events in one stream, as Java's default watcher gets them.
    pub fn events(&self) -> EventStream {
        EventStream::new(self.shared(), self.scope().clone())
    }

    /// Waits until a server is answering, or fails with the cause of the session's end.
    pub async fn connected(&self) -> Result<()> {
        let mut statuses = self.watch_status();
        loop {
            // The stream may lag behind, so it only wakes this loop, which reads the current status.
            statuses.recv().await;
            let inner = self.shared().lock_up_to_date();
            self.check_pin(&inner)?;
            match &inner.status {
                status if status.is_final => return Err(status.cause.clone().into()),
                status if status.state.is_connected() => return Ok(()),
                _ => {}
            }
        }
    }

    /// Waits until less than half of the limits on outstanding requests is in use. A bulk producer
    /// awaits this before each request, and so never meets
    /// [`QueueFull`](zk_proto::ErrorKind::QueueFull).
    pub async fn ready(&self) {
        let shared = self.shared();
        shared.wait_until(Awaits::Room, || shared.lock().session.has_room()).await;
    }

    /// Adds an identity to the session, for this connection and every later one. It cannot be
    /// taken back, and a rejection ends the session.
    pub fn add_auth(&self, credential: Credential) -> Call<()> {
        self.call(&Request::AddAuth(Cow::Owned(credential)), None, DONE)
    }

    /// The identities that the server knows this connection by. Needs a 3.7 server.
    pub fn who_am_i(&self) -> Call<Vec<Identity>> {
        self.call(&Request::WhoAmI, None, pick!(Response::Identities(all) => all))
    }

    /// What [`Config::resume`](crate::Config::resume) needs to take this session over, as after a
    /// crash. `None` if there is no session that can move.
    pub fn saved_session(&self) -> Option<SavedSession> {
        let inner = self.shared().lock();
        self.check_pin(&inner).ok().and(inner.session.saved_session())
    }

    /// Sends what is queued, then ends the session for all its handles.
    ///
    /// Closing starts with this call, takes [`close_timeout`](crate::Config::close_timeout) at
    /// most, and may be repeated. It fails if no server confirmed the session's end, in which case
    /// queued requests may not have been sent, and ephemeral nodes may stay until it times out.
    pub fn close(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let (now, statuses) = (self.shared().now().session, self.watch_status());
        let begun = self.shared().command(|inner| {
            self.check_pin(inner).map(|()| inner.begin_ending(Ending::Close, now))
        });
        async move {
            begun?;
            let Status { cause, session_id, .. } = statuses.last().await;
            match cause {
                Cause::CloseUnconfirmed | Cause::DriverStopped | Cause::ExpiredLocally => {
                    Err(cause.into())
                }
                Cause::AuthRejected(_) if session_id.is_some() => Err(cause.into()),
                _ => Ok(()),
            }
        }
    }

    /// Like [`close`](Self::close), but leaves the session and its ephemeral nodes alive for one
    /// session timeout, in which another process can [resume](crate::Config::resume) it.
    pub fn detach(&self) -> impl Future<Output = Result<SavedSession>> + Send + use<> {
        let (now, statuses) = (self.shared().now().session, self.watch_status());
        let shared = self.shared().clone();
        let begun = shared.command(|inner| {
            self.check_pin(inner).map(|()| inner.begin_ending(Ending::Detach, now))
        });
        async move {
            begun?;
            let cause = statuses.last().await.cause;
            let saved = shared.lock().session.saved_session().filter(|_| cause == Cause::Detached);
            saved.ok_or_else(|| cause.into())
        }
    }
}
