//! Making a client, its views, and the one way by which requests enter the session.

use std::{
    fmt,
    sync::{Arc, PoisonError, Weak},
    time::Duration,
};

use zk_proto::{Acl, Error, ErrorKind, Request, Result, Scope, Session, Submission};

use crate::{
    call::{Call, Convert},
    clock::Now,
    config::Config,
    driver::Driver,
    observe::{FinalState, Meter, RequestSpan, Started},
    runtime::Runtime,
    shared::{CallSlot, Ending, Inner, Shared, Slots, WatchSlot},
    thread_exit,
};

/// A handle to a ZooKeeper session. Clones are cheap, and share the session.
///
/// Each request is queued when its method is called, and the server runs them in that order. While
/// there is no connection, requests wait for one. When a connection is lost, all outstanding
/// requests fail as [`NotSent`](ErrorKind::NotSent) or
/// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown); nothing is ever sent twice.
///
/// Dropping the last handle closes the session in the background. On Unix the thread that dropped it
/// waits for that before it ends, for 2 s at most, so a program can
/// simply return from `main`. Await [`close`](Self::close) to learn the outcome, and on musl and
/// Windows, where `main` cannot be made to wait.
#[derive(Clone)]
pub struct Client {
    owner: Arc<Owner>,
    view: View,
}

/// Closes the session when the last handle goes. Futures and watches do not count.
struct Owner {
    shared: Arc<Shared>,
    _final_state: FinalState,
}

#[derive(Clone)]
struct View {
    scope: Scope,
    /// The only generation of the session that may be used.
    pinned: Option<u64>,
    timeout: Option<Duration>,
}

impl Client {
    /// Starts a client, and waits until it is connected and authenticated. The adapters' `connect`
    /// functions call this.
    pub async fn connect(runtime: impl Runtime, config: impl Into<Config>) -> Result<Self> {
        let client = Self::start(runtime, config)?;
        client.connected().await?;
        Ok(client)
    }

    /// Starts a client without waiting for its connection. Fails only on an invalid setting.
    pub fn start(runtime: impl Runtime, config: impl Into<Config>) -> Result<Self> {
        Self::start_on(Arc::new(runtime), config.into())
    }

    fn start_on(runtime: Arc<dyn Runtime>, config: Config) -> Result<Self> {
        #[cfg(feature = "tls")]
        config.tls.iter().try_for_each(crate::tls::Tls::check)?;
        if config.max_queued_events == 0 {
            let error = Error::new(ErrorKind::InvalidConfig);
            return Err(error.with_detail("max_queued_events must not be 0"));
        }
        let session =
            Session::new(config.session.clone(), runtime.random(), Now::read(&*runtime).session)?;
        let scope = match &config.default_acl {
            Some(acl) => session.scope().with_default_acl(acl)?,
            None => session.scope().clone(),
        };
        let shared = Shared::new(runtime, session, &config);
        thread_exit::on_start(&shared);
        let final_state = FinalState::default();
        let meter = Meter::new(&shared, final_state.clone());
        shared.runtime.spawn(Box::pin(Driver::new(shared.clone(), &config, meter)));
        Ok(Self {
            owner: Arc::new(Owner { shared, _final_state: final_state }),
            view: View { scope, pinned: None, timeout: config.request_timeout },
        })
    }

    /// A view of the same session whose `/` is `path`. Nothing creates that node.
    pub fn chroot(&self, path: &str) -> Result<Self> {
        Ok(self.with_scope(self.scope().chroot(path)?))
    }

    /// The server's path for this client's `/`.
    pub fn root(&self) -> &str {
        self.scope().root()
    }

    /// A view of the same session in which new nodes that are given no ACL get this one.
    pub fn with_default_acl(&self, acl: &[Acl]) -> Result<Self> {
        Ok(self.with_scope(self.scope().with_default_acl(acl)?))
    }

    /// A view that belongs to the current session alone. After a renewal its requests fail as
    /// [`SessionExpired`](ErrorKind::SessionExpired), so work that rests on an ephemeral node
    /// cannot slip into the next session. It then has no [`session_id`](Self::session_id) or
    /// [`lease`](Self::lease), and cannot close or detach the new session.
    ///
    /// Statuses, counters and persistent watches belong to the client as a whole, and go on.
    #[must_use]
    pub fn pinned(&self) -> Self {
        let mut pinned = self.clone();
        pinned.view.pinned.get_or_insert_with(|| self.shared().lock().status.generation);
        pinned
    }

    /// A view of the same session in which each request ends within `timeout` of being made, in
    /// place of [`Config::request_timeout`]. `None` gives a view without one.
    #[must_use]
    pub fn with_request_timeout(&self, timeout: impl Into<Option<Duration>>) -> Self {
        let mut view = self.clone();
        view.view.timeout = timeout.into();
        view
    }

    /// The time within which each request of this view ends, if it has one.
    pub fn request_timeout(&self) -> Option<Duration> {
        self.view.timeout
    }

    /// A handle that does not keep the session open, for background tasks.
    pub fn downgrade(&self) -> WeakClient {
        WeakClient { owner: Arc::downgrade(&self.owner), view: self.view.clone() }
    }

    /// The runtime that the client runs on, for libraries that need time or tasks.
    pub fn runtime(&self) -> &Arc<dyn Runtime> {
        &self.shared().runtime
    }

    /// The one value of this type that all handles and views of the client share, for a library that
    /// keeps state for each client. The first call makes it. If it held a `Client`, the session
    /// would never close.
    pub fn extension<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut all = self.shared().extensions.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().find_map(|any| any.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Arc::<T>::default();
            all.push(new.clone());
            new
        })
    }

    #[inline]
    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.owner.shared
    }

    pub(super) fn pinned_generation(&self) -> Option<u64> {
        self.view.pinned
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.view.scope
    }

    pub(super) fn with_scope(&self, scope: Scope) -> Self {
        Self { owner: self.owner.clone(), view: View { scope, ..self.view } }
    }

    /// Fails if this view is pinned to a session that has gone.
    #[inline]
    pub(super) fn check_pin(&self, inner: &Inner) -> Result<()> {
        match self.view.pinned {
            Some(pinned) if pinned != inner.status.generation => {
                Err(Error::new(ErrorKind::SessionExpired).with_detail("a new one has replaced it"))
            }
            _ => Ok(()),
        }
    }

    /// Queues a request, with a slot for its watch if it sets one.
    #[inline]
    pub(super) fn call<T>(
        &self,
        request: &Request<'_>,
        watch: Option<WatchSlot>,
        convert: Convert<T>,
    ) -> Call<T> {
        let has_watch = watch.is_some();
        Call::new(self.shared(), self.submit(request, watch), has_watch, convert)
    }

    #[inline]
    fn submit(&self, request: &Request<'_>, watch: Option<WatchSlot>) -> Result<Slots> {
        let mut submission = Submission::from(request).scope(self.scope());
        if let Some(deadline) =
            self.view.timeout.and_then(|t| self.shared().now().session.checked_add(t))
        {
            submission = submission.deadline(deadline);
        }
        let started = Started::now(self.shared(), request);
        let mut span = RequestSpan::open(&self.shared().name, request, self.scope());
        let queued = self.shared().command(|inner| {
            self.check_pin(inner).map_err(|error| match request.path() {
                Some(path) => error.with_path(path),
                None => error,
            })?;
            let watch_key = watch.is_some().then(|| inner.watches.vacant_key());
            let slots = Slots::new(inner.calls.vacant_key(), watch_key);
            inner.session.submit(slots.token(), submission)?;
            inner.calls.insert(CallSlot::Waiting(None, started));
            if let Some(span) = span.take() {
                inner.spans.insert(slots.call(), span);
            }
            if let Some(watch) = watch {
                inner.watches.insert(watch);
            }
            Ok(slots)
        });
        queued.inspect_err(|error: &Error| {
            started.refused(self.shared(), error.kind());
            if let Some(span) = span {
                span.close(Some(error.kind()));
            }
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = self.shared().lock().status.clone();
        f.debug_struct("Client").field("root", &self.root()).field("status", &status).finish()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let now = self.shared.now().session;
        self.shared.command(|inner| inner.begin_ending(Ending::Close, now));
        thread_exit::on_unawaited_close(&self.shared);
    }
}

/// A [`Client`] that does not keep its session open.
#[derive(Clone)]
pub struct WeakClient {
    owner: Weak<Owner>,
    view: View,
}

impl WeakClient {
    /// The client, unless all its handles have been dropped.
    pub fn upgrade(&self) -> Option<Client> {
        Some(Client { owner: self.owner.upgrade()?, view: self.view.clone() })
    }
}

impl fmt::Debug for WeakClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakClient").finish_non_exhaustive()
    }
}
