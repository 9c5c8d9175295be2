//! From one notification to the watches that it fires.

use std::{cell::OnceCell, collections::VecDeque};

use super::{Kind, Stage, Watcher, Watches};
use crate::{Event, EventKind, WatchEvent, scope};

/// What a notification carries when its transaction is not known.
const NO_ZXID: i64 = -1;

impl Watches {
    /// Until the watches are `restored`, persistent ones get nothing, because their `Gap` must be
    /// the first thing that they yield on a new connection.
    #[inline]
    pub(crate) fn notify(
        &mut self,
        kind: EventKind,
        path: &str,
        zxid: i64,
        restored: bool,
        events: &mut VecDeque<Event>,
    ) {
        // The server may also send the event that was inferred. It is then the very next frame.
        if self
            .server
            .inferred
            .take()
            .is_some_and(|p| kind == EventKind::ChildrenChanged && *p == *path)
        {
            return;
        }
        self.deliver(kind, path, zxid, restored, events);

        // A recursive watch may have displaced the one that reported the parent's children.
        if restored
            && matches!(kind, EventKind::Created | EventKind::Deleted)
            && let Some(slash) = path.rfind('/').filter(|_| path != "/")
            && let Some(parent) = self.server.possibly_recursive(&path[..slash.max(1)])
        {
            let parent = parent.clone();
            self.deliver(EventKind::ChildrenChanged, &parent, zxid, restored, events);
            self.server.inferred = Some(parent);
        }
    }

    /// A child watch has been set again, right behind the recursive watch that overwrote it.
    ///
    /// A child may have come or gone between the two. If the session may not read that child, then
    /// nothing was heard of it. So the watch fires unless the parent's `pzxid` rules that out.
    pub(crate) fn on_rearmed(
        &mut self,
        path: &str,
        pzxid: Option<i64>,
        events: &mut VecDeque<Event>,
    ) {
        if pzxid.is_none_or(|pzxid| pzxid > self.server.added_at) {
            self.deliver(EventKind::ChildrenChanged, path, NO_ZXID, false, events);
        }
    }

    #[inline]
    fn deliver(
        &mut self,
        kind: EventKind,
        path: &str,
        zxid: i64,
        to_persistent: bool,
        events: &mut VecDeque<Event>,
    ) {
        let own = self.by_path.get_key_value(path);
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
                && (to_persistent || watcher.kind.is_one_shot())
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

        if self.reports_notifications && events.len() > events_before {
            events.push_back(Event::Notification(WatchEvent::new(kind, shared(), zxid)));
        }
        spent.into_iter().for_each(|token| self.discard(token));
    }
}
