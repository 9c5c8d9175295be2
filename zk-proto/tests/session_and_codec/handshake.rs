//! The first frame each way, and every way in which a server can refuse.

use std::{io, time::Duration};

use zk_proto::{
    Cause, EventKind, LinkError, SavedSession, SessionId, State,
    wire::{ConnectRequest, OpCode, xid},
};

use crate::support::{PASSWORD, Peer, SESSION, Seen, T, body, config, request::get};

#[test]
fn a_new_session_asks_with_id_zero_and_sixteen_zero_bytes() {
    let sent = Peer::new(config(|_| {})).accept();
    let expected = ConnectRequest {
        last_zxid: 0,
        timeout_millis: 30_000,
        session_id: 0,
        password: &[0; 16],
        read_only: false,
    };
    assert_eq!((sent.handshake(), sent.0.len()), (expected, 45));
}

#[test]
fn nothing_follows_the_handshake_until_it_is_answered() {
    let mut peer = Peer::new(config(|config| config.attempt_timeout = T));
    peer.submit(get("/a"));
    peer.accept();
    peer.advance(T / 4);
    assert_eq!(peer.sent(), []);
}

#[test]
fn the_first_connection_counts_once_a_ping_is_answered() {
    let mut peer = Peer::new(config(|_| {}));
    peer.handshake();
    assert_eq!((peer.sent_ops(), peer.state()), (vec![OpCode::Ping], State::Connecting));
    peer.reply(&[]);
    assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
    let address = peer.attempt().address;
    let status = peer.session.status();
    assert_eq!((&status.cause, status.session_id), (&Cause::Established, Some(SESSION)));
    assert_eq!(status.server, address);
}

#[test]
fn the_timeout_is_negotiated_afresh_from_the_configured_one() {
    let mut peer = Peer::new(config(|_| {}));
    for granted in [4000, 9000] {
        assert_eq!(peer.accept().handshake().timeout_millis, 30_000);
        peer.grant_with(|grant| grant.timeout_millis = granted);
        peer.finish_restoring();
        assert_eq!(peer.session.status().timeout, Duration::from_millis(granted as u64));
        peer.hang_up();
    }
}

#[test]
fn a_negative_session_id_is_an_id_like_any_other() {
    let mut peer = Peer::new(config(|_| {}));
    peer.accept();
    peer.grant_with(|grant| grant.session_id = -7);
    peer.finish_restoring();
    peer.hang_up();
    assert_eq!(peer.accept().handshake().session_id, -7);
}

#[test]
fn a_resume_carries_the_id_the_password_and_the_newest_zxid_of_a_reply() {
    let mut peer = Peer::connected();
    for zxid in [100, 90, -1] {
        peer.zxid = zxid;
        peer.submit(get("/a"));
        peer.reply(&body::node(""));
    }
    for zxid in [-1, 200] {
        peer.frame(xid::NOTIFICATION, zxid, 0, &body::notification(EventKind::Created, "/a"));
    }
    peer.hang_up();
    let sent = peer.handshake();
    let ConnectRequest { session_id, password, last_zxid, .. } = sent.handshake();
    assert_eq!((session_id, password, last_zxid), (SESSION.0, &PASSWORD[..], 100));
    assert_eq!(peer.session.status().cause, Cause::Resumed);
}

#[test]
fn every_refusal_leads_to_the_next_host_with_the_session_intact() {
    fn reset(peer: &mut Peer) {
        let (link, error) = (peer.attempt().link, io::ErrorKind::ConnectionReset.into());
        peer.call(|session, now| session.handle_disconnected(now, link, Some(error)));
    }
    type Refuse = fn(&mut Peer);
    let refusals: [(Refuse, _); 6] = [
        (Peer::hang_up, LinkError::Refused),
        (reset, LinkError::Refused),
        // Read as a handshake, these two would be an expiry and a success.
        (|peer| peer.frame(0, 0, -119, &[]), LinkError::ReadOnlyServer),
        (|peer| peer.frame(0, 2 << 32, -119, &[]), LinkError::ReadOnlyServer),
        (|peer| peer.grant_with(|grant| grant.read_only = true), LinkError::ReadOnlyServer),
        (
            |peer| peer.grant_with(|grant| (grant.protocol_version, grant.session_id) = (42, -1)),
            LinkError::NotReady,
        ),
    ];
    for (refuse, reason) in refusals {
        let mut peer = Peer::connected();
        peer.hang_up();
        let (refused, first) = (peer.attempt().host, peer.accept());
        refuse(&mut peer);
        assert_eq!(peer.disconnects.last(), Some(&reason));
        assert_ne!(peer.attempt().host, refused);
        assert_eq!(peer.handshake(), first);
        assert_eq!(peer.seen(), [State::Disconnected, State::Connected].map(Seen::State));
    }
}

#[test]
fn another_service_on_the_port_is_named_as_such() {
    let answers: [&[u8]; 4] = [
        b"HTTP/1.1 400 Bad Request\r\n\r\n",
        b"\xff\xfb\x01\xff",
        b"\0\0\0\0",
        &body::buffer([[0, 0, 0, 9].as_slice(), &[0; 33]].concat()),
    ];
    for answer in answers {
        let mut peer = Peer::new(config(|_| {}));
        peer.accept();
        peer.input(answer);
        assert!(peer.disconnects[0].to_string().contains("no ZooKeeper handshake"), "{answer:?}");
    }
}

#[test]
fn a_zero_timeout_on_a_resume_is_an_expiry() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.deny_session();
    let status = peer.session.status();
    assert_eq!((status.state, &status.cause), (State::Expired, &Cause::ExpiredByServer));
    assert_eq!((status.is_final, status.session_id), (true, Some(SESSION)));
}

#[test]
fn a_zero_timeout_for_a_new_session_is_only_a_failed_attempt() {
    let mut peer = Peer::new(config(|_| {}));
    peer.deny_session();
    peer.connect();
    assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
}

#[test]
fn losing_a_session_that_was_never_announced_is_no_expiry() {
    let mut peer = Peer::new(config(|_| {}));
    peer.handshake();
    peer.hang_up();
    peer.deny_session();
    assert_eq!(peer.handshake().handshake().session_id, 0);
    peer.finish_restoring();
    assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
}

#[test]
fn a_saved_session_is_resumed_from_its_zxid() {
    let saved = SavedSession { id: SESSION, password: PASSWORD.into(), last_zxid: 77, timeout: T };
    let mut peer = Peer::new(config(|config| config.resume = Some(saved)));
    let sent = peer.handshake();
    let ConnectRequest { session_id, password, last_zxid, .. } = sent.handshake();
    assert_eq!((session_id, password, last_zxid), (SESSION.0, &PASSWORD[..], 77));
    peer.finish_restoring();
    assert_eq!(peer.session.status().cause, Cause::Resumed);
}

#[test]
fn a_saved_session_that_is_gone_is_reported_as_expired() {
    let saved = SavedSession { id: SessionId(5), password: vec![1; 16], last_zxid: 0, timeout: T };
    let mut peer = Peer::new(config(|config| config.resume = Some(saved)));
    peer.deny_session();
    assert_eq!(peer.seen(), [Seen::State(State::Expired)]);
    assert_eq!(peer.session.status().session_id, Some(SessionId(5)));
}
