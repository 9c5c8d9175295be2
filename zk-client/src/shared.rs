//! What the handles and the driver share: the session, and a slot for everyone who waits on it.
//!
//! One mutex guards it all. Under that mutex there is no system call, no decoding, and no waking or
//! dropping of a waker, since any of those could run for long or come back for the lock.

use std::{
    any::Any,
    collections::BTreeMap,
    future::poll_fn,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use slab::Slab;
use zk_proto::{
    Error, ErrorKind, Event, Reply, Result, Scope, Session, State, Status, Token, WatchEvent,
};

use crate::{
    clock::Now,
    config::Config,
    deferred::Deferred,
    mailbox::{Mailbox, SessionEvent, WatchUpdate},
    observe::{RequestSpan, Started, StateLog, Tally},
    runtime::Runtime,
    spare_memory::release,
    thread_exit::ThreadKey,
};

pub(crate) struct Shared {
    /// A thread refers to the session weakly through this. A weak reference straight to the session would
    /// keep all of its allocation until that thread ends.
    pub(crate) weak_self: Arc<Weak<Self>>,
    pub(crate) name: Arc<str>,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) max_queued_events: usize,
    pub(crate) close_timeout: Duration,
    /// One value for each type that was given to [`Client::extension`](crate::Client::extension).
    pub(crate) extensions: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    inner: Mutex<Inner>,
}

pub(crate) struct Inner {
    pub(crate) session: Session,
    /// The latest status that has been handed out. The session's own may be a step ahead.
    pub(crate) status: Status,
    pub(crate) calls: Slab<CallSlot>,
    /// The spans of the calls that have one, by the keys of their slots.
    pub(crate) spans: BTreeMap<usize, RequestSpan>,
    pub(crate) watches: Slab<WatchSlot>,
    pub(crate) subscribers: Slab<Subscriber>,
    /// The tasks in [`Shared::wait_until`].
    waiters: Slab<(Awaits, Option<Waker>)>,
    /// How many [`Lease`](crate::Lease) handles there are for each generation of the session.
    pub(crate) lease_handles: BTreeMap<u64, usize>,
    /// When the application last asked for the lease without holding a handle.
    pub(crate) lease_asked_at: Option<Instant>,
    /// Since when the session has been waiting for a server, and how many bytes it had had by then.
    pub(crate) unanswered_since: Option<(Instant, u64)>,
    /// Set while the driver sleeps, or the task that drains its connection.
    pub(crate) driver: Option<Waker>,
    /// Where the driver last ran, for as long as it lives.
    pub(crate) driver_thread: Option<ThreadKey>,
    /// How many requests have been answered or have failed.
    pub(crate) ended_requests: u64,
    /// How the application first asked for the session to end.
    pub(crate) ending: Option<Ending>,
    /// Whether the driver has gone and left its connection to a task that is still running.
    pub(crate) is_draining: bool,
    /// Whether the main thread has begun its wait at exit.
    pub(crate) is_process_ending: bool,
    /// When an ending thread first waited for the session's close, on the machine's clock.
    pub(crate) close_awaited_since: Option<Instant>,
    pub(crate) tally: Tally,
    log: StateLog,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Close,
    Detach,
}

#[derive(Clone, Copy)]
pub(crate) enum Awaits {
    AnyChange,
    Room,
    LeaseOtherThan(Option<Instant>),
}

pub(crate) enum CallSlot {
    Waiting(Option<Waker>, Started),
    Answered(Result<Reply>),
    /// The future is gone. The slot stays taken until the answer, so that its token does too.
    Abandoned(Started),
}

pub(crate) enum WatchSlot {
    Waiting(Option<Waker>),
    Fired(WatchEvent),
    Ended(Error),
    Persistent(Box<Mailbox<WatchUpdate>>),
}

pub(crate) struct Subscriber {
    /// Where it wants watch events from, if it wants any.
    pub(crate) scope: Option<Scope>,
    pub(crate) mailbox: Mailbox<SessionEvent>,
}

/// The keys of a request's two slots, packed into its token: the watch's in the high half, and the
/// call's in the low half.
#[derive(Clone, Copy)]
pub(crate) struct Slots(u64);

impl Slots {
    pub(crate) fn new(call: usize, watch: Option<usize>) -> Self {
        Self(watch.map_or(u32::MAX.into(), |watch| watch as u64) << 32 | call as u64)
    }

    fn of(Token(token): Token) -> Self {
        Self(token)
    }

    pub(crate) fn token(self) -> Token {
        Token(self.0)
    }

    pub(crate) fn call(self) -> usize {
        self.0 as u32 as usize
    }

    pub(crate) fn watch(self) -> usize {
        (self.0 >> 32) as usize
    }
}

impl Shared {
    pub(crate) fn new(runtime: Arc<dyn Runtime>, session: Session, config: &Config) -> Arc<Self> {
        let inner = Inner {
            status: session.status().clone(),
            session,
            calls: Slab::new(),
            spans: BTreeMap::new(),
            watches: Slab::new(),
            subscribers: Slab::new(),
            waiters: Slab::new(),
            lease_handles: BTreeMap::new(),
            lease_asked_at: None,
            unanswered_since: None,
            driver: None,
            driver_thread: None,
            ended_requests: 0,
            ending: None,
            is_draining: false,
            is_process_ending: false,
            close_awaited_since: None,
            tally: Tally::default(),
            log: StateLog::new(config.name.clone()),
        };
        Arc::new_cyclic(|this| Self {
            weak_self: Arc::new(this.clone()),
            name: config.name.clone(),
            runtime,
            max_queued_events: config.max_queued_events,
            close_timeout: config.session.close_timeout,
            extensions: Mutex::default(),
            inner: Mutex::new(inner),
        })
    }

    /// Ignores poison, so that waiting calls still complete after a panic elsewhere.
    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn now(&self) -> Now {
        Now::read(&*self.runtime)
    }

    /// Like [`lock`](Self::lock), for reading the status. After a pause of the process the driver
    /// may not have run yet, so this first gives up a connection that has been silent for too long.
    pub(crate) fn lock_up_to_date(&self) -> MutexGuard<'_, Inner> {
        let now = self.now();
        let mut inner = self.lock();
        if !inner.session.is_silent(now.session) {
            return inner;
        }
        let mut deferred = Deferred::default();
        inner.session.handle_timeout(now.session);
        inner.dispatch(now, &mut deferred);
        deferred.to_wake.extend(inner.driver.take());
        drop(inner);
        deferred.run();
        self.lock()
    }

    /// The lease on the runtime's clock, unless the session is no longer of this `generation`.
    pub(crate) fn lease(&self, generation: Option<u64>) -> Option<Instant> {
        let inner = self.lock();
        let is_current =
            generation.is_none_or(|wanted| wanted == inner.session.status().generation);
        let end = inner.session.lease().filter(|_| is_current);
        drop(inner);
        self.now().to_runtime(end?)
    }

    /// Waits for `is_met`, which is checked again whenever the driver finds what the task `awaits`.
    pub(crate) async fn wait_until(&self, awaits: Awaits, is_met: impl Fn() -> bool) {
        struct Waiter<'a>(&'a Shared, usize);

        impl Drop for Waiter<'_> {
            fn drop(&mut self) {
                let _dropped_outside_the_lock = self.0.lock().waiters.remove(self.1);
            }
        }

        if is_met() {
            return;
        }
        let waiter = Waiter(self, self.lock().waiters.insert((awaits, None)));
        poll_fn(|cx| {
            // The waker is stored first, so that a change right after the check is not missed.
            _ = self.poll::<()>(cx, |inner| Err(&mut inner.waiters[waiter.1].1));
            if is_met() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// Changes the session, and has the driver act on that.
    #[inline]
    pub(crate) fn command<T>(&self, change: impl FnOnce(&mut Inner) -> T) -> T {
        let mut inner = self.lock();
        let result = change(&mut inner);
        let driver = inner.driver.take();
        drop(inner);
        if let Some(driver) = driver {
            driver.wake();
        }
        result
    }

    /// Polls a slot. `check` gives the slot's value or, if it has none yet, where to store the waker.
    #[inline]
    pub(crate) fn poll<T>(
        &self,
        cx: &Context<'_>,
        check: impl FnOnce(&mut Inner) -> Result<T, &mut Option<Waker>>,
    ) -> Poll<T> {
        let mut inner = self.lock();
        let replaced = match check(&mut inner) {
            Ok(value) => return Poll::Ready(value),
            Err(place) => register(place, cx),
        };
        drop(inner);
        drop(replaced);
        Poll::Pending
    }
}

/// Stores the task's waker, and gives back one that must be dropped outside the lock.
#[inline]
pub(crate) fn register(place: &mut Option<Waker>, cx: &Context<'_>) -> Option<Waker> {
    match place {
        Some(waker) if waker.will_wake(cx.waker()) => None,
        _ => place.replace(cx.waker().clone()),
    }
}

impl Inner {
    /// Puts all of the session's events into their slots, in wire order and under one hold of the
    /// lock. So when a request resolves, every earlier notification is already visible.
    pub(crate) fn dispatch(&mut self, now: Now, deferred: &mut Deferred) {
        let Deferred { to_log, to_close, to_wake } = deferred;
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Completed { token, result } => {
                    let slots = Slots::of(token);
                    if !self.spans.is_empty() {
                        let span = self.spans.remove(&slots.call());
                        to_close.extend(span.map(|span| (span, error_kind(&result))));
                    }
                    self.answer(slots, result, to_wake)
                }
                Event::Watch { token, event } => {
                    self.tally.watch_event(event.kind());
                    self.fire(Slots::of(token), Ok(event), to_wake)
                }
                Event::WatchEnded { token, error } => {
                    self.fire(Slots::of(token), Err(error), to_wake)
                }
                Event::Gap { token } => self.report_gap(Slots::of(token), to_wake),
                Event::Notification(event) => self.broadcast(&event, to_wake),
                Event::State(status) => {
                    self.change_status(status.clone(), to_wake);
                    to_log.push(self.log.entry(status, now.session));
                }
                _ => {}
            }
        }
        self.note_unanswered(now.session);
        // The end of the session empties the queue and ends the lease, so it wakes them all too.
        if !self.waiters.is_empty() {
            let lease = self.session.lease().and_then(|end| now.to_runtime(end));
            let has_room = self.session.has_room();
            let wakes = |awaits: Awaits| match awaits {
                Awaits::AnyChange => true,
                Awaits::Room => has_room,
                Awaits::LeaseOtherThan(seen) => seen != lease,
            };
            let woken = self.waiters.iter_mut().filter(|(_, (awaits, _))| wakes(*awaits));
            to_wake.extend(woken.filter_map(|(_, (_, waker))| waker.take()));
        }
    }

    pub(crate) fn begin_ending(&mut self, ending: Ending, now: Instant) {
        match self.ending.get_or_insert(ending) {
            Ending::Close => self.session.close(now),
            Ending::Detach => self.session.detach(now),
        }
    }

    /// Asking for the lease keeps it renewed for one session timeout, so that a program which polls
    /// it needs no handle.
    pub(crate) fn wants_lease(&self, now: Instant) -> bool {
        self.lease_handles.contains_key(&self.status.generation)
            || self.lease_asked_at.is_some_and(|asked| now < asked + self.status.timeout)
    }

    #[inline]
    fn note_unanswered(&mut self, now: Instant) {
        let (stats, is_connected) = (self.session.stats(), self.status.state == State::Connected);
        self.unanswered_since = match self.unanswered_since {
            _ if is_connected && stats.outstanding_requests == 0 => None,
            Some((_, bytes)) if !is_connected || bytes == stats.bytes_received => return,
            _ => Some((now, stats.bytes_received)),
        };
    }

    #[inline]
    fn answer(&mut self, slots: Slots, result: Result<Reply>, to_wake: &mut Vec<Waker>) {
        self.ended_requests += 1;
        let slot = &mut self.calls[slots.call()];
        if let CallSlot::Waiting(_, started) | CallSlot::Abandoned(started) = *slot {
            self.tally.request(started, error_kind(&result));
        }
        match mem::replace(slot, CallSlot::Answered(result)) {
            CallSlot::Waiting(waker, _) => to_wake.extend(waker),
            _ => _ = release(&mut self.calls, slots.call()),
        }
    }

    #[inline]
    fn fire(&mut self, slots: Slots, outcome: Result<WatchEvent>, to_wake: &mut Vec<Waker>) {
        match (self.watches.get_mut(slots.watch()), outcome) {
            (Some(WatchSlot::Persistent(mailbox)), Ok(event)) => {
                if mailbox.is_full() {
                    self.tally.dropped_watch_event();
                }
                mailbox.push(WatchUpdate::Event(event), to_wake);
            }
            (Some(WatchSlot::Persistent(mailbox)), Err(error)) => mailbox.close(error, to_wake),
            (Some(slot), outcome) => {
                let ending = outcome.map_or_else(WatchSlot::Ended, WatchSlot::Fired);
                if let WatchSlot::Waiting(waker) = mem::replace(slot, ending) {
                    to_wake.extend(waker);
                }
            }
            (None, _) => {}
        }
    }

    fn report_gap(&mut self, slots: Slots, to_wake: &mut Vec<Waker>) {
        if let Some(WatchSlot::Persistent(mailbox)) = self.watches.get_mut(slots.watch()) {
            self.tally.watch_gap();
            mailbox.push_gap(to_wake);
        }
        for (_, subscriber) in self.subscribers.iter_mut().filter(|(_, s)| s.scope.is_some()) {
            subscriber.mailbox.push_gap(to_wake);
        }
    }

    fn broadcast(&mut self, event: &WatchEvent, to_wake: &mut Vec<Waker>) {
        for (_, Subscriber { scope, mailbox }) in &mut self.subscribers {
            if let Some(event) = scope.as_ref().and_then(|scope| event.within(scope)) {
                mailbox.push(SessionEvent::Watch(event), to_wake);
            }
        }
    }

    fn change_status(&mut self, status: Status, to_wake: &mut Vec<Waker>) {
        for (_, subscriber) in &mut self.subscribers {
            subscriber.push_status(&status, to_wake);
        }
        self.tally.state_change(status.state);
        self.status = status;
    }
}

#[inline]
fn error_kind(result: &Result<Reply>) -> Option<ErrorKind> {
    result.as_ref().err().map(Error::kind)
}

/// Whatever owns a slot also holds a reference to this, so a slot that is still taken has leaked.
impl Drop for Inner {
    fn drop(&mut self) {
        let Self { calls, watches, subscribers, waiters, .. } = self;
        let taken = [calls.len(), watches.len(), subscribers.len(), waiters.len()];
        debug_assert!(taken == [0; 4] || std::thread::panicking(), "leaked: slots {taken:?}");
    }
}

impl Subscriber {
    pub(crate) fn push_status(&mut self, status: &Status, to_wake: &mut Vec<Waker>) {
        self.mailbox.push(SessionEvent::Status(status.clone()), to_wake);
        if status.is_final {
            self.mailbox.close(status.cause.clone().into(), to_wake);
        }
    }
}
