//! Setting, sharing, dropping and removing watches on one connection.

use futures_lite::StreamExt;
use zk_client::{Acl, ErrorKind, EventKind, WatchMode, WatchType, WatchUpdate};
use zk_tests::Feature::{PersistentWatches, RecursiveWatches, WatchRemoval};
use zk_tests::{Direction, Frame, opcode, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, NOTHING, Seen, assert_seen_if_set, cases};

cases![
    a_one_shot_watch_resolves_with_the_first_change_alone,
    a_child_watch_may_come_with_the_stat,
    an_event_has_its_zxid_from_3_9_on,
    a_failed_read_leaves_no_watch,
    a_persistent_watch_is_a_stream_of_every_change: PersistentWatches,
    a_recursive_watch_covers_whole_segments_at_any_depth: RecursiveWatches,
    many_watchers_of_a_path_share_one_notification,
    setting_an_acl_fires_nothing,
    removing_the_watches_of_a_path_ends_each_and_spares_other_paths: WatchRemoval,
    check_watches_tells_what_the_server_holds: WatchRemoval,
    dropped_watches_of_every_kind_are_released_on_the_server,
    a_watch_that_is_dropped_before_its_reply_is_released_on_the_server: WatchRemoval + Resume,
    dropping_a_watch_while_its_event_is_in_flight_is_harmless,
    dropping_a_watch_spares_one_that_is_still_being_set,
];

fn a_one_shot_watch_resolves_with_the_first_change_alone(t: &Fixture) {
    t.client.create("/a", "old").ok();
    let (node, mut watch) = t.client.watch_data("/a").ok();
    assert_eq!(node.data, "old");
    t.other.set_data("/a", "new").ok();
    t.other.delete("/a").ok();
    let event = (&mut watch).ok();
    t.catch_up();
    assert_eq!((event.kind(), event.path()), (EventKind::DataChanged, "/a"));
    assert_eq!((watch.ok(), t.client.stats().watches), (event, 0));
}

fn a_child_watch_may_come_with_the_stat(t: &Fixture) {
    t.create(&["/a"]);
    let (children, stat, watch) = t.client.watch_children_with_stat("/").ok();
    assert_eq!((children.sorted(), stat.num_children), (vec!["a"], 1));
    t.create(&["/b"]);
    assert_eq!(watch.ok().kind(), EventKind::ChildrenChanged);
}

fn an_event_has_its_zxid_from_3_9_on(t: &Fixture) {
    let (_, watch) = t.client.watch_data("/").ok();
    let zxid = t.other.set_data("/", "").ok().mzxid;
    let has_zxid = !t.target.is_before([3, 9]) && !t.target.is_keeper();
    assert_eq!(watch.ok().zxid(), has_zxid.then_some(zxid));
}

fn a_failed_read_leaves_no_watch(t: &Fixture) {
    assert_eq!(t.client.watch_data("/a").fails(), ErrorKind::NoNode);
    assert_eq!(t.client.watch_children("/a").fails(), ErrorKind::NoNode);
    assert_eq!((t.client.stats().watches, t.paths_watched_on_server()), (0, 0));
}

fn a_persistent_watch_is_a_stream_of_every_change(t: &Fixture) {
    let watch = t.client.add_watch("/a", WatchMode::Persistent).ok();
    t.create(&["/a"]);
    let writes = [(); 200].map(|()| t.other.set_data("/a", ""));
    writes.into_iter().for_each(|write| _ = write.ok());
    t.client.delete("/a").ok();
    t.client.close().ok();
    let kind = |update| match update {
        WatchUpdate::Event(event) => event.kind(),
        WatchUpdate::Gap => panic!("a gap on a healthy connection"),
    };
    let items = watch.map(|item| item.map(kind).map_err(|error| error.kind()));
    let mut expected = vec![Ok(EventKind::Created)];
    expected.extend([Ok(EventKind::DataChanged); 200]);
    // Keeper reports a deletion from its table of data watches, and from that of child watches.
    expected.extend([Ok(EventKind::Deleted)].repeat(1 + usize::from(t.target.is_keeper())));
    expected.push(Err(ErrorKind::Closed));
    assert_eq!(items.collect::<Vec<_>>().resolves(), expected);
}

fn a_recursive_watch_covers_whole_segments_at_any_depth(t: &Fixture) {
    let mut watches =
        ["/a", "/a/b"].map(|path| t.client.add_watch(path, WatchMode::Recursive).ok());
    let mut everything = t.client.add_watch("/", WatchMode::Recursive).ok();
    t.create(&["/a", "/ab", "/a/b", "/a/bc", "/a/b/c"]);
    t.catch_up();
    assert_eq!(
        watches[0].seen(),
        ["Created /a", "Created /a/b", "Created /a/bc", "Created /a/b/c"]
    );
    assert_eq!(watches[1].seen(), ["Created /a/b", "Created /a/b/c"]);
    assert_eq!(everything.seen().len(), 5);
}

fn many_watchers_of_a_path_share_one_notification(t: &Fixture) {
    let one_shots = [(); 50].map(|()| t.client.watch_data("/"));
    let persistent = [(); 50].map(|()| t.client.add_watch("/", WatchMode::Persistent));
    let one_shots = one_shots.map(ExpectResult::ok);
    let mut persistent = persistent.map(|call| t.if_supported(PersistentWatches, call));
    t.client.set_data("/", "").ok();
    // Keeper sends one for the one-shot watches, and one for the persistent ones.
    let sent = 1 + usize::from(t.target.is_keeper());
    assert_eq!(one_shots.map(|(_, mut watch)| watch.seen()), [["DataChanged /"]; 50]);
    persistent
        .iter_mut()
        .for_each(|watch| assert_seen_if_set(watch, &["DataChanged /"].repeat(sent)));
    assert_eq!(t.proxy.frames().iter().filter(|frame| frame.is_notification()).count(), sent);
}

fn setting_an_acl_fires_nothing(t: &Fixture) {
    let mut watches = [t.client.watch_data("/").ok().1, t.client.watch_children("/").ok().1];
    let mut persistent = t.persistent_watch(&t.client, "/");
    t.client.set_acl("/", Acl::OPEN).ok();
    assert_eq!(watches.each_mut().map(Seen::seen), [NOTHING; 2]);
    assert_seen_if_set(&mut persistent, &[]);
}

fn removing_the_watches_of_a_path_ends_each_and_spares_other_paths(t: &Fixture) {
    t.create(&["/a"]);
    let (_, data) = t.client.watch_data("/a").ok();
    let (_, children) = t.client.watch_children("/a").ok();
    let (_, mut parent) = t.client.watch_children("/").ok();
    let persistent = t.client.add_watch("/a", WatchMode::Persistent);
    let mut persistent = t.if_supported(PersistentWatches, persistent);
    let mut above = t.if_supported(RecursiveWatches, t.client.add_watch("/", WatchMode::Recursive));
    t.client.remove_watches("/a").ok();
    t.client.delete("/a").ok();
    assert_eq!([data.fails(), children.fails()], [ErrorKind::WatchRemoved; 2]);
    assert_seen_if_set(&mut persistent, &["WatchRemoved"]);
    assert_eq!(parent.seen(), ["ChildrenChanged /"]);
    assert_seen_if_set(&mut above, &["Deleted /a"]);
}

fn check_watches_tells_what_the_server_holds(t: &Fixture) {
    let _watch = t.client.watch_children("/").ok();
    t.client.check_watches("/", WatchType::Children).ok();
    t.client.check_watches("/", WatchType::Any).ok();
    assert_eq!(t.client.check_watches("/", WatchType::Data).fails(), ErrorKind::NoWatcher);
    let unknown_before_3_9 = t.client.check_watches("/", WatchType::Recursive).fails();
    let old = t.target.is_before([3, 9]);
    assert_eq!(unknown_before_3_9, if old { ErrorKind::Marshalling } else { ErrorKind::NoWatcher });
}

fn dropped_watches_of_every_kind_are_released_on_the_server(t: &Fixture) {
    let paths: Vec<_> =
        (0..100).flat_map(|n| ["d", "c"].map(|kind| format!("/{kind}{n}"))).collect();
    t.create(&paths);
    let set_all_kinds = |n| {
        (
            t.client.watch_data(&format!("/d{n}")),
            t.client.watch_children(&format!("/c{n}")),
            t.client.watch_exists(&format!("/e{n}")),
            t.client.add_watch(&format!("/p{n}"), WatchMode::Persistent),
            t.client.add_watch(&format!("/r{n}"), WatchMode::Recursive),
        )
    };
    let calls: Vec<_> = (0..100).map(set_all_kinds).collect();
    let watches = calls.into_iter().map(|(d, c, e, p, r)| {
        let persistent =
            [t.if_supported(PersistentWatches, p), t.if_supported(RecursiveWatches, r)];
        (d.ok(), c.ok(), e.ok(), persistent)
    });
    let watches: Vec<_> = watches.collect();
    let persistent = watches.iter().flat_map(|(.., persistent)| persistent).flatten().count();
    assert_eq!(t.client.stats().watches, 300 + persistent);
    assert_eq!(t.paths_watched_on_server(), 200 + persistent);
    drop(watches);
    assert_eq!(t.client.stats().watches, 0);
    if !t.has(WatchRemoval) {
        t.catch_up();
        return assert_eq!((t.paths_watched_on_server(), t.client.stats().reconnects), (200, 0));
    }
    wait_until("the server to forget them", || t.paths_watched_on_server() == 0);
    wait_until_unwatched(t, "/c99");
}

fn a_watch_that_is_dropped_before_its_reply_is_released_on_the_server(t: &Fixture) {
    t.create(&["/c"]);
    let set_all_kinds = || {
        let recursive = t.client.add_watch("/r", WatchMode::Recursive);
        (recursive, t.client.watch_exists("/e"), t.client.watch_children("/c"))
    };
    t.proxy.black_hole(Direction::ToClient);
    let in_flight = set_all_kinds();
    t.proxy.wait_for_frame(|frame| frame.is_reply(opcode::GET_CHILDREN));
    drop(in_flight);
    t.proxy.heal();
    ["/e", "/c", "/r"].iter().for_each(|path| wait_until_unwatched(t, path));

    t.offline(&t.client, || drop(set_all_kinds()));
    ["/e", "/c", "/r"].iter().for_each(|path| wait_until_unwatched(t, path));
    assert_eq!(t.client.stats().watches, 0);
}

fn dropping_a_watch_while_its_event_is_in_flight_is_harmless(t: &Fixture) {
    let (_, watch) = t.client.watch_data("/").ok();
    t.proxy.black_hole(Direction::ToClient);
    t.other.set_data("/", "first").ok();
    t.proxy.wait_for_frame(Frame::is_notification);
    drop(watch);
    if t.has(WatchRemoval) {
        t.proxy.wait_for_frame(|frame| frame.is_reply(opcode::REMOVE_WATCHES));
    }
    let next = t.client.watch_data("/");
    t.proxy.heal();

    let (_, mut next) = next.ok();
    assert_eq!(next.seen(), NOTHING);
    t.client.set_data("/", "second").ok();
    assert_eq!(next.seen(), ["DataChanged /"]);
    assert_eq!(t.client.stats().reconnects, 0);
}

fn dropping_a_watch_spares_one_that_is_still_being_set(t: &Fixture) {
    for _ in 0..20 {
        let old = (t.persistent_watch(&t.client, "/"), t.client.watch_children("/").ok());
        let new = t.client.watch_data("/");
        drop(old);
        let (_, mut new) = new.ok();
        t.client.set_data("/", "").ok();
        assert_eq!(new.seen(), ["DataChanged /"]);
    }
    if t.has(WatchRemoval) {
        wait_until_unwatched(t, "/");
    }
}

#[track_caller]
fn wait_until_unwatched(t: &Fixture, path: &str) {
    wait_until("the server to drop the watch", || {
        let check = t.client.check_watches(path, WatchType::Any).resolves();
        check.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::NoWatcher)).is_err()
    });
}
