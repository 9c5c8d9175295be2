//! The handles of watches.

use std::{
    collections::VecDeque,
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use futures_core::{FusedStream, Stream};
use zk_proto::{Result, WatchEvent};

use crate::{
    mailbox::WatchUpdate,
    shared::{Inner, Shared, Slots, WatchSlot},
    spare_memory::release,
};

/// A one-shot watch: a future of the next change.
///
/// It outlives reconnects, and fires for a change that was made meanwhile. If the session ends
/// first, it fails. Once it has resolved it goes on giving the same result, so `&mut watch` is safe
/// in a `select!` loop. Dropping it releases the watch.
#[must_use = "dropping a watch releases it"]
pub struct Watch(pub(crate) WatchGuard);

impl Watch {
    /// The watch's ending, if it has come.
    pub fn try_recv(&self) -> Option<Result<WatchEvent>> {
        self.check(&mut self.0.shared.lock()).ok()
    }

    fn check<'a>(&self, inner: &'a mut Inner) -> Result<Result<WatchEvent>, &'a mut Option<Waker>> {
        match &mut inner.watches[self.0.slots.watch()] {
            WatchSlot::Fired(event) => Ok(Ok(event.clone())),
            WatchSlot::Ended(error) => Ok(Err(error.clone())),
            WatchSlot::Waiting(waker) => Err(waker),
            WatchSlot::Persistent(_) => unreachable!("a one-shot watch has a one-shot slot"),
        }
    }
}

impl Future for Watch {
    type Output = Result<WatchEvent>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.shared.poll(cx, |inner| self.check(inner))
    }
}

/// A watch that outlives its events: every change in order, with a
/// [`Gap`](WatchUpdate::Gap) wherever some may be missing.
///
/// It ends only with an error, when the session does or the watch is removed. As a [`Stream`] it
/// yields that error once and then `None`. Dropping it releases the watch.
#[must_use = "dropping a watch releases it"]
pub struct PersistentWatch {
    guard: WatchGuard,
    /// Taken out of the mailbox and not yet yielded, so that a burst does not lock for each update.
    ahead: VecDeque<WatchUpdate>,
    error_yielded: bool,
}

impl PersistentWatch {
    pub(crate) fn new(guard: WatchGuard) -> Self {
        Self { guard, ahead: VecDeque::new(), error_yielded: false }
    }

    /// The next update. Cancel safe: dropping the future loses nothing.
    pub async fn recv(&mut self) -> Result<WatchUpdate> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// The next update, if one is waiting.
    pub fn try_recv(&mut self) -> Option<Result<WatchUpdate>> {
        let Self { guard: WatchGuard { shared, slots }, ahead, .. } = self;
        ahead.pop_front().map(Ok).or_else(|| Self::check(&mut shared.lock(), *slots, ahead).ok())
    }

    #[inline]
    fn poll_recv(&mut self, cx: &Context<'_>) -> Poll<Result<WatchUpdate>> {
        let Self { guard: WatchGuard { shared, slots }, ahead, .. } = self;
        match ahead.pop_front() {
            Some(update) => Poll::Ready(Ok(update)),
            None => shared.poll(cx, |inner| Self::check(inner, *slots, ahead)),
        }
    }

    fn check<'a>(
        inner: &'a mut Inner,
        slots: Slots,
        ahead: &mut VecDeque<WatchUpdate>,
    ) -> Result<Result<WatchUpdate>, &'a mut Option<Waker>> {
        let WatchSlot::Persistent(mailbox) = &mut inner.watches[slots.watch()] else {
            unreachable!("a persistent watch has a mailbox")
        };
        let Some(update) = mailbox.pop() else { return Err(&mut mailbox.reader) };
        mailbox.hand_over(ahead);
        Ok(update)
    }
}

impl Stream for PersistentWatch {
    type Item = Result<WatchUpdate>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.error_yielded {
            return Poll::Ready(None);
        }
        self.poll_recv(cx).map(|update| {
            self.error_yielded = update.is_err();
            Some(update)
        })
    }
}

impl FusedStream for PersistentWatch {
    fn is_terminated(&self) -> bool {
        self.error_yielded
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("ending", &self.try_recv()).finish()
    }
}

impl fmt::Debug for PersistentWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PersistentWatch").finish_non_exhaustive()
    }
}

/// Owns a watch's slot from the moment that its request is queued, and cancels the watch on drop.
pub(crate) struct WatchGuard {
    shared: Arc<Shared>,
    slots: Slots,
}

impl WatchGuard {
    pub(crate) fn new(shared: Arc<Shared>, slots: Slots) -> Self {
        Self { shared, slots }
    }
}

impl Drop for WatchGuard {
    fn drop(&mut self) {
        let _dropped_outside_the_lock = self.shared.command(|inner| {
            inner.session.unwatch(self.slots.token());
            release(&mut inner.watches, self.slots.watch())
        });
    }
}
