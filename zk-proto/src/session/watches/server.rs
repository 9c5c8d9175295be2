//! What to ask of the server, so that watches on one path never disturb each other.
//!
//! - Where a lasting watch already brings the events, a one-shot watch stays in the client.
//! - A path with both lasting kinds is recursive on the server, and `route` infers the rest.
//! - Nothing is removed from a path until its last watcher has gone, and then everything is.

use std::sync::Arc;

use super::{
    table::{Watches, trim},
    watcher::{Kind, Stage, Watchers},
};
use crate::{session::event::Token, watch::WatchMode};

/// How to send an add-watch.
pub(in crate::session) struct Add {
    pub(in crate::session) mode: WatchMode,
    /// A path whose child watch must be set again behind it, as a recursive watch overwrites that.
    pub(in crate::session) rearm_children: Option<Arc<str>>,
}

impl Watches {
    /// Whether a read that is being sent should carry the watch flag.
    pub(in crate::session) fn send_read(&mut self, token: Token) -> bool {
        let Some((path, watcher)) = self.find(token) else { return false };
        watcher.stage = Stage::Sent;
        let (path, kind) = (path.clone(), watcher.kind);
        match self.mode_on_server(&path) {
            None => true,
            Some(WatchMode::Recursive) => kind == Kind::Child,
            Some(WatchMode::Persistent) => false,
        }
    }

    pub(in crate::session) fn send_add(
        &mut self,
        token: Token,
        path: &str,
        recursive: bool,
    ) -> Add {
        let key: Arc<str> = match self.find(token) {
            Some((key, watcher)) => {
                watcher.stage = Stage::Sent;
                key.clone()
            }
            // It was cancelled while it waited, and is taken back right behind.
            None => {
                self.to_release.push_back(path.into());
                path.into()
            }
        };
        let recursive = recursive || self.mode_on_server(path) == Some(WatchMode::Recursive);
        let mode = if recursive { WatchMode::Recursive } else { WatchMode::Persistent };
        self.lingering.insert(key.clone(), Some(mode));

        let mut watchers = self.by_path.get(path).into_iter().flat_map(Watchers::iter);
        let rearm =
            recursive && watchers.any(|w| w.kind == Kind::Child && w.stage != Stage::Queued);
        if rearm {
            self.rearming.push_back(key.clone());
        }
        Add { mode, rearm_children: rearm.then_some(key) }
    }

    /// The application's own removal of all watches on a path is being sent.
    pub(in crate::session) fn send_removal(&mut self, path: &str) {
        self.lingering.remove(path);
        *self.removing.entry(path.into()).or_default() += 1;
    }

    /// Such a removal has been answered, for better or worse.
    pub(in crate::session) fn finish_removal(&mut self, path: &str) {
        match self.removing.get_mut(path) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.removing.remove(path),
        }
    }

    /// The table's copy of `path`, if the server may be holding a recursive watch on it.
    #[inline]
    pub(super) fn possibly_recursive(&self, path: &str) -> Option<&Arc<str>> {
        match self.lingering.get_key_value(path) {
            Some((path, Some(WatchMode::Recursive))) => Some(path),
            _ => self.removing.get_key_value(path).map(|(path, _)| path),
        }
    }

    /// A change to the server's watches on a path has failed, so no later read may count on them.
    /// Tells whether one that has already been sent may have.
    pub(in crate::session) fn doubt(&mut self, path: &str) -> bool {
        if let Some(mode) = self.lingering.get_mut(path) {
            *mode = None;
        }
        let mut watchers = self.by_path.get(path).into_iter().flat_map(Watchers::iter);
        watchers.any(|watcher| watcher.stage != Stage::Queued)
    }

    /// The next path to remove from the server.
    #[inline]
    pub(in crate::session) fn next_release(&mut self) -> Option<Arc<str>> {
        while let Some(path) = self.to_release.pop_front() {
            if self.to_release.is_empty() {
                self.to_release.shrink_to(64);
            }
            // If it has a watcher again, it comes back here when that one goes.
            if !self.by_path.contains_key(&path) && self.lingering.remove(&path).is_some() {
                trim(&mut self.lingering);
                return Some(path);
            }
        }
        None
    }

    pub(in crate::session) fn mode_on_server(&self, path: &str) -> Option<WatchMode> {
        self.lingering.get(path).copied().flatten()
    }
}
