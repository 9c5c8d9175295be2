//! State that a background task shares with its handles.

use std::sync::{Mutex, MutexGuard, PoisonError};

use event_listener::{Event, EventListener};

/// A value that can be awaited.
#[derive(Debug, Default)]
pub(crate) struct Watched<T> {
    value: Mutex<T>,
    changed: Event,
}

impl<T> Watched<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: Event::new() }
    }

    /// For looks, and for changes that nobody waits for.
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the value, and wakes all who wait.
    pub(crate) fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify(usize::MAX);
        result
    }

    /// Resolves at the next change after this call.
    pub(crate) fn listen(&self) -> EventListener {
        self.changed.listen()
    }

    /// Waits until `look` finds something. Cancel safe.
    pub(crate) async fn wait<R>(&self, mut look: impl FnMut(&mut T) -> Option<R>) -> R {
        // The listener is made between two looks, so that no change slips through.
        let mut listener = None;
        loop {
            if let Some(found) = look(&mut self.lock()) {
                return found;
            }
            match listener.take() {
                None => listener = Some(self.listen()),
                Some(listener) => listener.await,
            }
        }
    }
}
