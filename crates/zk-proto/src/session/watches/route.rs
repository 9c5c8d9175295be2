//! From one notification to the watches that it fires.

use std::collections::VecDeque;

use super::{
    table::Watches,
    watcher::{Kind, Stage, Watcher},
};
use crate::{
    session::event::Event,
    watch::{EventKind, WatchEvent},
};

/// What a notification carries when its transaction is not known.
const NO_ZXID: i64 = -1;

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
        let own = self.by_path.get_key_value(path);
        let mut change = None;
        let mut fire = |watcher: &Watcher| {
            // Sharing the table's copy of the path saves an allocation.
            let shared = || own.map_or_else(|| path.into(), |(key, _)| key.clone());
            let change = change.get_or_insert_with(|| WatchEvent::new(kind, shared(), zxid));
            if let Some(event) = change.under(watcher.chroot_len as usize, path) {
                events.push_back(Event::Watch { token: watcher.token, event });
            }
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
            if let Some(watchers) = ancestor.and_then(|ancestor| self.by_path.get(ancestor)) {
                let recursive = watchers.iter().filter(|watcher| watcher.kind == Kind::Recursive);
                recursive.filter(fires).for_each(&mut fire);
            }
        }

        if self.report_notifications {
            events.extend(change.map(Event::Notification));
        }
        spent.into_iter().for_each(|token| self.discard(token));
    }
}
