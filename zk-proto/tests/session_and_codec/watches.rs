//! Setting, cancelling and removing watches.

use zk_proto::{
    ErrorKind,
    EventKind::{DataChanged, Deleted},
    Request, Response, Token,
    wire::OpCode,
};

use crate::support::{
    Peer, Seen, body,
    request::{Watch, get, remove_watches},
};

#[test]
fn the_result_code_decides_whether_a_watch_is_set() {
    for kind in Watch::ALL {
        for code in [0, -101, -102, -127] {
            let mut peer = Peer::connected();
            let token = peer.submit(kind.on("/a"));
            peer.answer(code, &[]);
            peer.notify(Deleted, "/a");
            let is_set = code == 0 || (kind, code) == (Watch::Exist, -101);
            let expected = match is_set {
                true => vec![Seen::Done(token), Seen::Fired(token, Deleted, "/a".into())],
                false => vec![Seen::Failed(token, ErrorKind::from_code(code))],
            };
            assert_eq!(peer.seen(), expected, "{kind:?}");
        }
    }
}

#[test]
fn an_event_that_precedes_the_reply_is_not_for_that_watch() {
    let mut peer = Peer::connected();
    let old = peer.watch(Watch::Data, "/a");
    let new = peer.submit(Watch::Data.on("/a"));
    peer.sent();
    peer.notify(DataChanged, "/a");
    peer.reply(&body::node(""));
    peer.notify(Deleted, "/a");
    let expected = [
        Seen::Fired(old, DataChanged, "/a".into()),
        Seen::Done(new),
        Seen::Fired(new, Deleted, "/a".into()),
    ];
    assert_eq!(peer.seen(), expected);
}

#[test]
fn the_reply_to_an_add_may_have_a_body_or_none() {
    let mut peer = Peer::connected();
    for body in [&[0; 4][..], &[]] {
        let token = peer.submit(Watch::Persistent.on("/a"));
        peer.reply(body);
        assert_eq!(peer.result(token), Ok(Response::Done));
    }
}

#[test]
fn a_token_that_a_watch_holds_is_refused() {
    let mut peer = Peer::connected();
    let token = peer.watch(Watch::Data, "/a");
    let refusal = peer.session.submit(token, &Watch::Data.on("/b")).unwrap_err();
    assert_eq!((refusal.kind(), peer.sent()), (ErrorKind::BadArguments, vec![]));
}

#[test]
fn a_cancelled_watch_is_released_and_the_races_with_that_are_harmless() {
    for kind in Watch::ALL {
        let mut peer = Peer::connected();
        let token = peer.watch(kind, "/a");
        [token, token, Token(999)].into_iter().for_each(|token| peer.session.unwatch(token));
        peer.expect_sent([remove_watches("/a")]);
        peer.notify(Deleted, "/a");
        peer.fail(ErrorKind::NoWatcher);
        assert_eq!(peer.seen(), []);
    }
}

#[test]
fn cancelling_one_watch_leaves_any_other_on_the_path_alone() {
    for (cancelled, kept) in Watch::ALL.into_iter().flat_map(|a| Watch::ALL.map(|b| (a, b))) {
        let mut peer = Peer::connected();
        let [cancelled, kept] = [cancelled, kept].map(|kind| peer.watch(kind, "/a"));
        peer.session.unwatch(cancelled);
        peer.expect_sent([]);
        peer.notify(Deleted, "/a");
        assert_eq!(peer.seen(), [Seen::Fired(kept, Deleted, "/a".into())]);
        peer.session.unwatch(kept);
        peer.expect_sent([remove_watches("/a")]);
    }
}

#[test]
fn a_release_never_lands_behind_a_new_watch() {
    for (is_sent, cancel_first) in [(true, false), (false, false), (false, true)] {
        let mut peer = Peer::connected();
        let old = peer.watch(Watch::Data, "/a");
        if cancel_first {
            peer.session.unwatch(old);
        }
        peer.submit(Watch::Data.on("/a"));
        let mut sent = if is_sent { peer.sent_ops() } else { Vec::new() };
        peer.session.unwatch(old);
        sent.extend(peer.sent_ops());
        assert_eq!(sent, [OpCode::GetData]);
    }
}

#[test]
fn a_read_that_is_cancelled_before_it_is_sent_sets_no_watch() {
    let mut peer = Peer::connected();
    let token = peer.submit(Watch::Data.on("/a"));
    peer.session.unwatch(token);
    peer.expect_sent([get("/a")]);
    peer.reply(&body::node(""));
    assert_eq!(peer.seen(), [Seen::Done(token)]);
}

#[test]
fn a_watch_that_is_cancelled_on_its_way_is_taken_back_right_behind() {
    for (kind, is_sent) in
        [(Watch::Data, true), (Watch::Recursive, true), (Watch::Recursive, false)]
    {
        let mut peer = Peer::connected();
        let token = peer.submit(kind.on("/a"));
        let mut sent = if is_sent { peer.sent_ops() } else { Vec::new() };
        peer.session.unwatch(token);
        sent.extend(peer.sent_ops());
        assert_eq!(sent, [kind.on("/a"), remove_watches("/a")].each_ref().map(Request::opcode));
    }
}

#[test]
fn a_watch_that_fired_needs_no_release() {
    let mut peer = Peer::connected();
    let token = peer.watch(Watch::Data, "/a");
    peer.notify(DataChanged, "/a");
    peer.session.unwatch(token);
    peer.expect_sent([]);
}

#[test]
fn many_dropped_watches_leave_nothing_here_or_on_the_server() {
    const COUNT: usize = 20_000;
    let mut peer = Peer::connected();
    let tokens: Vec<_> =
        (0..COUNT).map(|n| peer.watch(Watch::ALL[n % 5], &format!("/{n}"))).collect();
    assert_eq!(peer.session.stats().watches, COUNT);
    tokens.into_iter().for_each(|token| peer.session.unwatch(token));
    assert_eq!((peer.session.stats().watches, peer.sent().len()), (0, COUNT));
    peer.reconnect();
    assert_eq!(peer.sent(), []);
}

#[test]
fn removing_all_watches_on_a_path_ends_those_set_before_and_no_others() {
    let mut peer = Peer::connected();
    let before = [Watch::Data, Watch::Persistent].map(|kind| peer.watch(kind, "/a"));
    peer.watch(Watch::Data, "/a/b");
    let [removal, after] = [remove_watches("/a"), Watch::Data.on("/a")].map(|r| peer.submit(r));
    peer.expect_sent([remove_watches("/a"), Watch::Data.on("/a")]);
    peer.reply_to_all();
    let ended = before.map(|token| Seen::Ended(token, ErrorKind::WatchRemoved));
    assert_eq!(peer.seen(), [ended, [removal, after].map(Seen::Done)].concat());
    assert_eq!(peer.session.stats().watches, 2);
}
