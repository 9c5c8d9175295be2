//! Requests and their replies: order, xids, early replies and honest errors.

use zk_proto::{
    Cause, CreateMode, ErrorKind, EventKind, LinkError, Op, Read, Request, Response, State, Token,
    wire::{OpCode, ReplyHeader, xid},
};

use crate::support::{
    Peer, Seen, Sent, T, body, config,
    request::{Watch, add_auth, create, delete, get, set},
};

#[test]
fn requests_go_out_in_order_with_xids_that_count_on_across_connections() {
    let mut peer = Peer::connected();
    let mut xids = Vec::new();
    for _ in 0..2 {
        peer.submit(get("/a"));
        peer.submit(delete("/b"));
        let sent = peer.sent();
        assert_eq!(
            sent.iter().map(Sent::op).collect::<Vec<_>>(),
            [OpCode::GetData, OpCode::Delete]
        );
        xids.extend(sent.iter().map(Sent::xid));
        peer.reconnect();
    }
    assert_eq!(xids, [1, 2, 3, 4]);
}

#[test]
fn a_burst_goes_out_as_one_batch() {
    let mut peer = Peer::connected();
    (0..100).for_each(|_| _ = peer.submit(get("/a")));
    let batch = peer.session.poll_transmit(peer.now).unwrap();
    assert_eq!((batch.len(), peer.session.poll_transmit(peer.now)), (100 * 19, None));
}

#[test]
fn a_batch_that_is_still_being_written_is_not_overwritten() {
    let mut peer = Peer::connected();
    let batches = ["/a", "/b"].map(|path| {
        peer.submit(get(path));
        peer.session.poll_transmit(peer.now).unwrap()
    });
    assert!(batches[0].ends_with(b"/a\0") && batches[1].ends_with(b"/b\0"));
}

#[test]
fn a_notification_is_told_before_the_reply_that_followed_it() {
    let mut peer = Peer::connected();
    let watch = peer.watch(Watch::Data, "/a");
    let write = peer.submit(set("/a", b"x"));
    let mut bytes = Vec::new();
    let event = body::notification(EventKind::DataChanged, "/a");
    ReplyHeader { xid: xid::NOTIFICATION, zxid: -1, err: 0 }.encode(&event, &mut bytes);
    ReplyHeader { xid: peer.sent()[0].xid(), zxid: 2, err: 0 }.encode(&body::stat(), &mut bytes);
    peer.input(&bytes);
    let fired = Seen::Fired(watch, EventKind::DataChanged, "/a".into());
    assert_eq!(peer.seen(), [fired, Seen::Done(write)]);
}

#[test]
fn a_lost_link_tells_what_was_sent_from_what_was_not() {
    let mut peer = Peer::connected();
    let sent = peer.submit(set("/a", b"1"));
    peer.sent();
    let unsent = peer.submit(set("/b", b"2"));
    peer.hang_up();
    let expected = [
        Seen::State(State::Disconnected),
        Seen::Failed(sent, ErrorKind::OutcomeUnknown),
        Seen::Failed(unsent, ErrorKind::NotSent),
    ];
    assert_eq!(peer.seen(), expected);
    let (error, cause) = (peer.result(sent).unwrap_err(), LinkError::ClosedByServer);
    assert_eq!((error.path(), error.cause()), (Some("/a"), Some(&Cause::LinkLost(cause))));
}

#[test]
fn what_waits_behind_a_blocked_write_counts_as_not_sent() {
    let mut peer = Peer::connected();
    let tokens = [(); 2].map(|()| peer.submit(set("/a", &[0; 100_000])));
    peer.session.poll_transmit(peer.now).unwrap();
    peer.hang_up();
    let kinds = tokens.map(|token| peer.result(token).unwrap_err().kind());
    assert_eq!(kinds, [ErrorKind::OutcomeUnknown, ErrorKind::NotSent]);
}

#[test]
fn nothing_is_sent_again_on_the_next_connection() {
    let mut peer = Peer::connected();
    peer.submit(set("/a", b"1"));
    peer.sent();
    peer.submit(get("/a"));
    peer.reconnect();
    assert_eq!(peer.sent(), []);
}

#[test]
fn requests_made_while_disconnected_outlast_failed_attempts() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.submit(delete("/a"));
    (0..7).for_each(|_| peer.refuse_connection());
    peer.connect();
    peer.expect_sent([delete("/a")]);
}

#[test]
fn an_error_names_its_path_and_keeps_an_unknown_code() {
    let mut peer = Peer::connected();
    for (code, kind) in [(-101, ErrorKind::NoNode), (-127, ErrorKind::Throttled)]
        .into_iter()
        .chain([-999, 7].map(|code| (code, ErrorKind::Other(code))))
    {
        let token = peer.submit(get("/a"));
        peer.answer(code, b"a body that means nothing");
        let error = peer.result(token).unwrap_err();
        assert_eq!((error.kind(), error.path(), kind.code()), (kind, Some("/a"), Some(code)));
    }
    assert_eq!(peer.disconnects, []);
}

#[test]
fn a_missing_node_is_an_answer_to_exists() {
    let mut peer = Peer::connected();
    let token = peer.submit(Request::Exists { path: "/a", watch: false });
    peer.fail(ErrorKind::NoNode);
    assert_eq!(peer.result(token), Ok(Response::Exists(None)));
}

#[test]
fn a_failed_multi_names_the_operation_at_fault() {
    let mut peer = Peer::connected();
    let ops = [Op::delete("/a"), Op::check("/b", 3), Op::delete("/c")];
    let token = peer.submit(Request::Multi(ops.as_slice().into()));
    peer.reply(&body::multi([0, -103, -2].map(body::failed)));
    let error = peer.result(token).unwrap_err();
    assert_eq!((error.kind(), error.op_index()), (ErrorKind::BadVersion, Some(1)));
    assert_eq!(error.path(), Some("/b"));
}

#[test]
fn each_read_of_a_multi_read_fails_alone_and_names_its_path() {
    let mut peer = Peer::connected();
    let token = peer.submit(Request::MultiRead(vec![Read::data("/a"), Read::data("/b")].into()));
    peer.reply(&body::multi([(4, body::node("x")), body::failed(-101)]));
    let Ok(Response::MultiRead(results)) = peer.result(token) else { panic!() };
    assert!(results[0].is_ok());
    assert_eq!(results[1].as_ref().unwrap_err().path(), Some("/b"));
}

#[test]
fn a_body_that_does_not_decode_fails_its_request_alone() {
    let mut peer = Peer::connected();
    let token = peer.submit(get("/a"));
    peer.reply(&body::node("data")[..40]);
    assert_eq!(peer.result(token).unwrap_err().kind(), ErrorKind::Malformed);
    assert_eq!(peer.disconnects, []);
}

#[test]
fn a_protocol_violation_drops_the_link_and_completes_nothing() {
    let violations: [fn(&mut Peer); 8] = [
        |peer| peer.frame(2, 1, 0, &[]),
        |peer| peer.frame(2, 1, -101, &[]),
        |peer| peer.frame(3, 1, -119, &[]),
        |peer| peer.frame(xid::AUTH, 0, 0, &[]),
        |peer| peer.frame(xid::PING, 1, 0, &[]),
        |peer| peer.frame(xid::NOTIFICATION, -1, 0, &[0; 5]),
        |peer| peer.input(&body::buffer([0; 15])),
        |peer| peer.input(&body::int(-1)),
    ];
    for violate in violations {
        let (mut peer, tokens) = two_in_flight(delete("/b"));
        violate(&mut peer);
        assert!(matches!(peer.disconnects[..], [LinkError::Protocol(_)]));
        assert_eq!(peer.seen()[1..], tokens.map(|t| Seen::Failed(t, ErrorKind::OutcomeUnknown)));
    }
}

#[test]
fn an_early_auth_reply_waits_for_its_turn() {
    let (mut peer, tokens) = two_in_flight(add_auth("user", "password"));
    peer.frame(xid::AUTH, 0, 0, &[]);
    assert_eq!(peer.seen(), []);
    peer.reply(&body::node(""));
    assert_eq!(peer.seen(), tokens.map(Seen::Done));
}

#[test]
fn an_early_read_only_refusal_waits_for_its_turn() {
    let (mut peer, [read, write]) = two_in_flight(delete("/b"));
    peer.frame(2, 1, -119, &[]);
    peer.reply(&body::node(""));
    assert_eq!(peer.seen(), [Seen::Done(read), Seen::Failed(write, ErrorKind::ReadOnly)]);
}

#[test]
fn an_early_refusal_that_ends_the_link_is_kept_for_its_request() {
    for (zxid, code, kind) in [(-1, -6, ErrorKind::Unimplemented), (0, -124, ErrorKind::AuthFailed)]
    {
        let (mut peer, [overtaken, refused]) = two_in_flight(Request::WhoAmI);
        peer.frame(2, zxid, code, &[]);
        let expected =
            [Seen::Failed(overtaken, ErrorKind::OutcomeUnknown), Seen::Failed(refused, kind)];
        assert_eq!(peer.seen()[1..], expected);
    }
}

#[test]
fn a_feature_that_is_switched_off_does_not_cost_the_link() {
    let mut peer = Peer::connected();
    let ttl_node = || create("/a", CreateMode::Ttl(T));
    for _ in 0..2 {
        let token = peer.submit(ttl_node());
        peer.fail(ErrorKind::Unimplemented);
        assert_eq!(peer.seen(), [Seen::Failed(token, ErrorKind::Unimplemented)]);
    }
}

#[test]
fn a_reply_that_says_moved_or_expired_is_checked_by_a_new_handshake() {
    for code in [-112, -118] {
        let (mut peer, [first, _]) = two_in_flight(delete("/b"));
        peer.answer(code, &[]);
        assert_eq!(peer.result(first).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        peer.connect();
        assert_eq!(peer.session.status().cause, Cause::Resumed);
    }
}

#[test]
fn whatever_comes_for_a_stale_link_is_ignored() {
    let mut peer = Peer::new(config(|_| {}));
    let stale = peer.attempt().link;
    peer.refuse_connection();
    let meddle = |peer: &mut Peer| {
        peer.call(|session, now| {
            session.handle_resolved(now, stale, Ok(Vec::new()));
            session.handle_connected(now, stale);
            session.handle_input(now, stale, b"\xff\xff\xff\xff");
            session.handle_disconnected(now, stale, None);
        });
    };
    meddle(&mut peer);
    assert_eq!(peer.sent(), []);
    peer.connect();
    meddle(&mut peer);
    assert_eq!((peer.state(), peer.disconnects.len()), (State::Connected, 1));
}

#[test]
fn half_a_frame_is_forgotten_with_its_link() {
    let mut peer = Peer::connected();
    peer.input(&[0, 0, 0, 99, 1, 2]);
    peer.reconnect();
    assert_eq!(peer.disconnects, [LinkError::ClosedByServer]);
}

/// A read with xid 1, and `second` behind it.
fn two_in_flight(second: Request<'_>) -> (Peer, [Token; 2]) {
    let mut peer = Peer::connected();
    let tokens = [get("/a"), second].map(|request| peer.submit(request));
    peer.sent();
    (peer, tokens)
}
