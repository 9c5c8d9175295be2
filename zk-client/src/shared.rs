//! What the handles and the driver share: the session, and a slot for everyone who waits on it.
//!
//! One mutex guards it all. Under that mutex there is no system call, no decoding, and no waking or
//! dropping of a waker, since any of those could run for long or come back for the lock.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker},
};

use slab::Slab;
use zk_proto::{Error, Event, Reply, Result, Scope, Session, Status, Token, WatchEvent};

use crate::{
    mailbox::{Mailbox, SessionEvent, WatchUpdate},
    runtime::Runtime,
    spare_memory::release,
};

pub(crate) struct Shared {
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) max_queued_events: usize,
    inner: Mutex<Inner>,
}

pub(crate) struct Inner {
    pub(crate) session: Session,
    /// The latest status that has been handed out. The session's own may be a step ahead.
    pub(crate) status: Status,
    pub(crate) calls: Slab<CallSlot>,
    pub(crate) watches: Slab<WatchSlot>,
    pub(crate) subscribers: Slab<Subscriber>,
    pub(crate) awaiting_room: Slab<Option<Waker>>,
    /// Set while the driver sleeps.
    pub(crate) driver: Option<Waker>,
}

pub(crate) enum CallSlot {
    Waiting(Option<Waker>),
    Answered(Result<Reply>),
    /// The future is gone. The slot stays taken until the answer, so that its token does too.
    Abandoned,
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
    pub(crate) fn new(
        runtime: Arc<dyn Runtime>,
        session: Session,
        max_queued_events: usize,
    ) -> Self {
        let inner = Inner {
            status: session.status().clone(),
            session,
            calls: Slab::new(),
            watches: Slab::new(),
            subscribers: Slab::new(),
            awaiting_room: Slab::new(),
            driver: None,
        };
        Self { runtime, max_queued_events, inner: Mutex::new(inner) }
    }

    /// Ignores poison, so that a panic elsewhere cannot keep the waiting callers from their ending.
    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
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
    ///
    /// Changes of state also go to `statuses`, to be logged outside the lock.
    pub(crate) fn dispatch(&mut self, statuses: &mut Vec<Status>, to_wake: &mut Vec<Waker>) {
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Completed { token, result } => {
                    self.answer(Slots::of(token), result, to_wake)
                }
                Event::Watch { token, event } => self.fire(Slots::of(token), Ok(event), to_wake),
                Event::WatchEnded { token, error } => {
                    self.fire(Slots::of(token), Err(error), to_wake)
                }
                Event::Gap { token } => self.report_gap(Slots::of(token), to_wake),
                Event::Notification(event) => self.broadcast(&event, to_wake),
                Event::State(status) => {
                    self.change_status(status.clone(), to_wake);
                    statuses.push(status);
                }
                _ => {}
            }
        }
        // The end of the session empties the queue, so this wakes them for that too.
        if !self.awaiting_room.is_empty() && self.session.has_room() {
            to_wake.extend(self.awaiting_room.iter_mut().filter_map(|(_, waker)| waker.take()));
        }
    }

    #[inline]
    fn answer(&mut self, slots: Slots, result: Result<Reply>, to_wake: &mut Vec<Waker>) {
        let slot = &mut self.calls[slots.call()];
        match mem::replace(slot, CallSlot::Answered(result)) {
            CallSlot::Waiting(waker) => to_wake.extend(waker),
            _ => _ = release(&mut self.calls, slots.call()),
        }
    }

    #[inline]
    fn fire(&mut self, slots: Slots, outcome: Result<WatchEvent>, to_wake: &mut Vec<Waker>) {
        match (self.watches.get_mut(slots.watch()), outcome) {
            (Some(WatchSlot::Persistent(mailbox)), Ok(event)) => {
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
        self.status = status;
    }
}

/// Whatever owns a slot also holds a reference to this, so a slot that is still taken has leaked.
impl Drop for Inner {
    fn drop(&mut self) {
        let Self { calls, watches, subscribers, awaiting_room, .. } = self;
        let taken = [calls.len(), watches.len(), subscribers.len(), awaiting_room.len()];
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
