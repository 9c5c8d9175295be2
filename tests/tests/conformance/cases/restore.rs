//! Watches across reconnects.

use zk_client::{Op, State, WatchMode};
use zk_tests::{Direction, Fault, Feature, Frame, opcode};

use crate::rig::{ExpectResult, Fixture, NOTHING, Seen, assert_seen_if_set, cases, state_of};

cases![
    one_shot_watches_fire_once_for_what_they_missed: Resume,
    watches_on_unchanged_nodes_stay_quiet_and_armed: Resume,
    a_persistent_watch_yields_a_gap_between_the_two_connections: PersistentWatches + RecursiveWatches + Resume,
    a_one_shot_watch_beside_a_persistent_one_fires_for_what_it_missed: PersistentWatches + RecursiveWatches + Resume,
    a_cut_between_the_events_of_one_transaction_loses_none: Resume,
    an_event_that_was_lost_in_flight_is_replayed: Resume,
    a_watch_that_was_dropped_while_disconnected_is_not_restored: Resume,
    a_watch_whose_reply_was_lost_is_not_restored: Resume,
    a_cut_at_any_frame_of_the_restore_loses_no_event: Resume,
    a_restore_in_batches_survives_a_cut_between_two: Resume,
];

fn one_shot_watches_fire_once_for_what_they_missed(t: &Fixture) {
    t.create(&["/data", "/parent", "/gone"]);
    let mut events = t.client.events();
    let mut watches = [
        t.client.watch_data("/data").ok().1,
        t.client.watch_children("/parent").ok().1,
        t.client.watch_exists("/missing").ok().1,
        t.client.watch_data("/gone").ok().1,
        t.client.watch_children("/gone").ok().1,
    ];
    t.offline(&t.client, || {
        t.other.set_data("/data", "").ok();
        t.create(&["/parent/child", "/missing"]);
        t.other.delete("/gone").ok();
    });
    let gone = "Deleted /gone";
    let expected = ["DataChanged /data", "ChildrenChanged /parent", "Created /missing", gone, gone];
    assert_eq!(watches.each_mut().map(Seen::seen), expected.map(|event| [event]));
    assert_eq!(events.seen().iter().filter(|event| event.contains('/')).count(), 4);
}

fn watches_on_unchanged_nodes_stay_quiet_and_armed(t: &Fixture) {
    t.create(&["/a"]);
    let mut watches = [
        t.client.watch_data("/a").ok().1,
        t.client.watch_exists("/a").ok().1,
        t.client.watch_children("/a").ok().1,
        t.client.watch_exists("/a/missing").ok().1,
    ];
    (0..3).for_each(|_| t.reconnect());
    assert_eq!(watches.each_mut().map(Seen::seen), [NOTHING; 4]);
    t.client.multi(&[Op::set_data("/a", ""), Op::create("/a/missing", "")]).ok();
    let expected = ["DataChanged /a", "DataChanged /a", "ChildrenChanged /a", "Created /a/missing"];
    assert_eq!(watches.each_mut().map(Seen::seen), expected.map(|event| [event]));
}

fn a_persistent_watch_yields_a_gap_between_the_two_connections(t: &Fixture) {
    t.create(&["/a"]);
    let mut persistent = t.client.add_watch("/a", WatchMode::Persistent).ok();
    let mut recursive = t.client.add_watch("/", WatchMode::Recursive).ok();
    t.client.set_data("/a", "before").ok();
    t.offline(&t.client, || t.create(&["/a/unseen"]));
    t.client.set_data("/a", "after").ok();
    let expected = ["DataChanged /a", "Gap", "DataChanged /a"];
    assert_eq!([persistent.seen(), recursive.seen()], [expected; 2]);
}

fn a_one_shot_watch_beside_a_persistent_one_fires_for_what_it_missed(t: &Fixture) {
    for (path, mode) in [("/p", WatchMode::Persistent), ("/r", WatchMode::Recursive)] {
        t.create(&[path]);
        let mut persistent = t.client.add_watch(path, mode).ok();
        let mut watches = [t.client.watch_data(path).ok().1, t.client.watch_children(path).ok().1];
        let ops = [Op::set_data(path, ""), Op::create(format!("{path}/child"), "")];
        t.offline(&t.client, || t.other.multi(&ops).ok());
        let (set, children) = (format!("DataChanged {path}"), format!("ChildrenChanged {path}"));
        assert_eq!(watches.each_mut().map(Seen::seen), [[&*set], [&*children]]);
        t.client.set_data(path, "").ok();
        assert_eq!(persistent.seen(), ["Gap", &set]);
    }
}

fn a_cut_between_the_events_of_one_transaction_loses_none(t: &Fixture) {
    t.create(&["/a", "/b"]);
    let watches = ["/a", "/b"].map(|path| t.client.watch_data(path).ok().1);
    let cut = t.proxy.on(Frame::is_notification, Fault::CutAfter);
    t.other.multi(&[Op::set_data("/a", ""), Op::set_data("/b", "")]).ok();
    cut.wait();
    assert_eq!(watches.map(|watch| watch.ok().path().to_owned()), ["/a", "/b"]);
}

fn an_event_that_was_lost_in_flight_is_replayed(t: &Fixture) {
    let (_, watch) = t.client.watch_data("/").ok();
    let lost = t.proxy.on(Frame::is_notification, Fault::CutBefore);
    t.other.set_data("/", "").ok();
    lost.wait();
    assert_eq!(watch.ok().path(), "/");
}

fn a_watch_that_was_dropped_while_disconnected_is_not_restored(t: &Fixture) {
    let _kept = t.client.watch_exists("/kept").ok();
    let dropped = (t.client.watch_exists("/a").ok(), t.persistent_watch(&t.client, "/"));
    t.offline(&t.client, || drop(dropped));
    assert_eq!(t.paths_watched_on_server(), 1);
}

fn a_watch_whose_reply_was_lost_is_not_restored(t: &Fixture) {
    t.proxy.on(|frame| frame.is_request(opcode::EXISTS), Fault::LoseReply);
    assert!(t.client.watch_exists("/a").fails().is_connection_loss());
    t.catch_up();
    if t.has(Feature::RecursiveWatches) {
        t.proxy.on(|frame| frame.is_request(opcode::ADD_WATCH), Fault::LoseReply);
        assert!(t.client.add_watch("/", WatchMode::Recursive).fails().is_connection_loss());
        t.catch_up();
    }
    assert_eq!((t.client.stats().watches, t.paths_watched_on_server()), (0, 0));
}

fn a_cut_at_any_frame_of_the_restore_loses_no_event(t: &Fixture) {
    // Each way there is a handshake and a restore, and back come two events before its reply.
    let cuts = [(Direction::ToServer, 2), (Direction::ToClient, 4)];
    t.create(&["/a", "/b"]);
    let persistent = t.client.add_watch("/", WatchMode::Persistent);
    let mut persistent = t.if_supported(Feature::PersistentWatches, persistent);
    for (direction, count) in cuts.into_iter().flat_map(|(d, last)| (1..=last).map(move |n| (d, n)))
    {
        let watches = ["/a", "/b"].map(|path| t.client.watch_data(path).ok().1);
        let cut = t.offline(&t.client, || {
            t.other.multi(&[Op::set_data("/a", ""), Op::set_data("/b", "")]).ok();
            t.proxy.cut_after(count, direction)
        });
        assert_eq!(watches.map(|watch| watch.ok().path().to_owned()), ["/a", "/b"]);
        let link = cut.wait().link;
        t.proxy.wait_for_frame(|frame| frame.link > link && frame.direction == Direction::ToClient);
        state_of(&t.client, State::Connected);
        assert_seen_if_set(&mut persistent, &["Gap"]);
    }
}

/// Their paths add up to more than one request may hold.
fn a_restore_in_batches_survives_a_cut_between_two(t: &Fixture) {
    let paths: Vec<_> = (0..1200).map(|n| format!("/{n:01000}")).collect();
    t.create(&paths);
    let calls: Vec<_> = paths.iter().map(|path| t.client.watch_data(path)).collect();
    let watches: Vec<_> = calls.into_iter().map(|call| call.ok().1).collect();
    let is_changed = |n: usize| n.is_multiple_of(10);
    let cut = t.offline(&t.client, || {
        let changed = (0..paths.len()).filter(|&n| is_changed(n));
        t.other.multi(&changed.map(|n| Op::set_data(&paths[n], "")).collect::<Vec<_>>()).ok();
        t.proxy.on(|frame| frame.is_reply(opcode::SET_WATCHES), Fault::CutAfter)
    });
    assert!(cut.fired());
    for (n, watch) in watches.iter().enumerate() {
        assert_eq!(watch.try_recv().is_some(), is_changed(n), "watch {n}");
    }
    // The server's own list would not do: before 3.6 it keeps the watches of the link that was cut.
    for batch in paths.chunks(500) {
        t.client.multi(&batch.iter().map(|path| Op::set_data(path, "")).collect::<Vec<_>>()).ok();
    }
    assert!(watches.iter().all(|watch| watch.try_recv().is_some_and(|ending| ending.is_ok())));
}
