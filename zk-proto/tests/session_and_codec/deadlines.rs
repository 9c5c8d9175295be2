//! Requests that end out of turn: at their deadline, or because they were withdrawn.

use std::time::Duration;

use zk_proto::{ErrorKind, EventKind, Session, State, wire::OpCode};

use crate::support::{
    MS, Peer, Seen, T, body, config,
    request::{Watch, add_auth, delete, get, remove_watches, set},
};

#[test]
fn a_request_that_runs_out_before_it_is_sent_is_never_sent() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.seen();
    peer.submit(delete("/before"));
    let late = peer.submit_within(100 * MS, delete("/late"));
    peer.submit_within(T, delete("/after"));
    peer.advance(99 * MS);
    assert_eq!(peer.seen(), []);
    peer.advance(MS);
    let error = peer.result(late).unwrap_err();
    assert_eq!(
        (error.kind(), error.path(), error.is_timeout()),
        (ErrorKind::NotSent, Some("/late"), true)
    );
    peer.connect();
    peer.expect_sent([delete("/before"), delete("/after")]);
}

#[test]
fn an_overdue_request_is_not_sent_even_before_its_timer_fires() {
    let mut peer = Peer::connected();
    let late = peer.submit_within(Duration::ZERO, delete("/late"));
    peer.submit(delete("/next"));
    peer.expect_sent([]);
    assert_eq!(peer.next_timer(), Duration::ZERO);
    assert_eq!(peer.seen(), [Seen::Failed(late, ErrorKind::NotSent)]);
    peer.expect_sent([delete("/next")]);
}

#[test]
fn a_sent_request_ends_as_unknown_and_its_late_reply_answers_no_other() {
    let mut peer = Peer::connected();
    let limits = [T, 3 * MS, MS, T, 2 * MS];
    let tokens = limits.map(|limit| peer.submit_within(limit, get("/a")));
    peer.sent();
    peer.advance(3 * MS);
    let timed_out = [2, 4, 1].map(|n| Seen::Failed(tokens[n], ErrorKind::OutcomeUnknown));
    assert_eq!((peer.seen(), peer.session.stats().outstanding_requests), (timed_out.into(), 2));
    (0..5).for_each(|n| peer.reply(&body::node([n])));
    for n in [0, 3] {
        let Ok(zk_proto::Response::Node(node)) = peer.result(tokens[n]) else { panic!() };
        assert_eq!(*node.data, [n as u8]);
    }
    assert_eq!((peer.disconnects.len(), peer.next_timer()), (0, T / 3 - 3 * MS));
}

#[test]
fn a_deadline_is_found_among_the_sessions_own_requests() {
    let mut peer = Peer::connected();
    let watches: Vec<_> = (0..9).map(|n| peer.watch(Watch::Data, &format!("/{n}"))).collect();
    let tokens = [0, 3, 6].map(|first| {
        watches[first..first + 3].iter().for_each(|&watch| peer.session.unwatch(watch));
        let token = peer.submit_within(MS * (9 - first as u32), get("/a"));
        peer.sent();
        token
    });
    peer.advance(9 * MS);
    assert_eq!(peer.seen(), [2, 1, 0].map(|n| Seen::Failed(tokens[n], ErrorKind::OutcomeUnknown)));
}

#[test]
fn the_watch_of_a_request_that_ran_out_is_released_and_never_fires() {
    for kind in Watch::ALL {
        let mut peer = Peer::connected();
        let token = peer.submit_within(MS, kind.on("/a"));
        peer.sent();
        peer.advance(MS);
        peer.reply(&body::node(""));
        peer.notify(EventKind::Deleted, "/a");
        assert_eq!(peer.seen(), [Seen::Failed(token, ErrorKind::OutcomeUnknown)]);
        peer.expect_sent([remove_watches("/a")]);
    }
}

#[test]
fn a_request_that_ran_out_still_has_its_effect_when_the_server_applies_it() {
    let mut peer = Peer::connected();
    let watch = peer.watch(Watch::Persistent, "/a");
    peer.submit_within(MS, remove_watches("/a"));
    peer.submit_within(MS, add_auth("user", "password"));
    peer.sent();
    peer.advance(MS);
    peer.seen();
    peer.reply_to_all();
    assert_eq!(peer.seen(), [Seen::Ended(watch, ErrorKind::WatchRemoved)]);
    peer.reconnect();
    assert_eq!(peer.sent_ops(), [OpCode::Auth]);
}

#[test]
fn a_request_is_withdrawn_only_while_no_connection_can_carry_it() {
    let mut peer = Peer::connected();
    let carried = peer.submit(delete("/carried"));
    peer.call(|session, _| session.withdraw(carried));
    peer.expect_sent([delete("/carried")]);
    peer.hang_up();
    peer.seen();
    let tokens = [delete("/a"), Watch::Data.on("/b"), delete("/c")].map(|r| peer.submit(r));
    (0..2).for_each(|_| peer.call(|session, _| session.withdraw(tokens[1])));
    assert_eq!(peer.seen(), [Seen::Failed(tokens[1], ErrorKind::NotSent)]);
    peer.connect();
    peer.expect_sent([delete("/a"), delete("/c")]);
    assert_eq!(peer.session.stats().watches, 0);
}

#[test]
fn giving_up_again_and_again_keeps_no_memory_and_spoils_no_other_request() {
    let mut peer = Peer::connected();
    peer.hang_up();
    let (data, mut kept) = (vec![7; 10_000], Vec::new());
    let heap = allocation_counter::measure(|| {
        for round in 0..1000 {
            let abandoned = zk_proto::Token(u64::MAX);
            peer.session.submit(abandoned, &set("/abandoned", &data)).unwrap();
            if round % 100 == 0 {
                kept.push(format!("/{round}"));
                peer.submit(delete(kept.last().unwrap()));
            }
            peer.session.withdraw(abandoned);
            assert!(peer.session.poll_event().is_some());
        }
    });
    assert!(heap.bytes_max < 100_000, "{}", heap.bytes_max);
    peer.connect();
    peer.expect_sent::<10>(std::array::from_fn(|n| delete(&kept[n])));
}

#[test]
fn with_renewal_a_request_waits_no_longer_than_without() {
    let mut peer = Peer::connected_with(config(|config| config.renew_session = true));
    peer.hang_up();
    peer.advance(T * 4 / 3);
    assert_eq!(peer.state(), State::Connecting);
    let with_deadline = peer.submit_within(T * 10, get("/patient"));
    for _ in 0..3 {
        peer.seen();
        let token = peer.submit(get("/a"));
        peer.advance(T * 4 / 3);
        assert_eq!(peer.seen(), [Seen::Failed(token, ErrorKind::NotSent)]);
    }
    peer.connect();
    peer.reply_to_all();
    assert!(peer.seen().contains(&Seen::Done(with_deadline)));
}

#[test]
fn a_detach_does_not_wait_for_a_request_that_ran_out_unsent() {
    let mut peer = Peer::connected();
    peer.submit_within(Duration::ZERO, get("/a"));
    peer.call(Session::detach);
    peer.call(Session::handle_timeout);
    assert_eq!(peer.state(), State::Closed);
}
