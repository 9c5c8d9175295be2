//! The instant until which the session is sure to live.

use std::time::Duration;

use zk_proto::{EnsembleConfig, ErrorKind, EventKind, Op, Request, Session, wire::OpCode};

use crate::support::{
    MS, Peer, T, body, config,
    request::{add_auth, delete, get},
};

const LEASE: Duration = Duration::from_secs(20);
const VOTERS: &str = "server.1=a:2888:3888\nserver.2=b:2888:3888\nserver.3=c:2888:3888\n";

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
fn an_answer_that_a_stall_held_up_does_not_hide_the_next_one() {
    let mut peer = Peer::connected();
    peer.submit(get("/old"));
    peer.sent();
    peer.advance(T / 4);
    peer.submit(get("/new"));
    peer.reply_to_all();
    let answered = peer.now;
    peer.advance(T / 4);
    for _ in 0..2 {
        peer.submit(delete("/a"));
        peer.reply_to_all();
    }
    assert_eq!(peer.session.lease(), Some(answered + LEASE));
}

#[test]
fn a_multi_counts_only_if_the_leader_has_surely_checked_its_session() {
    let (checked, ttl_is_off) = ((OpCode::Check.code(), Vec::new()), body::failed(-6));
    for (results, counts) in [(vec![checked], true), (vec![], false), (vec![ttl_is_off], false)] {
        let mut peer = with_a_report_to_confirm();
        let before = peer.session.lease();
        for _ in 0..2 {
            peer.submit(check());
            peer.reply(&body::multi(results.clone()));
        }
        assert_eq!(peer.session.lease() > before, counts, "{results:?}");
    }
}

#[test]
fn a_renewal_counts_even_if_the_root_may_not_be_read() {
    let mut peer = Peer::connected();
    peer.session.want_lease(true);
    let (start, no_auth) = (peer.now, body::multi([body::failed(-102)]));
    while peer.now < start + T * 2 {
        peer.next_timer();
        for frame in peer.sent() {
            match frame.op() {
                OpCode::Multi => peer.reply(&no_auth),
                _ => peer.reply(&body::node(VOTERS)),
            }
        }
        assert!(peer.session.lease() > Some(peer.now));
    }
}

#[test]
fn a_multi_whose_session_the_leader_refuses_ends_the_link() {
    let (expired, moved, unknown_session) = (-112, -118, -12);
    for code in [expired, moved, unknown_session] {
        let mut peer = with_a_report_to_confirm();
        let token = peer.submit(check());
        peer.reply(&body::multi([body::failed(code)]));
        assert_eq!(peer.result(token).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        assert_eq!((peer.has_link(), peer.session.lease()), (false, None));
    }
}

fn with_a_report_to_confirm() -> Peer {
    let mut peer = Peer::connected();
    peer.advance(T / 8);
    peer.submit(get("/a"));
    peer.reply_to_all();
    peer.advance(T / 4);
    peer.reply_to_all();
    peer
}

#[test]
fn a_config_that_an_overloaded_server_does_not_give_is_read_again() {
    let mut peer = Peer::connected();
    transactions_in(&mut peer, T * 2, |_| {});
    peer.session.want_lease(true);
    peer.call(Session::handle_timeout);
    peer.fail(ErrorKind::Throttled);
    peer.reply_to_all();
    transactions_in(&mut peer, T / 32, |_| {});
    assert!(peer.session.lease() > Some(peer.now));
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
        peer.call(Session::handle_timeout);
        peer.expect_sent([get(EnsembleConfig::PATH), check()]);
        peer.reply(&body::node(VOTERS));
        peer.reply(&[]);
        peer.call(Session::handle_timeout);
        peer.expect_sent([check()]);
        peer.reply(&[]);
        transactions_in(&mut peer, T, |peer| assert!(peer.session.lease() > Some(peer.now)));
    }
}

#[test]
fn a_refused_renewal_is_repeated_after_a_pause() {
    let mut peer = Peer::connected();
    transactions_in(&mut peer, T, |_| {});
    peer.session.want_lease(true);
    peer.call(Session::handle_timeout);
    peer.reply(&body::node(VOTERS));
    peer.fail(ErrorKind::Throttled);
    let sent = vec![OpCode::GetData, OpCode::Multi];
    assert_eq!((peer.sent_ops(), peer.next_timer()), (sent, T / 64));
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

#[test]
fn only_a_server_that_may_be_an_observer_makes_a_lapsed_lease_wait() {
    let own_id = Peer::connected().session.status().session_id.unwrap().0 >> 56;
    let observer = |id| Ok(format!("server.77=a:2888:3888\nserver.{id}=b:2888:3888:observer"));
    for (config, has_resumed, waits) in [
        (Ok(String::new()), true, false),
        (Ok(VOTERS.into()), true, false),
        (Err(ErrorKind::NoNode), true, false),
        (observer(own_id + 1), false, false),
        (observer(own_id + 1), true, true),
        (observer(own_id), false, true),
        (observer(own_id + 256), false, true),
        (Ok("no config".into()), false, true),
        (Err(ErrorKind::NoAuth), false, true),
    ] {
        let mut peer = Peer::connected();
        if has_resumed {
            peer.hang_up();
            peer.accept();
            peer.grant_with(|_| {});
        }
        transactions_in(&mut peer, T * 2, |_| {});
        peer.session.want_lease(true);
        peer.call(Session::handle_timeout);
        match &config {
            Ok(config) => peer.reply(&body::node(config)),
            Err(kind) => peer.fail(*kind),
        }
        transactions_in(&mut peer, T / 4 - T / 100, |_| {});
        assert_eq!(peer.session.lease() < Some(peer.now), waits, "{config:?}, {has_resumed}");
        transactions_in(&mut peer, T / 30, |_| {});
        transactions_in(&mut peer, T * 2, |peer| assert!(peer.session.lease() > Some(peer.now)));
    }
}

#[test]
fn on_an_observer_a_wanted_lease_never_runs_out_whenever_the_application_writes() {
    for period in [3, 17, 40, 70, 76, 100, 140, 190, 260, usize::MAX] {
        let (mut peer, mut turn) = (on_an_observer(), 0);
        let transactions = transactions_in(&mut peer, T * 10, |peer| {
            assert!(peer.session.lease().unwrap() >= peer.now + T / 15, "{period}");
            turn += 1;
            if turn % period == 0 {
                peer.submit(delete("/a"));
            }
        });
        assert!(transactions <= 168, "{transactions}");
    }
}

#[test]
fn on_an_observer_a_second_lease_takes_one_round_trip_and_no_transaction_in_between() {
    for idle_for in (0..20).map(|step| T * 2 + T * step / 60) {
        let mut peer = on_an_observer();
        peer.session.want_lease(false);
        let lapsed = peer.session.lease();
        assert_eq!(transactions_in(&mut peer, idle_for, |_| {}), 0);
        assert_eq!(peer.session.lease(), lapsed, "a deposed leader answers syncs too");
        peer.session.want_lease(true);
        peer.call(Session::handle_timeout);
        peer.expect_sent([check()]);
        peer.reply(&[]);
        assert!(peer.session.lease() > Some(peer.now));
    }
}

#[test]
fn on_a_voter_a_lease_that_is_no_longer_wanted_costs_nothing() {
    let mut peer = Peer::connected();
    peer.session.want_lease(true);
    transactions_in(&mut peer, T, |_| {});
    peer.session.want_lease(false);
    for _ in 0..10 {
        peer.advance(T / 3);
        assert_eq!(peer.sent_ops(), [OpCode::Ping]);
        peer.reply_to_all();
    }
}

/// A session that wants its lease, and has read that its server is an observer.
fn on_an_observer() -> Peer {
    let mut peer = Peer::connected();
    let id = peer.session.status().session_id.unwrap().0 >> 56;
    peer.session.want_lease(true);
    transactions_in(&mut peer, T / 2 - T / 300, |_| {});
    peer.advance(T / 300);
    assert_eq!(peer.sent_ops()[0], OpCode::GetData);
    peer.reply(&body::node(format!("server.{id}=a:2888:3888:observer")));
    peer.reply_to_all();
    transactions_in(&mut peer, T, |peer| assert!(peer.session.lease() > Some(peer.now)));
    peer
}

fn check() -> Request<'static> {
    Request::Multi(vec![Op::check_exists("/")].into())
}

/// Answers everything for so long, calling `each_turn` often, and counts the multis. Every node is
/// empty, as the config of a standalone server is.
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
