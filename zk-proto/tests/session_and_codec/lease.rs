//! The instant until which the session is sure to live.

use zk_proto::EventKind;

use crate::support::{
    Peer, T, body,
    request::{add_auth, get},
};

#[test]
fn the_lease_runs_from_the_sending_of_what_was_answered() {
    let mut peer = Peer::connected();
    let start = peer.now;
    peer.advance(T / 10);
    peer.submit(get("/a"));
    peer.sent();
    peer.advance(T / 10);
    assert_eq!(peer.session.lease(), Some(start + T * 2 / 3));
    peer.reply(&body::node(""));
    assert_eq!(peer.session.lease(), Some(start + T / 10 + T * 2 / 3));
}

#[test]
fn neither_an_auth_reply_nor_a_notification_extends_the_lease() {
    let mut peer = Peer::connected();
    let lease = peer.session.lease();
    peer.advance(T / 10);
    peer.submit(add_auth("user", "password"));
    peer.reply_to_all();
    peer.notify(EventKind::Created, "/a");
    assert_eq!(peer.session.lease(), lease);
}

#[test]
fn the_lease_lapses_with_the_link_and_restarts_from_the_handshake() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.accept();
    let asked = peer.now;
    assert_eq!(peer.session.lease(), None);
    peer.advance(T / 30);
    peer.grant_with(|_| {});
    assert_eq!(peer.session.lease(), Some(asked + T * 2 / 3));
}

#[test]
fn the_lease_ends_when_a_close_begins() {
    let mut peer = Peer::connected();
    assert!(peer.call(|session, _| session.lease()).is_some());
    peer.call(|session, now| session.close(now));
    assert_eq!(peer.call(|session, _| session.lease()), None);
}
