//! Waiting for virtual time.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::event_queue::{Event, EventKey};
use super::state::Shared;

/// Dropping this cancels its wake-up. A stray wake-up would poll the task again, and could hide a
/// bug in which the client fails to wake it.
pub(super) struct Sleep {
    shared: Arc<Shared>,
    until: Duration,
    key: Option<EventKey>,
}

impl Sleep {
    pub(super) fn until(shared: &Arc<Shared>, until: Duration) -> Self {
        Self { shared: shared.clone(), until, key: None }
    }

    pub(super) fn for_duration(shared: &Arc<Shared>, length: Duration) -> Self {
        Self::until(shared, shared.elapsed().saturating_add(length))
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        if this.until <= this.shared.elapsed() {
            return Poll::Ready(());
        }
        let events = &mut this.shared.state().events;
        if let Some(stale) = this.key.take_if(|key| !events.wakes(*key, cx.waker())) {
            events.remove(stale);
        }
        this.key.get_or_insert_with(|| events.add(this.until, Event::Wake(cx.waker().clone())));
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.shared.state().events.remove(key);
        }
    }
}
