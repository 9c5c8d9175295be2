//! Streams of what happens to a whole session.

use std::{
    fmt,
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_core::Stream;
use zk_proto::{Scope, Status};

use crate::{
    mailbox::{Mailbox, SessionEvent},
    shared::{Shared, Subscriber},
};

/// Few are enough, because each status has counters from which a reader can tell what it missed.
const QUEUED_STATUSES: usize = 64;

/// The session's current status, and then each change. It ends after a final one.
///
/// A slow reader gets the latest 64, and can tell from [`Status::generation`] and
/// [`Status::connections`] what it missed.
#[derive(Debug)]
#[must_use]
pub struct StatusStream(EventStream);

impl StatusStream {
    pub(crate) fn new(shared: &Arc<Shared>) -> Self {
        Self(EventStream::subscribe(shared, None, QUEUED_STATUSES))
    }

    /// The next status, or `None` after the final one. Cancel safe.
    pub async fn recv(&mut self) -> Option<Status> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// The next status, if one is waiting.
    pub fn try_recv(&mut self) -> Option<Status> {
        std::iter::from_fn(|| self.0.try_recv()).find_map(|event| match event {
            SessionEvent::Status(status) => Some(status),
            _ => None,
        })
    }

    /// The final status, once there is one.
    pub(crate) async fn last(mut self) -> Status {
        while self.recv().await.is_some() {}
        self.0.shared.lock().status.clone()
    }
}

impl Stream for StatusStream {
    type Item = Status;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Status>> {
        loop {
            match ready!(Pin::new(&mut self.0).poll_next(cx)) {
                Some(SessionEvent::Status(status)) => return Poll::Ready(Some(status)),
                Some(_) => {}
                None => return Poll::Ready(None),
            }
        }
    }
}

/// The session's current status, and then all state changes and watch events in wire order. It
/// ends after a final status.
///
/// It sets no watch itself: it reports each change that fires a live [`Watch`](crate::Watch) or
/// [`PersistentWatch`](crate::PersistentWatch) once, if the node is inside the client's chroot.
#[must_use]
pub struct EventStream {
    shared: Arc<Shared>,
    key: usize,
}

impl EventStream {
    pub(crate) fn new(shared: &Arc<Shared>, scope: Scope) -> Self {
        Self::subscribe(shared, Some(scope), shared.max_queued_events)
    }

    /// The next event, or `None` after the final status. Cancel safe.
    pub async fn recv(&mut self) -> Option<SessionEvent> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// The next event, if one is waiting.
    pub fn try_recv(&mut self) -> Option<SessionEvent> {
        self.shared.lock().subscribers[self.key].mailbox.pop()?.ok()
    }

    fn subscribe(shared: &Arc<Shared>, scope: Option<Scope>, limit: usize) -> Self {
        let mut inner = shared.lock_up_to_date();
        if scope.is_some() {
            inner.session.report_notifications(true);
        }
        let mut subscriber = Subscriber { scope, mailbox: Mailbox::new(limit) };
        subscriber.push_status(&inner.status, &mut Vec::new());
        Self { shared: shared.clone(), key: inner.subscribers.insert(subscriber) }
    }
}

impl Stream for EventStream {
    type Item = SessionEvent;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<SessionEvent>> {
        self.shared.poll(cx, |inner| {
            let mailbox = &mut inner.subscribers[self.key].mailbox;
            mailbox.pop().map(Result::ok).ok_or(&mut mailbox.reader)
        })
    }
}

impl Drop for EventStream {
    fn drop(&mut self) {
        let mut inner = self.shared.lock();
        let subscriber = inner.subscribers.remove(self.key);
        if subscriber.scope.is_some() {
            let still_wanted = inner.subscribers.iter().any(|(_, other)| other.scope.is_some());
            inner.session.report_notifications(still_wanted);
        }
        drop(inner);
        drop(subscriber);
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream").finish_non_exhaustive()
    }
}
