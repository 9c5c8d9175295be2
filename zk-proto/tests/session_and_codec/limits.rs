//! Bounds on frames and on what is outstanding.

use zk_proto::{ErrorKind, LinkError, Op, Request, Response, wire::xid};

use crate::support::{
    Peer, Seen, body, config,
    request::{Watch, get, remove_watches, set},
};

const FRAME_LIMIT: usize = 1_048_575;

#[test]
fn a_request_of_exactly_the_limit_is_sent() {
    let mut peer = Peer::connected();
    peer.submit(set("/a", &vec![0; FRAME_LIMIT - 22]));
    assert_eq!(peer.sent()[0].0.len(), FRAME_LIMIT);
}

#[test]
fn a_request_over_the_limit_fails_alone_and_unsent() {
    let data = vec![0; FRAME_LIMIT - 21];
    let many_small_writes = vec![Op::set_data("/a", [0; 100]); 10_000];
    for request in [set("/a", &data), Request::Multi(many_small_writes.into())] {
        let mut peer = Peer::connected();
        peer.submit(get("/before"));
        let error = peer.try_submit(request).unwrap_err();
        peer.submit(get("/after"));
        assert_eq!(error.kind(), ErrorKind::RequestTooLarge);
        assert!(error.to_string().contains("the limit is 1048575"));
        peer.expect_sent([get("/before"), get("/after")]);
    }
}

#[test]
fn the_chroot_counts_towards_the_limit() {
    let mut peer = Peer::connected_with(config(|config| config.connect_string += "/app"));
    let refusal = peer.try_submit(set("/a", &vec![0; FRAME_LIMIT - 22])).unwrap_err();
    assert_eq!((refusal.kind(), refusal.path()), (ErrorKind::RequestTooLarge, Some("/a")));
}

#[test]
fn a_reply_far_larger_than_any_request_is_read() {
    let mut peer = Peer::connected();
    let name = "n".repeat(200);
    let token = peer.submit(Watch::Child.on("/a"));
    peer.reply(&body::strings(&vec![&*name; 8_000]));
    let Ok(Response::Children(children, None)) = peer.result(token) else { panic!() };
    assert_eq!(children.iter().filter(|&child| child == name).count(), 8_000);
}

#[test]
fn a_reply_over_the_limit_fails_alone_and_the_link_lives() {
    let mut peer = Peer::connected_with(config(|config| config.limits.reply_frame = 1000));
    let [over, within] = ["/a", "/b"].map(|path| peer.submit(get(path)));
    peer.reply(&body::node([0; 1001 - 88]));
    peer.reply(&body::node([0; 1000 - 88]));
    assert_eq!(peer.seen(), [Seen::Failed(over, ErrorKind::ReplyTooLarge), Seen::Done(within)]);
}

#[test]
fn the_watch_of_a_skipped_reply_is_released() {
    let mut peer = Peer::connected_with(config(|config| config.limits.reply_frame = 1000));
    peer.submit(Watch::Data.on("/a"));
    peer.sent();
    peer.reply(&body::node([0; 1000]));
    peer.expect_sent([remove_watches("/a")]);
}

#[test]
fn a_small_reply_limit_does_not_hold_for_notifications() {
    let mut peer = Peer::connected_with(config(|config| config.limits.reply_frame = 256));
    let path = format!("/{}", "n".repeat(300));
    let (watch, kind) = (peer.watch(Watch::Data, &path), zk_proto::EventKind::DataChanged);
    peer.notify(kind, &path);
    assert_eq!(peer.seen(), [Seen::Fired(watch, kind, path)]);
}

#[test]
fn a_notification_longer_than_any_path_is_not_skipped_in_silence() {
    let mut peer = Peer::connected_with(config(|config| config.limits.reply_frame = 1000));
    peer.frame(xid::NOTIFICATION, -1, 0, &vec![0; 2 << 20]);
    assert!(matches!(peer.disconnects[..], [LinkError::Protocol(_)]));
}

#[test]
fn a_full_queue_refuses_until_a_reply_makes_room() {
    let by_count = config(|config| config.limits.outstanding_requests = 4);
    let by_size = config(|config| config.limits.outstanding_bytes = 4 * 7);
    for config in [by_count, by_size] {
        let mut peer = Peer::connected_with(config);
        let had_room = [(); 4].map(|()| (peer.session.has_room(), peer.submit(get("/a"))).0);
        assert_eq!(had_room, [true, true, false, false]);
        assert_eq!(peer.try_submit(Watch::Data.on("/a")).unwrap_err().kind(), ErrorKind::QueueFull);
        assert_eq!(peer.session.stats().watches, 0);
        peer.reply(&body::node(""));
        assert!(peer.try_submit(get("/a")).is_ok());
    }
}

#[test]
fn a_queue_with_room_takes_a_request_of_any_valid_size() {
    let mut peer = Peer::connected_with(config(|config| config.limits.outstanding_bytes = 100));
    peer.submit(get("/a"));
    assert!(peer.session.has_room());
    assert!(peer.try_submit(set("/a", &[0; 1000])).is_ok());
}

#[test]
fn a_queue_that_never_drains_keeps_each_request_with_its_path() {
    let mut peer = Peer::connected();
    let path = |n: usize| format!("/{n:0width$}", width = n % 50);
    let mut tokens: Vec<_> = (0..10).map(|n| peer.submit(get(&path(n)))).collect();
    peer.sent();
    for n in 0..500 {
        tokens.push(peer.submit(get(&path(n + 10))));
        peer.fail(ErrorKind::NoNode);
        peer.expect_sent([get(&path(n + 10))]);
        assert_eq!(peer.result(tokens[n]).unwrap_err().path(), Some(&*path(n)));
    }
}
