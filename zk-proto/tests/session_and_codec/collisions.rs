//! Several kinds of watch on one path. Before 3.9 the last one registered overwrites the others.

use zk_proto::{
    ErrorKind,
    EventKind::{ChildrenChanged, Created, DataChanged, Deleted},
    Request, State,
    wire::{Packet, SetWatches},
};

use crate::support::{
    Peer, Seen,
    request::{Watch, get, remove_watches},
};

#[test]
fn a_one_shot_watch_that_would_overwrite_a_persistent_one_stays_in_the_client() {
    let exists = Request::Exists { path: "/a", watch: false };
    let children = Request::GetChildren { path: "/a", watch: false, with_stat: false };
    for (persistent, one_shot, on_the_wire) in [
        (Watch::Persistent, Watch::Data, get("/a")),
        (Watch::Persistent, Watch::Exist, exists.clone()),
        (Watch::Persistent, Watch::Child, children),
        (Watch::Recursive, Watch::Data, get("/a")),
        (Watch::Recursive, Watch::Exist, exists),
        (Watch::Recursive, Watch::Child, Watch::Child.on("/a")),
    ] {
        let mut peer = Peer::connected();
        let tokens = [persistent, one_shot].map(|kind| peer.submit(kind.on("/a")));
        peer.expect_sent([persistent.on("/a"), on_the_wire]);
        peer.reply_to_all();
        peer.notify(Deleted, "/a");
        assert_eq!(peer.seen()[2..], tokens.map(|token| Seen::Fired(token, Deleted, "/a".into())));
    }
}

#[test]
fn a_restored_persistent_watch_is_not_overwritten_either() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Persistent, "/a");
    peer.reconnect();
    peer.sent();
    peer.submit(Watch::Data.on("/a"));
    peer.expect_sent([get("/a")]);
}

#[test]
fn a_watch_below_a_recursive_one_goes_to_the_server() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Recursive, "/a");
    peer.submit(Watch::Data.on("/a/b"));
    peer.expect_sent([Watch::Data.on("/a/b")]);
}

#[test]
fn a_child_watch_is_set_again_behind_a_recursive_one() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Child, "/a");
    let recursive = peer.submit(Watch::Recursive.on("/a"));
    let again = Request::GetChildren { path: "/a", watch: true, with_stat: true };
    peer.expect_sent([Watch::Recursive.on("/a"), again]);
    peer.reply_to_all();
    assert_eq!(peer.seen(), [Seen::Done(recursive)]);
}

#[test]
fn a_child_watch_that_cannot_be_set_again_fires() {
    let mut peer = Peer::connected();
    let child = peer.watch(Watch::Child, "/a");
    let recursive = peer.submit(Watch::Recursive.on("/a"));
    peer.reply(&[]);
    peer.fail(ErrorKind::Throttled);
    let fired = Seen::Fired(child, ChildrenChanged, "/a".into());
    assert_eq!(peer.seen(), [Seen::Done(recursive), fired]);
}

#[test]
fn a_persistent_watch_does_not_overwrite_a_recursive_one() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Recursive, "/a");
    peer.submit(Watch::Persistent.on("/a"));
    let both = SetWatches { persistent: vec!["/a"], recursive: vec!["/a"], ..Default::default() };
    let [sent] = &peer.sent()[..] else { panic!("the two modes need one request") };
    assert_eq!(sent.packet(), Packet::SetWatches(both));
}

#[test]
fn a_persistent_watch_beside_a_recursive_one_hears_of_each_child_once() {
    for (parent, child) in [("/a", "/a/b"), ("/", "/b")] {
        for server_says_so in [false, true] {
            let mut peer = Peer::connected();
            let [persistent, recursive] =
                [Watch::Persistent, Watch::Recursive].map(|kind| peer.watch(kind, parent));
            for event in [Created, Deleted] {
                peer.notify(event, child);
                if server_says_so {
                    peer.notify(ChildrenChanged, parent);
                }
                let expected = [
                    Seen::Fired(recursive, event, child.into()),
                    Seen::Fired(persistent, ChildrenChanged, parent.into()),
                ];
                assert_eq!(peer.seen(), expected);
            }
        }
    }
}

#[test]
fn a_persistent_watch_stays_on_the_server_while_a_one_shot_watch_leans_on_it() {
    let mut peer = Peer::connected();
    let [persistent, one_shot] =
        [Watch::Persistent, Watch::Data].map(|kind| peer.watch(kind, "/a"));
    peer.session.unwatch(persistent);
    peer.expect_sent([]);
    peer.notify(DataChanged, "/a");
    assert_eq!(peer.seen(), [Seen::Fired(one_shot, DataChanged, "/a".into())]);
    peer.expect_sent([remove_watches("/a")]);
}

#[test]
fn a_read_behind_a_release_carries_its_own_watch() {
    let mut peer = Peer::connected();
    let persistent = peer.watch(Watch::Persistent, "/a");
    peer.session.unwatch(persistent);
    peer.sent();
    peer.submit(Watch::Data.on("/a"));
    peer.expect_sent([Watch::Data.on("/a")]);
}

#[test]
fn a_read_behind_a_failed_add_carries_its_own_watch() {
    for queued_before_the_failure in [false, true] {
        let mut peer = Peer::connected();
        peer.submit(Watch::Persistent.on("/a"));
        let xid = peer.sent()[0].xid();
        if queued_before_the_failure {
            peer.submit(Watch::Data.on("/a"));
        }
        peer.frame(xid, 1, -127, &[]);
        if !queued_before_the_failure {
            peer.submit(Watch::Data.on("/a"));
        }
        peer.expect_sent([Watch::Data.on("/a")]);
    }
}

#[test]
fn a_read_that_leaned_on_a_failed_add_is_not_left_with_a_dead_watch() {
    let mut peer = Peer::connected();
    let [add, read] = [Watch::Persistent, Watch::Data].map(|kind| peer.submit(kind.on("/a")));
    peer.fail(ErrorKind::Throttled);
    let expected = [
        Seen::Failed(add, ErrorKind::Throttled),
        Seen::State(State::Disconnected),
        Seen::Failed(read, ErrorKind::OutcomeUnknown),
    ];
    assert_eq!(peer.seen(), expected);
}
