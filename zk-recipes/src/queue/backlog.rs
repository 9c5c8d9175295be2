//! The names of a queue's items, which are listed once and then follow the server's events.
//!
//! It has no task. Whoever looks takes in the events that have come, and after too many of those the
//! client's watch reports a gap, and the names are listed again. A server before 3.6 does not say
//! which child has changed, so there each change means a new listing.

use std::{
    collections::BTreeSet,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Wake, Waker},
};

use async_lock::Semaphore;
use event_listener::{Event, EventListener};
use futures_lite::StreamExt;
use zk_client::{
    Client, ErrorKind, EventKind, PersistentWatch, Result, Watch, WatchMode, WatchUpdate,
};

use crate::{error::unless, path, retrying::RetryingClient};

#[derive(Debug)]
pub(super) struct Backlog {
    path: String,
    state: Mutex<State>,
    /// Lets one taker list for all. `async_lock`'s mutex would not do, since it reads the real clock.
    listing: Semaphore,
    listeners: Arc<Listeners>,
}

#[derive(Debug, Default)]
struct State {
    names: BTreeSet<Box<str>>,
    /// How many have gone in all.
    deletions: usize,
    /// `None` while the names are out of date.
    changes: Option<Changes>,
}

#[derive(Debug)]
enum Changes {
    Each(PersistentWatch),
    Any(Watch),
}

/// A watch has room for one waker, and this one wakes every taker.
#[derive(Debug, Default)]
struct Listeners(Event);

impl Wake for Listeners {
    fn wake(self: Arc<Self>) {
        self.0.notify(usize::MAX);
    }
}

impl Backlog {
    pub(super) fn new(path: &str) -> Self {
        let (state, listeners) = Default::default();
        Self { path: path.into(), state, listing: Semaphore::new(1), listeners }
    }

    /// Resolves when the names may have changed since the next call of [`read`](Self::read).
    pub(super) fn listen(&self) -> EventListener {
        self.listeners.0.listen()
    }

    /// Shows `look` the names in order, with every change that came before the session's latest reply.
    pub(super) async fn read<T>(
        &self,
        retrying: &RetryingClient,
        look: impl FnOnce(&BTreeSet<Box<str>>) -> T,
    ) -> Result<T> {
        let _turn = self.listing.acquire().await;
        if self.updated().changes.is_none() {
            let (names, changes) = retrying.idempotent(|it| list(it.clone(), &self.path)).await?;
            let mut state = self.lock();
            state.deletions += state.names.difference(&names).count();
            (state.names, state.changes) = (names, Some(changes));
        }
        let state = self.updated();
        if state.changes.is_none() {
            // Under constant writes every listing is out of date at once. The taker uses this one, and
            // the listeners are told to look again.
            self.listeners.wake_by_ref();
        }
        Ok(look(&state.names))
    }

    /// How many items have been seen to go.
    pub(super) fn deletions(&self) -> usize {
        self.lock().deletions
    }

    /// For an item that turned out to be gone. Servers may keep quiet about one that is unreadable.
    pub(super) fn forget(&self, name: &str) {
        self.lock().names.remove(name);
    }

    fn updated(&self) -> MutexGuard<'_, State> {
        let (mut guard, waker) = (self.lock(), Waker::from(self.listeners.clone()));
        let (state, cx) = (&mut *guard, &mut Context::from_waker(&waker));
        let is_current = match &mut state.changes {
            None => false,
            Some(Changes::Any(watch)) => Pin::new(watch).poll(cx).is_pending(),
            Some(Changes::Each(watch)) => loop {
                let event = match watch.poll_next(cx) {
                    Poll::Pending => break true,
                    Poll::Ready(Some(Ok(WatchUpdate::Event(event)))) => event,
                    Poll::Ready(_) => break false,
                };
                match event.kind() {
                    EventKind::Deleted if event.path() == self.path => break false,
                    _ if path::parent(event.path()) != self.path => {}
                    EventKind::Created => _ = state.names.insert(path::name(event.path()).into()),
                    EventKind::Deleted => {
                        state.deletions += usize::from(state.names.remove(path::name(event.path())))
                    }
                    _ => {}
                }
            },
        };
        state.changes.take_if(|_| !is_current);
        guard
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Events from before the listing do no harm, since the last one for each name is right.
async fn list(session: Client, path: &str) -> Result<(BTreeSet<Box<str>>, Changes)> {
    let watch = session.add_watch(path, WatchMode::Recursive).await;
    let (children, changes) = match unless(ErrorKind::Unimplemented, watch)? {
        Some(watch) => (session.get_children(path).await?, Changes::Each(watch)),
        None => session.watch_children(path).await.map(|(it, watch)| (it, Changes::Any(watch)))?,
    };
    Ok((children.iter().map(Into::into).collect(), changes))
}
