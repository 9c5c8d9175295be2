//! Pings, the read timeout and local expiry.

use std::time::Duration;

use zk_proto::{Cause, ErrorKind, EventKind, LinkError, Session, State, wire::OpCode};

use crate::support::{
    MS, Peer, Seen, T, body, config,
    request::{Watch, add_auth, get},
};

#[test]
fn an_idle_session_pings_after_a_third_of_the_timeout_or_ten_seconds() {
    for (timeout, interval) in [(6_000, 2), (600_000, 10)] {
        let mut peer = Peer::new(config(|_| {}));
        peer.accept();
        peer.grant_with(|grant| grant.timeout_millis = timeout);
        peer.finish_restoring();
        peer.sent();
        for _ in 0..10 {
            assert_eq!(peer.next_timer(), Duration::from_secs(interval));
            assert_eq!(peer.sent_ops(), [OpCode::Ping]);
            peer.reply(&[]);
        }
    }
}

#[test]
fn a_request_puts_the_ping_off() {
    let mut peer = Peer::connected();
    peer.advance(T / 4);
    peer.submit(get("/a"));
    peer.reply_to_all();
    assert_eq!(peer.next_timer(), T / 3);
}

#[test]
fn auth_packets_do_not_put_the_ping_off() {
    let mut peer = Peer::connected();
    peer.advance(T / 4);
    peer.submit(add_auth("user", "password"));
    peer.reply_to_all();
    assert_eq!(peer.next_timer(), T / 3 - T / 4);
    assert_eq!(peer.sent_ops(), [OpCode::Auth, OpCode::Ping]);
}

#[test]
fn a_flood_of_replies_does_not_starve_pings() {
    let mut peer = Peer::connected();
    (0..60).for_each(|_| _ = peer.submit(get("/a")));
    peer.sent();
    for _ in 0..60 {
        peer.advance(T / 60);
        peer.reply(&body::node(""));
    }
    assert_eq!(peer.sent_ops(), [OpCode::Ping; 3]);
}

#[test]
fn a_ping_tells_the_round_trip_and_the_newest_zxid() {
    let mut peer = Peer::connected();
    peer.next_timer();
    peer.advance(7 * MS);
    peer.zxid = 50;
    peer.reply(&[]);
    let stats = peer.session.stats();
    assert_eq!((stats.ping_round_trip, stats.last_zxid), (Some(7 * MS), 50));
}

#[test]
fn an_early_wake_up_does_nothing() {
    let mut peer = Peer::connected();
    let due = peer.session.poll_timeout();
    for _ in 0..1000 {
        peer.now += MS;
        peer.call(Session::handle_timeout);
    }
    assert_eq!((peer.sent(), peer.seen(), peer.session.poll_timeout()), (vec![], vec![], due));
}

#[test]
fn silence_drops_the_link_at_two_thirds_of_the_timeout() {
    let mut peer = Peer::connected();
    peer.advance(T * 2 / 3 - MS);
    assert_eq!(peer.state(), State::Connected);
    peer.advance(MS);
    assert_eq!(peer.session.status().cause, Cause::LinkLost(LinkError::TimedOut("a reply")));
}

#[test]
fn notifications_are_no_sign_that_the_server_hears_us() {
    let mut peer = Peer::connected();
    peer.advance(T / 2);
    peer.notify(EventKind::DataChanged, "/a");
    peer.advance(T / 6);
    assert_eq!(peer.state(), State::Disconnected);
}

#[test]
fn a_large_reply_keeps_the_link_only_while_it_keeps_coming() {
    let mut peer = Peer::connected();
    peer.submit(get("/a"));
    peer.sent();
    peer.input(&body::int(1 << 20));
    for _ in 0..8 {
        peer.advance(T / 2);
        peer.input(&[0; 1000]);
    }
    peer.advance(T / 2);
    peer.input(&[]);
    assert_eq!(peer.state(), State::Connected);
    peer.advance(T / 6);
    assert_eq!(peer.state(), State::Disconnected);
}

#[test]
fn replies_that_a_false_length_swallows_are_no_sign_of_life() {
    // Within the reply limit, and over it.
    for false_length in [100 << 20, i32::MAX] {
        let mut peer = Peer::connected();
        peer.submit(get("/a"));
        peer.sent();
        peer.input(&[body::int(false_length), body::int(1), vec![0; 100]].concat());
        let start = peer.now;
        while peer.state() == State::Connected {
            assert!(peer.now - start <= T + T / 30);
            peer.submit(get("/busy"));
            peer.reply_to_all();
            peer.notify(EventKind::DataChanged, "/a");
            peer.advance(T / 60);
        }
        assert_eq!(peer.disconnects, [LinkError::TimedOut("a reply")]);
    }
}

#[test]
fn a_partition_ends_everything_at_four_thirds_whatever_the_back_off() {
    for refused in [false, true] {
        let mut peer = Peer::connected_with(config(|config| config.max_backoff = T * 9));
        let (watch, start) = (peer.watch(Watch::Data, "/a"), peer.now);
        peer.advance(T * 2 / 3);
        let waiting = peer.submit(get("/b"));
        while peer.state() != State::Expired {
            if refused && peer.has_link() {
                peer.refuse_connection()
            } else {
                _ = peer.next_timer()
            }
        }
        assert_eq!(peer.now - start, T * 4 / 3);
        assert_eq!(peer.session.status().cause, Cause::ExpiredLocally);
        let expected = [
            Seen::State(State::Disconnected),
            Seen::State(State::Expired),
            Seen::Failed(waiting, ErrorKind::SessionExpired),
            Seen::Ended(watch, ErrorKind::SessionExpired),
        ];
        assert_eq!(peer.seen(), expected);
        assert_eq!((peer.has_link(), peer.session.poll_timeout()), (false, None));
    }
}

#[test]
fn a_reply_that_sat_through_a_pause_of_the_process_revives_nothing() {
    let mut peer = Peer::connected();
    peer.submit(get("/a"));
    peer.sent();
    peer.now += T * 2;
    peer.reply(&body::node(""));
    assert_eq!(peer.state(), State::Expired);
}

#[test]
fn a_handshake_that_sat_through_a_pause_of_the_process_revives_nothing() {
    for (pause, state) in [(T, State::Disconnected), (T * 2, State::Expired)] {
        let mut peer = Peer::connected();
        peer.hang_up();
        peer.accept();
        peer.now += pause;
        peer.grant_with(|_| {});
        assert_eq!(peer.state(), state);
    }
}

#[test]
fn a_handshake_that_is_read_a_little_late_still_counts() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.accept();
    peer.now += T / 3;
    peer.grant_with(|_| {});
    assert_eq!(peer.state(), State::Connected);
}
