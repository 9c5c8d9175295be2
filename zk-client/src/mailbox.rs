//! The bounded queue behind every stream, and the items that it carries.

use std::{collections::VecDeque, task::Waker};

use zk_proto::{Error, Status, WatchEvent};

use crate::spare_memory::is_too_much_to_keep;

/// What a [`PersistentWatch`](crate::PersistentWatch) yields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WatchUpdate {
    /// A node changed.
    Event(WatchEvent),
    /// Events may be missing here, because of a reconnect or because the reader fell behind. The
    /// watch is in place, so read again and go on.
    Gap,
}

/// What an [`EventStream`](crate::EventStream) yields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionEvent {
    /// The session changed state.
    Status(Status),
    /// A change fired one or more of the session's watches.
    Watch(WatchEvent),
    /// Items may be missing here: persistent watches were restored, or the reader fell behind.
    Gap,
}

pub(crate) trait Item: PartialEq {
    const GAP: Self;
}

impl Item for WatchUpdate {
    const GAP: Self = Self::Gap;
}

impl Item for SessionEvent {
    const GAP: Self = Self::Gap;
}

/// A reader takes at most this fraction of the limit into its own queue, so that the number of
/// unread items exceeds the limit by very little.
const READ_AHEAD_SHARE: usize = 1024;
const MOST_READ_AHEAD: usize = 64;

/// Pushing never waits. At the limit the oldest item is dropped, and the reader gets a gap instead.
pub(crate) struct Mailbox<T> {
    items: VecDeque<T>,
    limit: usize,
    overflowed: bool,
    /// Why nothing more will come.
    pub(crate) end: Option<Error>,
    pub(crate) reader: Option<Waker>,
}

impl<T: Item> Mailbox<T> {
    pub(crate) fn new(limit: usize) -> Self {
        Self { items: VecDeque::new(), limit, overflowed: false, end: None, reader: None }
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.items.len() >= self.limit
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T, to_wake: &mut Vec<Waker>) {
        if self.is_full() {
            self.items.pop_front();
            self.overflowed = true;
        }
        self.items.push_back(item);
        to_wake.extend(self.reader.take());
    }

    pub(crate) fn push_gap(&mut self, to_wake: &mut Vec<Waker>) {
        if self.items.back() != Some(&T::GAP) {
            self.push(T::GAP, to_wake);
        }
    }

    pub(crate) fn close(&mut self, why: Error, to_wake: &mut Vec<Waker>) {
        self.end = Some(why);
        to_wake.extend(self.reader.take());
    }

    /// Moves some of the next items to a reader's own queue, which it can read without the lock.
    #[inline]
    pub(crate) fn hand_over(&mut self, ahead: &mut VecDeque<T>) {
        // One item stays, so that the queue runs empty only in `pop`, which then frees its memory.
        let count = self.items.len().saturating_sub(1).min(self.limit / READ_AHEAD_SHARE);
        ahead.extend(self.items.drain(..count.min(MOST_READ_AHEAD)));
    }

    /// The next item, or the end once all are read.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Result<T, Error>> {
        if std::mem::take(&mut self.overflowed) {
            return Some(Ok(T::GAP));
        }
        let item = self.items.pop_front();
        if self.items.is_empty() && is_too_much_to_keep::<T>(self.items.capacity()) {
            self.items = VecDeque::new();
        }
        item.map(Ok).or_else(|| self.end.clone().map(Err))
    }
}
