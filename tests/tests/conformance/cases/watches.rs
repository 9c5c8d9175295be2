//! Setting, sharing, dropping and removing watches on one connection.

use futures_lite::StreamExt;
use zk_client::{Acl, ErrorKind, EventKind, WatchMode, WatchType, WatchUpdate};
use zk_tests::{Direction, Frame, opcode, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, NOTHING, Seen, cases};

cases![
    a_one_shot_watch_resolves_with_the_first_change_alone,
    a_child_watch_may_come_with_the_stat,
    an_event_has_its_zxid_from_3_9_on,
    a_failed_read_leaves_no_watch,
    a_persistent_watch_is_a_stream_of_every_change,
    a_recursive_watch_covers_whole_segments_at_any_depth,
    many_watchers_of_a_path_share_one_notification,
    setting_an_acl_fires_nothing,
    removing_the_watches_of_a_path_ends_each_and_spares_other_paths,
    check_watches_tells_what_the_server_holds,
    dropped_watches_of_every_kind_are_released_on_the_server,
    a_watch_that_is_dropped_before_its_reply_is_released_on_the_server,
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
    assert_eq!(watch.ok().zxid(), (!t.target.is_before_3_9()).then_some(zxid));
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
    expected.extend([Ok(EventKind::Deleted), Err(ErrorKind::Closed)]);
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
    let lasting = [(); 50].map(|()| t.client.add_watch("/", WatchMode::Persistent));
    let (one_shots, lasting) = (one_shots.map(ExpectResult::ok), lasting.map(ExpectResult::ok));
    t.client.set_data("/", "").ok();
    assert_eq!(one_shots.map(|(_, mut watch)| watch.seen()), [["DataChanged /"]; 50]);
    assert_eq!(lasting.map(|mut watch| watch.seen()), [["DataChanged /"]; 50]);
    assert_eq!(t.proxy.frames().iter().filter(|frame| frame.is_notification()).count(), 1);
}

fn setting_an_acl_fires_nothing(t: &Fixture) {
    let mut watch = t.client.add_watch("/", WatchMode::Persistent).ok();
    t.client.set_acl("/", Acl::OPEN).ok();
    assert_eq!(watch.seen(), NOTHING);
}

fn removing_the_watches_of_a_path_ends_each_and_spares_other_paths(t: &Fixture) {
    t.create(&["/a"]);
    let (_, data) = t.client.watch_data("/a").ok();
    let (_, children) = t.client.watch_children("/a").ok();
    let mut persistent = t.client.add_watch("/a", WatchMode::Persistent).ok();
    let mut above = t.client.add_watch("/", WatchMode::Recursive).ok();
    t.client.remove_watches("/a").ok();
    t.client.delete("/a").ok();
    let endings = [data.fails(), children.fails(), persistent.recv().fails()];
    assert_eq!(endings, [ErrorKind::WatchRemoved; 3]);
    assert_eq!(above.seen(), ["Deleted /a"]);
}

fn check_watches_tells_what_the_server_holds(t: &Fixture) {
    let _watch = t.client.watch_children("/").ok();
    t.client.check_watches("/", WatchType::Children).ok();
    t.client.check_watches("/", WatchType::Any).ok();
    assert_eq!(t.client.check_watches("/", WatchType::Data).fails(), ErrorKind::NoWatcher);
    let unknown_before_3_9 = t.client.check_watches("/", WatchType::Recursive).fails();
    let old = t.target.is_before_3_9();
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
    let watches: Vec<_> =
        calls.into_iter().map(|(d, c, e, p, r)| (d.ok(), c.ok(), e.ok(), p.ok(), r.ok())).collect();
    assert_eq!((t.client.stats().watches, t.paths_watched_on_server()), (500, 400));
    drop(watches);
    assert_eq!(t.client.stats().watches, 0);
    wait_until("the server to forget them", || t.paths_watched_on_server() == 0);
    wait_until_unwatched(t, "/c99");
}

fn a_watch_that_is_dropped_before_its_reply_is_released_on_the_server(t: &Fixture) {
    t.create(&["/c"]);
    let set_all_kinds = || {
        let one_shots = (t.client.watch_exists("/e"), t.client.watch_children("/c"));
        (one_shots, t.client.add_watch("/r", WatchMode::Recursive))
    };
    t.proxy.black_hole(Direction::ToClient);
    let in_flight = set_all_kinds();
    t.proxy.wait_for_frame(|frame| frame.is_reply(opcode::ADD_WATCH));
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
    t.proxy.wait_for_frame(|frame| frame.is_reply(opcode::REMOVE_WATCHES));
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
        let old = t.client.add_watch("/", WatchMode::Persistent).ok();
        let new = t.client.watch_data("/");
        drop(old);
        let (_, mut new) = new.ok();
        t.client.set_data("/", "").ok();
        assert_eq!(new.seen(), ["DataChanged /"]);
    }
    wait_until_unwatched(t, "/");
}

#[track_caller]
fn wait_until_unwatched(t: &Fixture, path: &str) {
    wait_until("the server to drop the watch", || {
        let check = t.client.check_watches(path, WatchType::Any).resolves();
        check.is_err_and(|error| error.kind() == ErrorKind::NoWatcher)
    });
}
