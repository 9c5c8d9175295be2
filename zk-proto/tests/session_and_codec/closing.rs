//! Closing, detaching and aborting.

use std::time::Duration;

use zk_proto::{Cause, Config, ErrorKind, EventKind, Session, State, wire::OpCode};

use crate::support::{
    PASSWORD, Peer, SESSION, Seen, T, body, config,
    request::{Watch, delete, get},
};

#[test]
fn close_sends_what_is_queued_first_and_waits_for_its_reply() {
    let mut peer = Peer::connected();
    let writes: Vec<_> = (0..100).map(|_| Seen::Done(peer.submit(delete("/a")))).collect();
    peer.call(Session::close);
    assert_eq!(peer.sent_ops(), [&[OpCode::Delete; 100][..], &[OpCode::CloseSession]].concat());
    (0..100).for_each(|_| peer.reply(&[]));
    assert_eq!(peer.seen(), writes);
    peer.reply(&[]);
    assert_eq!(
        (&peer.session.status().cause, peer.session.saved_session()),
        (&Cause::Closed, None)
    );
    assert!(!peer.has_link());
}

#[test]
fn watches_fire_until_the_close_is_answered_and_the_rest_then_end() {
    let mut peer = Peer::connected();
    let [own, other] = ["/own", "/other"].map(|path| peer.watch(Watch::Data, path));
    peer.call(Session::close);
    peer.notify(EventKind::Deleted, "/own");
    peer.reply(&[]);
    let expected = [
        Seen::Fired(own, EventKind::Deleted, "/own".into()),
        Seen::State(State::Closed),
        Seen::Ended(other, ErrorKind::Closed),
    ];
    assert_eq!(peer.seen(), expected);
}

#[test]
fn close_is_bounded_and_repeatable_when_the_server_stalls() {
    let mut peer = Peer::connected();
    let sent = peer.submit(delete("/a"));
    peer.sent();
    let unsent = peer.submit(delete("/b"));
    for _ in 0..2 {
        peer.call(Session::close);
        assert_eq!(peer.try_submit(get("/c")).unwrap_err().kind(), ErrorKind::Closed);
        peer.advance(Duration::from_secs(5));
    }
    peer.call(Session::close);
    let expected = [
        Seen::State(State::Closed),
        Seen::Failed(sent, ErrorKind::OutcomeUnknown),
        Seen::Failed(unsent, ErrorKind::Closed),
    ];
    assert_eq!(peer.seen(), expected);
    assert_eq!(peer.session.status().cause, Cause::CloseUnconfirmed);
    assert_eq!(peer.try_submit(get("/c")).unwrap_err().kind(), ErrorKind::Closed);
}

#[test]
fn nothing_follows_the_close_on_the_wire() {
    let mut peer = Peer::connected_with(config(|config| config.close_timeout = T));
    let watch = peer.watch(Watch::Persistent, "/a");
    peer.call(Session::close);
    assert_eq!(peer.sent_ops(), [OpCode::CloseSession]);
    peer.session.unwatch(watch);
    peer.advance(T / 2);
    assert_eq!(peer.sent(), []);
}

#[test]
fn a_hang_up_confirms_a_close_only_from_keeper_and_once_all_before_it_was_answered() {
    for (password, answered, cause) in [
        (&[0; 16], true, Cause::Closed),
        (&[0; 16], false, Cause::CloseUnconfirmed),
        (PASSWORD, true, Cause::CloseUnconfirmed),
    ] {
        let mut peer = Peer::new(config(|_| {}));
        peer.accept();
        peer.grant_with(|grant| grant.password = password);
        peer.finish_restoring();
        peer.submit(delete("/a"));
        peer.call(Session::close);
        peer.sent();
        if answered {
            peer.reply(&[]);
        }
        peer.hang_up();
        assert_eq!((&peer.session.status().cause, peer.has_link()), (&cause, false));
    }
}

#[test]
fn ending_a_session_that_has_no_connection_makes_none() {
    let phases: [fn(&mut Peer); 4] = [
        |_| {},
        |peer| peer.resolve(&[]),
        |peer| peer.resolve(&["192.0.2.1:2181"]),
        |peer| {
            peer.resolve(&["192.0.2.1:2181"]);
            peer.accept();
        },
    ];
    for reach in phases {
        for end in [Session::close, Session::detach, |session: &mut Session, _| session.abort()] {
            let mut peer = Peer::new(Config::new("zk"));
            let token = peer.submit(Watch::Data.on("/a"));
            reach(&mut peer);
            peer.call(end);
            let ended = [Seen::State(State::Closed), Seen::Failed(token, ErrorKind::Closed)];
            assert_eq!(peer.seen(), ended);
            assert_eq!((peer.has_link(), peer.session.poll_timeout()), (false, None));
            assert_eq!(peer.sent(), []);
        }
    }
}

#[test]
fn a_close_while_disconnected_admits_that_ephemerals_may_stay() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.call(Session::close);
    assert_eq!(peer.session.status().cause, Cause::CloseUnconfirmed);
}

#[test]
fn a_close_after_a_local_expiry_admits_that_the_old_ephemerals_may_stay() {
    for (is_denied, cause) in [(false, Cause::CloseUnconfirmed), (true, Cause::Closed)] {
        let mut peer = Peer::connected_with(config(|config| config.renew_session = true));
        peer.hang_up();
        if is_denied {
            peer.deny_session()
        } else {
            peer.advance(T * 2)
        }
        assert_eq!(peer.state(), State::Connecting);
        peer.call(Session::close);
        assert_eq!(peer.session.status().cause, cause);
    }
}

#[test]
fn a_close_before_the_first_connection_admits_that_it_dropped_requests() {
    for (queued, cause) in [(0, Cause::Closed), (1, Cause::CloseUnconfirmed)] {
        let mut peer = Peer::new(config(|_| {}));
        (0..queued).for_each(|_| _ = peer.submit(delete("/a")));
        peer.call(Session::close);
        assert_eq!(peer.session.status().cause, cause);
    }
}

#[test]
fn a_close_during_a_move_drains_on_the_new_server_or_gives_up_after_a_round() {
    for is_up in [true, false] {
        let mut peer = Peer::connected();
        let hosts = ["192.0.2.9".parse().unwrap()];
        peer.call(|session, now| session.set_servers(now, &hosts)).unwrap();
        let write = peer.submit(delete("/a"));
        peer.call(Session::close);
        if is_up {
            peer.connect();
            peer.reply_to_all();
        } else {
            peer.refuse_connection();
        }
        let cause = if is_up { Cause::Closed } else { Cause::CloseUnconfirmed };
        assert_eq!((peer.result(write).is_ok(), &peer.session.status().cause), (is_up, &cause));
    }
}

#[test]
fn a_close_during_the_restore_still_reaches_the_server() {
    let mut peer = Peer::connected();
    peer.watch(Watch::Data, "/a");
    peer.hang_up();
    peer.handshake();
    peer.call(Session::close);
    peer.reply(&[]);
    assert_eq!(peer.sent_ops(), [OpCode::SetWatches, OpCode::CloseSession]);
    peer.reply(&[]);
    assert_eq!(peer.session.status().cause, Cause::Closed);
}

#[test]
fn an_abort_ends_all_that_is_left_with_its_cause() {
    let mut peer = Peer::connected();
    let (watch, request) = (peer.watch(Watch::Recursive, "/a"), peer.submit(get("/b")));
    peer.call(|session, _| session.abort());
    let expected =
        [Seen::Failed(request, ErrorKind::Closed), Seen::Ended(watch, ErrorKind::Closed)];
    assert_eq!(peer.seen()[1..], expected);
    assert_eq!(peer.result(request).unwrap_err().cause(), Some(&Cause::DriverStopped));
}

#[test]
fn a_detached_session_finishes_its_requests_and_can_be_taken_over() {
    let mut peer = Peer::connected();
    let read = peer.submit(get("/a"));
    peer.call(Session::detach);
    assert_eq!(peer.sent_ops(), [OpCode::GetData]);
    peer.zxid = 42;
    peer.reply(&body::node(""));
    assert_eq!(peer.seen(), [Seen::Done(read), Seen::State(State::Closed)]);
    assert_eq!(peer.session.status().cause, Cause::Detached);

    let sent = Peer::new(config(|config| config.resume = peer.session.saved_session())).accept();
    let heir = sent.handshake();
    assert_eq!((heir.session_id, heir.password, heir.last_zxid), (SESSION.0, &PASSWORD[..], 42));
}
