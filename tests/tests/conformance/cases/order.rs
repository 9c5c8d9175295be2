//! Requests run in the order of the calls, and notifications come before what they announce.

use std::sync::mpsc;
use std::thread;

use zk_client::Wait;
use zk_tests::{PATIENCE, wait_until};

use crate::rig::{ExpectResult, Fixture, Seen, assert_seen_if_set, cases};

cases![
    a_request_is_sent_without_being_polled,
    requests_run_in_the_order_of_the_calls_however_they_are_awaited,
    a_notification_is_visible_when_a_later_reply_resolves,
    a_watch_gets_only_what_follows_its_own_read,
    states_and_events_share_one_stream_in_wire_order: Resume,
    blocking_threads_and_tasks_share_a_client_and_each_keeps_its_order,
];

fn a_request_is_sent_without_being_polled(t: &Fixture) {
    let call = t.client.create("/a", "");
    wait_until("the node", || t.exists("/a"));
    assert_eq!(call.ok(), "/a");
}

fn requests_run_in_the_order_of_the_calls_however_they_are_awaited(t: &Fixture) {
    t.create(&["/a"]);
    let round = |version: i32| {
        let write = t.client.set_data_if("/a", version.to_string(), version);
        (version, write, [(); 2].map(|()| t.client.get_data("/a")))
    };
    let rounds: Vec<_> = (0..200).map(round).collect();
    for (version, write, reads) in rounds.into_iter().rev() {
        let stat = write.ok();
        for node in reads.map(ExpectResult::ok) {
            assert_eq!((node.data.to_str(), node.stat), (Ok(&*version.to_string()), stat));
        }
    }
}

fn a_notification_is_visible_when_a_later_reply_resolves(t: &Fixture) {
    t.create(&["/a"]);
    let mut persistent = t.persistent_watch(&t.client, "/a");
    for writer in [&t.client, &t.other].repeat(25) {
        let (_, mut one_shot) = t.client.watch_data("/a").ok();
        let version = writer.set_data("/a", "").ok().version;
        assert_eq!(t.client.get_data("/a").ok().stat.version, version);
        assert_eq!(one_shot.seen(), ["DataChanged /a"]);
        assert_seen_if_set(&mut persistent, &["DataChanged /a"]);
    }
}

fn a_watch_gets_only_what_follows_its_own_read(t: &Fixture) {
    t.create(&["/a"]);
    let (early, write, late) =
        (t.client.watch_data("/a"), t.client.set_data("/a", ""), t.client.watch_data("/a"));
    let ((_, early), _, (node, late)) = (early.ok(), write.ok(), late.ok());
    t.catch_up();
    assert_eq!(node.stat.version, 1);
    assert!(early.try_recv().is_some() && late.try_recv().is_none());
}

fn states_and_events_share_one_stream_in_wire_order(t: &Fixture) {
    t.create(&["/a", "/b"]);
    let mut events = t.client.events();
    let _watches = ["/a", "/a", "/b"].map(|path| t.client.watch_data(path).ok());
    t.client.set_data("/a", "").ok();
    t.reconnect();
    t.client.delete("/b").ok();
    t.client.close().ok();
    let expected =
        ["Connected", "DataChanged /a", "Disconnected", "Connected", "Deleted /b", "Closed"];
    assert_eq!(events.seen(), expected);
}

fn blocking_threads_and_tasks_share_a_client_and_each_keeps_its_order(t: &Fixture) {
    t.create(&["/0", "/1", "/2", "/3"]);
    let (finished, versions) = mpsc::channel();
    for writer in 0..4 {
        let (client, finished, path) = (t.client.clone(), finished.clone(), format!("/{writer}"));
        let work = async move {
            let writes: Vec<_> = (0..100).map(|old| client.set_data_if(&path, "", old)).collect();
            for write in writes {
                write.await.unwrap();
            }
            finished.send(client.get_data(&path).await.unwrap().stat.version).unwrap();
        };
        match writer % 2 {
            0 => t.client.runtime().spawn(Box::pin(work)),
            _ => _ = thread::spawn(|| work.wait()),
        }
    }
    assert_eq!([(); 4].map(|()| versions.recv_timeout(PATIENCE).unwrap()), [100; 4]);
}
