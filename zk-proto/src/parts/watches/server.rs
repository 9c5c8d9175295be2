//! What the current connection's server holds, and what to ask of it.
//!
//! Before 3.9 the server keeps one mode for each path and the last registration wins, so a careless
//! one-shot watch silently kills a persistent one. Servers do not tell their version, so these
//! rules hold for all of them:
//!
//! - Where a persistent watch already brings the events, a one-shot watch stays in the client.
//! - A path with a persistent and a recursive watch gets the recursive one last. A newer server keeps
//!   both, and for an older one `route` infers the events that only the persistent one would get.
//! - Nothing is removed from a path until its last watcher has gone, and then everything is.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{Kind, Stage, Watches, count_down};
use crate::wire::{Packet, SetWatches, code};
use crate::{ErrorKind, Event, Request, Token, WatchMode, spare_memory::release_if_empty};

/// The server forgets all of this with the connection.
#[derive(Default)]
pub(super) struct OnServer {
    /// The paths on which the server holds a watch that has to be removed: a persistent one of the
    /// given mode, or with `None` a one-shot watch that was cancelled.
    pub(super) held: BTreeMap<Arc<str>, Option<WatchMode>>,
    /// Paths in `held` whose last watcher has gone.
    pub(super) to_release: VecDeque<Arc<str>>,
    /// How many of the application's removals await their reply, for each path. Notifications that
    /// come before that reply still stem from the watches that it removes.
    removing: BTreeMap<Arc<str>, usize>,
    /// The zxid of the latest reply to an add-watch.
    pub(super) added_at: i64,
    /// The parent whose `ChildrenChanged` was inferred from the previous frame.
    pub(super) inferred: Option<Arc<str>>,
}

impl OnServer {
    /// The table's copy of `path`, if the server may be holding a recursive watch on it.
    #[inline]
    pub(super) fn possibly_recursive(&self, path: &str) -> Option<&Arc<str>> {
        match self.held.get_key_value(path) {
            Some((path, Some(WatchMode::Recursive))) => Some(path),
            _ => self.removing.get_key_value(path).map(|(path, _)| path),
        }
    }
}

impl Watches {
    pub(crate) fn mode_on_server(&self, path: &str) -> Option<WatchMode> {
        self.server.held.get(path).copied().flatten()
    }

    /// A watched read is being sent. Tells whether it should ask the server for the watch.
    pub(crate) fn send_read(&mut self, token: Token, path: &str, kind: Kind) -> bool {
        self.mark_sent(token)
            && match self.mode_on_server(path) {
                None => true,
                Some(WatchMode::Recursive) => kind == Kind::Child,
                Some(WatchMode::Persistent) => false,
            }
    }

    /// An add-watch is being sent. Gives what to ask for, and tells whether that overwrites a
    /// child watch, which must then be set again right behind it.
    pub(crate) fn send_add<'a>(
        &mut self,
        token: Token,
        path: &'a Arc<str>,
        wanted: WatchMode,
    ) -> (Packet<'a>, bool) {
        // A watch that was cancelled while its request waited is removed right behind that request.
        if !self.mark_sent(token) {
            self.server.to_release.push_back(path.clone());
        }
        let mode = self.mode_on_server(path).map_or(wanted, |held| held.max(wanted));
        self.server.held.insert(path.clone(), Some(mode));
        let has_child_watch =
            self.on_path(path).any(|w| w.kind == Kind::Child && w.stage != Stage::Queued);
        let add = if mode == wanted {
            Packet::Request(Request::AddWatch { path, mode })
        } else {
            // This sets both modes in one step. Between two adds, an older server would miss events.
            let (persistent, recursive) = (vec![&**path], vec![&**path]);
            Packet::SetWatches(SetWatches { persistent, recursive, ..SetWatches::default() })
        };
        (add, mode == WatchMode::Recursive && has_child_watch)
    }

    /// Takes the reply to an add-watch, and tells whether the server's watches can still be trusted.
    pub(crate) fn on_added(&mut self, path: &str, zxid: i64, err: i32) -> bool {
        if err == 0 {
            self.server.added_at = zxid;
        }
        err == 0 || self.survives_failed_change(path)
    }

    /// The application's own removal of all watches on a path is being sent.
    pub(crate) fn send_removal(&mut self, path: &Arc<str>) {
        self.server.held.remove(path);
        *self.server.removing.entry(path.clone()).or_default() += 1;
    }

    /// Takes the reply to such a removal, and tells whether the server's watches can still be
    /// trusted.
    pub(crate) fn on_removed(
        &mut self,
        path: &Arc<str>,
        err: i32,
        events: &mut VecDeque<Event>,
    ) -> bool {
        count_down(&mut self.server.removing, path);
        if err != 0 && err != code::NO_WATCHER {
            return self.survives_failed_change(path);
        }
        let armed = self.on_path(path).filter(|w| w.stage == Stage::Armed).map(|w| w.token);
        self.end(armed.collect(), &ErrorKind::WatchRemoved.into(), events);
        true
    }

    /// The next path whose watches are to be removed from the server.
    #[inline]
    pub(crate) fn next_release(&mut self) -> Option<Arc<str>> {
        while let Some(path) = self.server.to_release.pop_front() {
            release_if_empty(&mut self.server.to_release);
            // If the path has a watcher again, it is queued anew when that one goes.
            if !self.by_path.contains_key(&path) && self.server.held.remove(&path).is_some() {
                return Some(path);
            }
        }
        None
    }

    /// Tells whether the watch is still wanted.
    fn mark_sent(&mut self, token: Token) -> bool {
        self.find(token).map(|(_, watcher)| watcher.stage = Stage::Sent).is_some()
    }

    /// A change to the server's watches on a path has failed, so later reads must not rely on it.
    /// If a read that was already sent may have, only a new connection sets the watches right.
    fn survives_failed_change(&mut self, path: &str) -> bool {
        if let Some(mode) = self.server.held.get_mut(path) {
            *mode = None;
        }
        self.on_path(path).all(|watcher| watcher.stage == Stage::Queued)
    }
}
