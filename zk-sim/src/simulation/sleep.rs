//! Waiting for virtual time.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::agenda::{Event, Slot};
use super::state::Shared;

/// Leaves no wake-up behind when dropped, as a stray one could hide one that was lost.
pub(super) struct Sleep {
    shared: Arc<Shared>,
    until: Duration,
    slot: Option<Slot>,
}

impl Sleep {
    pub(super) fn until(shared: &Arc<Shared>, until: Duration) -> Self {
        Self { shared: shared.clone(), until, slot: None }
    }

    pub(super) fn lasting(shared: &Arc<Shared>, length: Duration) -> Self {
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
        let agenda = &mut this.shared.state().agenda;
        if let Some(stale) = this.slot.take_if(|slot| !agenda.wakes(*slot, cx.waker())) {
            agenda.remove(stale);
        }
        this.slot.get_or_insert_with(|| agenda.add(this.until, Event::Wake(cx.waker().clone())));
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(slot) = self.slot {
            self.shared.state().agenda.remove(slot);
        }
    }
}
