//! Setting the watches again after a reconnect.

use std::{collections::BTreeSet, time::Duration};

use zk_proto::{
    ErrorKind,
    EventKind::{ChildrenChanged, Created, DataChanged, Deleted},
    Request, State,
    wire::{OpCode, Packet, SetWatches, xid},
};

use crate::support::{
    MS, Peer, Seen, Sent, T, body, config,
    request::{Watch, get, remove_watches},
};

#[test]
fn each_watch_is_restored_once_in_the_list_of_its_kind() {
    let mut peer = Peer::connected();
    peer.zxid = 7;
    for (kind, path) in Watch::ALL.into_iter().zip(["/d", "/e", "/c", "/p", "/r"]) {
        peer.watch(kind, path);
        peer.watch(kind, path);
    }
    // On a node that was there, this is a data watch. As an exist watch it would fire at once.
    peer.submit(Request::Exists { path: "/present", watch: true });
    peer.reply(&body::stat());
    peer.reconnect();
    let expected = SetWatches {
        relative_zxid: 7,
        data: vec!["/d", "/present"],
        exist: vec!["/e"],
        child: vec!["/c"],
        persistent: vec!["/p"],
        recursive: vec!["/r"],
    };
    assert_eq!(restored(&peer.sent()), [expected]);
}

#[test]
fn one_shot_watches_need_only_the_old_opcode() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Data, "/a");
    peer.reconnect();
    assert_eq!(peer.sent()[0].0[..8], [xid::SET_WATCHES, 101].map(i32::to_be_bytes).concat());
}

#[test]
fn what_fired_was_cancelled_or_was_never_answered_is_not_restored() {
    let mut peer = Peer::connected();
    let [_, cancelled] = ["/fired", "/cancelled"].map(|path| peer.watch(Watch::Data, path));
    peer.notify(DataChanged, "/fired");
    peer.submit(Watch::Persistent.on("/unanswered"));
    peer.sent();
    peer.hang_up();
    peer.session.unwatch(cancelled);
    peer.connect();
    assert_eq!((peer.sent(), peer.session.stats().watches), (vec![], 0));
}

#[test]
fn a_watch_that_is_cancelled_during_the_restore_is_released_after_it() {
    let mut peer = Peer::connected();
    let token = peer.watch(Watch::Persistent, "/a");
    resume(&mut peer);
    peer.session.unwatch(token);
    peer.finish_restoring();
    peer.expect_sent([remove_watches("/a")]);
    assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
}

#[test]
fn replayed_events_fire_each_watch_once_before_the_restore_is_answered() {
    let mut peer = Peer::connected();
    let [data, child] = [Watch::Data, Watch::Child].map(|kind| peer.watch(kind, "/gone"));
    let exist = peer.watch(Watch::Exist, "/new");
    resume(&mut peer);
    for (event, path) in [(Deleted, "/gone"), (Created, "/new"), (Deleted, "/gone")] {
        peer.notify(event, path);
    }
    let expected = [
        Seen::Fired(data, Deleted, "/gone".into()),
        Seen::Fired(child, Deleted, "/gone".into()),
        Seen::Fired(exist, Created, "/new".into()),
    ];
    assert_eq!(peer.seen(), expected);
}

#[test]
fn a_gap_is_the_first_that_a_persistent_watch_hears_of_a_new_connection() {
    for kind in [Watch::Persistent, Watch::Recursive] {
        let mut peer = Peer::connected();
        let token = peer.watch(kind, "/a");
        resume(&mut peer);
        peer.notify(DataChanged, "/a");
        peer.finish_restoring();
        peer.notify(Deleted, "/a");
        let fired = Seen::Fired(token, Deleted, "/a".into());
        assert_eq!(peer.seen(), [Seen::State(State::Connected), Seen::Gap(token), fired]);
    }
}

#[test]
fn requests_wait_until_the_restore_is_answered() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Data, "/a");
    resume(&mut peer);
    peer.submit(get("/b"));
    peer.expect_sent([]);
    peer.reply(&[]);
    peer.expect_sent([get("/b")]);
}

#[test]
fn the_rest_of_a_transaction_is_replayed_when_the_link_breaks_between_its_events() {
    let mut peer = Peer::connected();
    peer.zxid = 10;
    peer.watch(Watch::Data, "/a");
    peer.watch(Watch::Data, "/b");
    peer.frame(xid::NOTIFICATION, 11, 0, &body::notification(DataChanged, "/a"));
    let expected = SetWatches { relative_zxid: 10, data: vec!["/b"], ..SetWatches::default() };
    assert_eq!(restored(&resume(&mut peer)), [expected]);
}

#[test]
fn a_large_restore_is_batched_and_leaves_nothing_out() {
    let mut peer = Peer::connected();
    let paths: BTreeSet<_> = (0..20_000).map(|n| format!("/{n:099}")).collect();
    paths.iter().for_each(|path| _ = peer.watch(Watch::Data, path));
    let sent = resume(&mut peer);
    assert!(sent.len() < 20 && sent.iter().all(|frame| frame.0.len() < 132_000));
    assert!(restored(&sent).iter().flat_map(|batch| &batch.data).eq(&paths));
}

#[test]
fn the_zxid_of_a_restore_stands_until_every_batch_is_answered() {
    let mut peer = with_three_batches();
    let mut zxids_after = |answers| {
        let zxids: Vec<_> = restored(&resume(&mut peer)).iter().map(|s| s.relative_zxid).collect();
        peer.zxid += 10;
        (0..answers).for_each(|_| peer.reply(&[]));
        zxids
    };
    assert_eq!([2, 3, 0].map(&mut zxids_after), [[1; 3], [1; 3], [21; 3]]);
}

#[test]
fn a_slow_restore_may_outlast_the_attempt_while_it_makes_headway() {
    let mut peer = with_three_batches();
    resume(&mut peer);
    for _ in 0..2 {
        peer.reply(&[]);
        peer.advance(T / 2);
    }
    peer.reply(&[]);
    assert_eq!(peer.state(), State::Connected);
}

#[test]
fn a_child_watch_on_a_recursive_path_is_restored_in_a_later_frame() {
    let mut peer = Peer::connected();
    let [child, _] = [Watch::Child, Watch::Recursive].map(|kind| peer.watch(kind, "/a"));
    let sent = resume(&mut peer);
    let [first, second] = restored(&sent).try_into().unwrap();
    assert_eq!((first.recursive, first.child, second.child), (vec!["/a"], vec![], vec!["/a"]));
    peer.notify(ChildrenChanged, "/a");
    assert_eq!(peer.seen(), [Seen::Fired(child, ChildrenChanged, "/a".into())]);
}

#[test]
fn a_child_watch_fires_for_what_a_recursive_one_hears_before_its_own_frame_is_answered() {
    let mut peer = Peer::connected();
    let [child, _] = [Watch::Child, Watch::Recursive].map(|kind| peer.watch(kind, "/a"));
    resume(&mut peer);
    peer.reply(&[]);
    peer.notify(Deleted, "/a");
    // The server's replay for the child watch, which is spent by now.
    peer.notify(Deleted, "/a");
    assert_eq!(peer.seen(), [Seen::Fired(child, Deleted, "/a".into())]);
}

#[test]
fn a_throttled_restore_is_repeated_for_as_long_as_it_takes() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Data, "/a");
    peer.hang_up();
    for _ in 0..50 {
        peer.handshake();
        assert_eq!(peer.sent_ops(), [OpCode::SetWatches]);
        peer.fail(ErrorKind::Throttled);
    }
    peer.connect();
    assert_eq!(peer.seen(), [State::Disconnected, State::Connected].map(Seen::State));
}

#[test]
fn a_restore_that_is_always_rejected_ends_its_watches_loudly() {
    let mut peer = Peer::connected();
    let token = peer.watch(Watch::Data, "/a");
    resume(&mut peer);
    while peer.state() != State::Connected {
        assert!(peer.disconnects.len() < 20);
        peer.fail(ErrorKind::Marshalling);
        peer.handshake();
    }
    let ended = Seen::Ended(token, ErrorKind::WatchRemoved);
    assert_eq!(peer.seen(), [ended, Seen::State(State::Connected)]);
}

#[test]
fn no_number_of_hang_ups_ends_a_watch_of_a_session_that_lives() {
    let mut peer = Peer::connected_with(config(|config| config.max_backoff = MS));
    let token = peer.watch(Watch::Data, "/a");
    for _ in 0..100 {
        assert_eq!(restored(&resume(&mut peer))[0].data, ["/a"]);
    }
    peer.finish_restoring();
    peer.notify(Deleted, "/a");
    assert_eq!(
        peer.seen(),
        [Seen::State(State::Connected), Seen::Fired(token, Deleted, "/a".into())]
    );
}

#[test]
fn frames_shrink_with_each_hang_up_and_grow_back_after_a_success() {
    let mut peer = Peer::connected();
    (0..256).for_each(|n| _ = peer.watch(Watch::Data, &format!("/{n:0507}")));
    let frames = [(); 5].map(|()| resume(&mut peer).len());
    assert_eq!(frames, [1, 4, 16, 64, 64]);
    peer.fail(ErrorKind::Throttled);
    peer.handshake();
    assert_eq!(peer.sent().len(), 16);
    peer.finish_restoring();
    assert_eq!(resume(&mut peer).len(), 1);
}

#[test]
fn a_session_whose_restore_is_only_ever_hung_up_on_expires() {
    let mut peer = Peer::connected();
    let token = peer.watch(Watch::Data, "/a");
    let mut waited = Duration::ZERO;
    while peer.state() != State::Expired {
        if peer.has_link() {
            if !peer.state().is_connected() {
                peer.handshake();
            }
            peer.hang_up();
        } else {
            waited += peer.next_timer();
        }
        assert!(waited <= T * 4 / 3);
    }
    assert_eq!(peer.seen().last(), Some(&Seen::Ended(token, ErrorKind::SessionExpired)));
}

#[test]
fn a_watch_is_refused_if_its_restore_would_be_over_the_limit() {
    let mut peer = Peer::connected_with(config(|config| config.limits.request_frame = 128));
    let path = format!("/{:087}", 0);
    let error = peer.try_submit(Watch::Persistent.on(&format!("{path}0"))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RequestTooLarge);
    peer.watch(Watch::Persistent, &path);
    assert_eq!(restored(&resume(&mut peer))[0].persistent, [path]);
}

#[test]
fn a_renewal_gives_up_a_restore_that_is_only_ever_hung_up_on() {
    let mut peer = Peer::connected_with(config(|config| config.renew_session = true));
    let token = peer.watch(Watch::Persistent, "/a");
    peer.hang_up();
    peer.deny_session();
    peer.handshake();
    for _ in 1..64 {
        assert_eq!(restored(&resume(&mut peer))[0].persistent, ["/a"]);
    }
    peer.hang_up();
    peer.connect();
    let ended = Seen::Ended(token, ErrorKind::WatchRemoved);
    assert_eq!(peer.seen(), [ended, Seen::State(State::Connected)]);
}

/// Cuts the link and resumes. Gives the frames that follow the handshake, unanswered.
fn resume(peer: &mut Peer) -> Vec<Sent> {
    peer.hang_up();
    peer.handshake();
    peer.seen();
    peer.sent()
}

fn restored(sent: &[Sent]) -> Vec<SetWatches<'_>> {
    let batches = sent.iter().map(|frame| match frame.packet() {
        Packet::SetWatches(batch) => batch,
        other => panic!("{other:?} is no restore"),
    });
    batches.collect()
}

/// The limit on requests bounds a batch too.
fn with_three_batches() -> Peer {
    let mut peer = Peer::connected_with(config(|config| config.limits.request_frame = 128));
    (0..3).for_each(|n| _ = peer.watch(Watch::Data, &format!("/{n:060}")));
    peer
}
