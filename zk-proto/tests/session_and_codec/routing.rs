//! Which watches a notification fires.

use zk_proto::{
    EventKind::{self, ChildrenChanged, Created, DataChanged, Deleted},
    wire::xid,
};

use crate::support::{Peer, Seen, body, request::Watch};

const EVENTS: [EventKind; 4] = [Created, DataChanged, Deleted, ChildrenChanged];

#[test]
fn the_whole_table_for_an_event_on_the_watched_path() {
    // How often each of `EVENTS` fires the watch when it comes twice.
    let table = [
        (Watch::Data, [1, 1, 1, 0]),
        (Watch::Exist, [1, 1, 1, 0]),
        (Watch::Child, [0, 0, 1, 1]),
        (Watch::Persistent, [2, 2, 2, 2]),
        (Watch::Recursive, [2, 2, 2, 0]),
    ];
    for (kind, counts) in table {
        for reconnects in [0, 3] {
            let fired = EVENTS.map(|event| firings(kind, "/a", reconnects, event, "/a"));
            assert_eq!(fired, counts, "{kind:?}");
        }
    }
}

#[test]
fn only_recursive_watches_hear_of_descendants_and_never_of_their_children() {
    for (watched, changed) in [("/a", "/a/b"), ("/a", "/a/b/c"), ("/", "/a"), ("/é", "/é/中")] {
        for kind in Watch::ALL {
            let counts = if kind == Watch::Recursive { [2, 2, 2, 0] } else { [0; 4] };
            let fired = EVENTS.map(|event| firings(kind, watched, 0, event, changed));
            assert_eq!(fired, counts, "{kind:?} on {watched}");
        }
    }
}

#[test]
fn an_ancestor_is_matched_by_whole_segments() {
    for changed in ["/", "/a", "/a/bc", "/a/c/d", "/x/b/c", "/a/é", "", "a/b/c"] {
        assert_eq!(firings(Watch::Recursive, "/a/b", 0, Created, changed), 0, "{changed}");
    }
}

#[test]
fn one_notification_fires_every_watch_that_matches_once() {
    let mut peer = Peer::connected();
    let mut watches = Vec::new();
    for (kind, path) in [(Watch::Recursive, "/"), (Watch::Recursive, "/a")]
        .into_iter()
        .chain(Watch::ALL.repeat(3).into_iter().map(|kind| (kind, "/a/b")))
    {
        watches.push(Seen::Fired(peer.watch(kind, path), Deleted, "/a/b".into()));
    }
    peer.notify(Deleted, "/a/b");
    let seen = peer.seen();
    assert!(seen.len() == watches.len() && watches.iter().all(|fired| seen.contains(fired)));
}

#[test]
fn a_notification_that_matches_nothing_is_harmless() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Persistent, "/a");
    peer.notify(Deleted, "/b");
    let unknown_type = [body::int(99), body::int(3), body::buffer("/a")].concat();
    peer.frame(xid::NOTIFICATION, -1, 0, &unknown_type);
    assert_eq!(peer.seen(), []);
}

#[test]
fn the_single_stream_has_each_change_once_however_many_watches_it_fired() {
    let mut peer = Peer::connected();
    peer.session.report_notifications(true);
    peer.watch(Watch::Data, "/a");
    peer.watch(Watch::Recursive, "/");
    peer.notify(DataChanged, "/a");
    peer.notify(ChildrenChanged, "/a");
    assert_eq!(peer.seen()[2..], [Seen::Notified(DataChanged, "/a".into())]);
}

fn firings(kind: Watch, watched: &str, reconnects: u32, event: EventKind, changed: &str) -> usize {
    let mut peer = Peer::connected();
    let token = peer.watch(kind, watched);
    (0..reconnects).for_each(|_| peer.reconnect());
    peer.seen();
    (0..2).for_each(|_| peer.notify(event, changed));
    let seen = peer.seen();
    assert!(seen.iter().all(|one| *one == Seen::Fired(token, event, changed.into())), "{seen:?}");
    seen.len()
}
