//! The instant until which the session is sure to live.

use std::time::Duration;

use zk_proto::{ErrorKind, EventKind, Op, Request, Session, wire::OpCode};

use crate::support::{
    MS, Peer, T, body, config,
    request::{add_auth, delete, get},
};

const LEASE: Duration = Duration::from_secs(20);

#[test]
fn no_reply_without_a_quorum_extends_the_lease() {
    let mut peer = Peer::connected();
    let from_the_handshake = Some(peer.now + LEASE);
    for _ in 0..10 {
        peer.advance(T / 3);
        for request in [get("/a"), Request::Sync { path: "/" }, add_auth("user", "password")] {
            peer.submit(request);
        }
        peer.reply_to_all();
        peer.submit(delete("/a"));
        peer.fail(ErrorKind::Throttled);
        peer.notify(EventKind::Created, "/a");
        assert_eq!(peer.session.lease(), from_the_handshake);
    }
}

#[test]
fn two_writes_confirm_what_was_answered_a_quarter_of_the_timeout_before_the_first() {
    for (gap, confirms) in [(T / 4 - MS, false), (T / 4, true)] {
        let mut peer = Peer::connected();
        let start = peer.now;
        peer.advance(T / 10);
        peer.submit(get("/a"));
        peer.sent();
        peer.advance(T / 20);
        peer.reply(&body::node(""));
        peer.advance(gap);
        peer.submit(delete("/a"));
        peer.submit(delete("/b"));
        peer.sent();
        // However late a reply comes, only the time of sending counts.
        peer.advance(T / 4);
        peer.reply_to_all();
        // These two were sent together, so both may have overtaken the server's report.
        assert_eq!(peer.session.lease(), Some(start + LEASE));
        peer.submit(delete("/c"));
        peer.reply(&[]);
        let heard_of = if confirms { start + T / 10 } else { start };
        assert_eq!(peer.session.lease(), Some(heard_of + LEASE));
    }
}

#[test]
fn a_session_that_nothing_depends_on_sends_only_pings() {
    let mut peer = Peer::connected();
    assert_eq!(transactions_in(&mut peer, T * 10, |_| {}), 0);
}

#[test]
fn a_wanted_lease_never_runs_out_and_costs_eight_transactions_in_each_timeout() {
    for read_every_turn in [false, true] {
        let mut peer = Peer::connected();
        peer.session.want_lease(true);
        let transactions = transactions_in(&mut peer, T * 10, |peer| {
            assert!(peer.session.lease().unwrap() >= peer.now + T / 7);
            if read_every_turn {
                peer.submit(get("/a"));
            }
        });
        assert!((76..=88).contains(&transactions), "{transactions}");
    }
}

#[test]
fn the_applications_writes_make_renewals_needless() {
    let mut peer = Peer::connected();
    peer.session.want_lease(true);
    let renewals = transactions_in(&mut peer, T * 10, |peer| {
        assert!(peer.session.lease().unwrap() > peer.now + T / 3);
        peer.submit(delete("/a"));
    });
    assert_eq!(renewals, 0);
}

#[test]
fn an_idle_session_has_its_lease_two_round_trips_after_asking_and_keeps_it() {
    for idle_for in (0..20).map(|step| T * 2 + T * step / 60) {
        let mut peer = Peer::connected();
        transactions_in(&mut peer, idle_for, |_| {});
        peer.session.want_lease(true);
        for _ in 0..2 {
            peer.call(Session::handle_timeout);
            peer.expect_sent([Request::Multi(vec![Op::check_exists("/")].into())]);
            peer.reply(&[]);
        }
        transactions_in(&mut peer, T, |peer| assert!(peer.session.lease() > Some(peer.now)));
    }
}

#[test]
fn a_refused_renewal_is_repeated_after_a_pause() {
    let mut peer = Peer::connected();
    transactions_in(&mut peer, T, |_| {});
    peer.session.want_lease(true);
    peer.call(Session::handle_timeout);
    peer.fail(ErrorKind::Throttled);
    assert_eq!((peer.sent_ops(), peer.next_timer()), (vec![OpCode::Multi], T / 64));
    peer.reply(&[]);
    peer.call(Session::handle_timeout);
    peer.reply(&[]);
    assert!(peer.session.lease() > Some(peer.now));
}

#[test]
fn a_resume_counts_only_once_a_transaction_follows_it() {
    let mut peer = Peer::connected();
    let before = peer.session.lease();
    peer.advance(T / 10);
    peer.hang_up();
    peer.accept();
    let asked = peer.now;
    assert_eq!(peer.session.lease(), None);
    peer.advance(T / 30);
    peer.grant_with(|_| {});
    assert_eq!(peer.session.lease(), before);
    peer.submit(delete("/a"));
    peer.reply(&[]);
    assert_eq!(peer.session.lease(), Some(asked + LEASE));
}

#[test]
fn a_longer_timeout_from_another_server_does_not_lengthen_the_lease() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.accept();
    peer.grant_with(|grant| grant.timeout_millis *= 2);
    peer.submit(delete("/a"));
    peer.reply(&[]);
    assert_eq!(peer.session.lease(), Some(peer.now + LEASE));
}

#[test]
fn a_session_that_is_handed_over_keeps_its_shorter_timeout() {
    let mut first = Peer::connected();
    first.hang_up();
    first.accept();
    first.grant_with(|grant| grant.timeout_millis *= 2);
    let saved = first.session.saved_session().unwrap();
    assert_eq!(saved.timeout, T);

    let mut peer = Peer::new(config(|config| {
        (config.resume, config.session_timeout) = (Some(saved), T * 4);
    }));
    peer.accept();
    peer.grant_with(|grant| grant.timeout_millis *= 2);
    peer.reply_to_all();
    peer.submit(delete("/a"));
    peer.reply(&[]);
    assert_eq!(peer.session.lease(), Some(peer.now + LEASE));
}

#[test]
fn the_lease_ends_when_a_close_begins() {
    let mut peer = Peer::connected();
    assert!(peer.session.lease().is_some());
    peer.call(Session::close);
    assert_eq!(peer.session.lease(), None);
}

/// Answers everything for so long, calling `each_turn` often, and counts the multis.
fn transactions_in(peer: &mut Peer, time: Duration, mut each_turn: impl FnMut(&mut Peer)) -> usize {
    let (end, mut multis) = (peer.now + time, 0);
    while peer.now < end {
        each_turn(peer);
        peer.advance(T / 300);
        // Pacing may let more out with each reply.
        while let sent @ [_, ..] = &peer.sent_ops()[..] {
            multis += sent.iter().filter(|&&op| op == OpCode::Multi).count();
            peer.reply_to_all();
        }
    }
    multis
}
