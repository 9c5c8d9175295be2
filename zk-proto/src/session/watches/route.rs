//! From one notification to the watches that it fires.

use std::{cell::OnceCell, collections::VecDeque, sync::Arc};

use super::{
    table::Watches,
    watcher::{Kind, Stage, Watcher, Watchers},
};
use crate::{
    scope,
    session::event::Event,
    watch::{EventKind, WatchEvent},
};

/// What a notification carries when its transaction is not known.
const NO_ZXID: i64 = -1;
const FEW_PATHS: usize = 8;

impl Watches {
    /// Until the watches are `restored`, lasting ones get nothing: their `Gap` is still to come,
    /// and must be the first that they hear of the new connection.
    #[inline]
    pub(in crate::session) fn notify(
        &mut self,
        kind: EventKind,
        path: &str,
        zxid: i64,
        restored: bool,
        events: &mut VecDeque<Event>,
    ) {
        // If the server sends what was inferred, it does so in the very next frame.
        if self.inferred.take().is_some_and(|p| kind == EventKind::ChildrenChanged && *p == *path) {
            return;
        }
        self.deliver(kind, path, zxid, restored, events);

        // A recursive watch may have displaced the one that reported the parent's children.
        if restored
            && matches!(kind, EventKind::Created | EventKind::Deleted)
            && let Some(slash) = path.rfind('/').filter(|_| path != "/")
            && let Some(parent) = self.possibly_recursive(&path[..slash.max(1)])
        {
            let parent = parent.clone();
            self.deliver(EventKind::ChildrenChanged, &parent, zxid, restored, events);
            self.inferred = Some(parent);
        }
    }

    /// A child watch has been set again, right behind the recursive watch that overwrote it.
    ///
    /// A child may have come or gone between the two. If the session may not read that child, then
    /// nothing was heard of it. So the watch fires unless the parent's `pzxid` rules that out.
    pub(in crate::session) fn finish_rearm(
        &mut self,
        pzxid: Option<i64>,
        events: &mut VecDeque<Event>,
    ) {
        let Some(path) = self.rearming.pop_front() else { return };
        if pzxid.is_none_or(|pzxid| pzxid > self.added_at) {
            self.deliver(EventKind::ChildrenChanged, &path, NO_ZXID, false, events);
        }
    }

    #[inline]
    fn deliver(
        &mut self,
        kind: EventKind,
        path: &str,
        zxid: i64,
        to_lasting: bool,
        events: &mut VecDeque<Event>,
    ) {
        let own = self.on_path(path);
        let events_before = events.len();
        // All events share one copy of the path: the table's, if it has one.
        let copy = OnceCell::new();
        let shared =
            || own.map_or_else(|| copy.get_or_init(|| path.into()), |(key, _)| key).clone();
        let mut fire = |watcher: &Watcher| {
            let path = match watcher.chroot_len as usize {
                0 => shared(),
                len => scope::strip(&path[..len], path).unwrap_or(path).into(),
            };
            let event = WatchEvent::new(kind, path, zxid);
            events.push_back(Event::Watch { token: watcher.token, event });
        };
        let fires = |watcher: &&Watcher| {
            watcher.stage == Stage::Armed
                && watcher.kind.fires_on(kind)
                && (to_lasting || watcher.kind.is_one_shot())
        };

        let mut spent = Vec::new();
        if let Some((_, watchers)) = own {
            watchers.iter().filter(fires).for_each(|watcher| {
                fire(watcher);
                if watcher.kind.is_one_shot() {
                    spent.push(watcher.token);
                }
            });
        }
        for &len in self.recursive_lens.keys().take_while(|&&len| len < path.len()) {
            let at_boundary = len == 1 || path.as_bytes()[len] == b'/';
            let ancestor = path.get(..len).filter(|_| at_boundary);
            if let Some((_, watchers)) = ancestor.and_then(|ancestor| self.on_path(ancestor)) {
                let recursive = watchers.iter().filter(|watcher| watcher.kind == Kind::Recursive);
                recursive.filter(fires).for_each(&mut fire);
            }
        }

        if self.report_notifications && events.len() > events_before {
            events.push_back(Event::Notification(WatchEvent::new(kind, shared(), zxid)));
        }
        spent.into_iter().for_each(|token| self.discard(token));
    }

    #[inline]
    fn on_path(&self, path: &str) -> Option<(&Arc<str>, &Watchers)> {
        // Most sessions watch a handful of paths, and comparing those costs less than hashing one.
        if self.by_path.capacity() < FEW_PATHS {
            self.by_path.iter().find(|(key, _)| ***key == *path)
        } else {
            self.by_path.get_key_value(path)
        }
    }
}
