//! The paths of a session's ephemeral nodes must fit into the transaction that ends it.

use zk_proto::CreateMode::{Ephemeral, EphemeralSequential, Persistent};
use zk_proto::{ErrorKind, Op, Request, ServerVersion, Session, wire::OpCode};

use crate::support::{
    MS, Peer, Seen, body, config,
    ensemble::{Ensemble, Kind::ZooKeeper},
    request::{create, get},
};

/// Answers the transaction that goes ahead of the listing.
fn expect_listing(peer: &mut Peer) {
    let settle = Request::Multi(vec![Op::check_exists("/")].into());
    peer.expect_sent([settle, Request::GetEphemerals { prefix: "/" }]);
    peer.reply(&body::multi([]));
}

/// Five such paths are just over the default limit.
fn long_path() -> String {
    format!("/{}", "n".repeat(209_999))
}

fn with_four_nodes(mut peer: Peer) -> Peer {
    for _ in 0..4 {
        peer.submit(create(&long_path(), Ephemeral));
        assert_eq!(peer.sent_ops(), [OpCode::Create]);
        peer.reply(&body::buffer(long_path()));
    }
    peer.seen();
    peer
}

#[test]
fn a_create_that_would_take_the_paths_over_the_limit_is_refused_in_its_turn() {
    let (mut peer, path) = (with_four_nodes(Peer::connected()), long_path());
    let in_a_multi = Request::Multi(vec![Op::create_with(&path, "", EphemeralSequential)].into());
    let refused = [peer.submit(create(&path, Ephemeral)), peer.submit(in_a_multi)];
    peer.submit(create(&path, Persistent));
    expect_listing(&mut peer);
    peer.reply(&body::strings(&[&*path; 4]));

    assert_eq!(peer.seen(), refused.map(|token| Seen::Failed(token, ErrorKind::RequestTooLarge)));
    assert_eq!(peer.sent_ops(), [OpCode::Create]);
    peer.submit(create("/short", Ephemeral));
    assert_eq!(peer.sent_ops(), [OpCode::Create]);
}

#[test]
fn nodes_that_are_gone_make_room() {
    let mut peer = with_four_nodes(Peer::connected());
    peer.submit(create(&long_path(), Ephemeral));
    peer.submit(get("/a"));
    expect_listing(&mut peer);
    peer.reply(&body::strings(&[&*long_path(); 3]));
    assert_eq!(peer.sent_ops(), [OpCode::Create, OpCode::GetData]);
}

#[test]
fn the_chroot_counts() {
    let mut peer = with_four_nodes(Peer::connected());
    let scope = zk_proto::Scope::default().chroot(&long_path()).unwrap();
    peer.submit_in(&scope, create("/short", Ephemeral)).unwrap();
    expect_listing(&mut peer);
}

#[test]
fn a_listing_that_fails_or_is_cut_off_holds_nothing_up() {
    let mut peer = with_four_nodes(Peer::connected());
    let throttled = peer.submit(create(&long_path(), Ephemeral));
    expect_listing(&mut peer);
    peer.fail(ErrorKind::Throttled);
    assert_eq!(peer.result(throttled).unwrap_err().kind(), ErrorKind::Throttled);

    let overdue = peer.submit_within(MS, create(&long_path(), Ephemeral));
    peer.sent();
    peer.advance(MS);
    assert_eq!(peer.result(overdue).unwrap_err().kind(), ErrorKind::NotSent);
    peer.reconnect();
    peer.sent();
    peer.submit(get("/a"));
    peer.expect_sent([get("/a")]);
}

#[test]
fn a_session_that_was_handed_over_lists_its_nodes_before_its_first_create() {
    let saved = Peer::connected().session.saved_session();
    let mut peer = Peer::connected_with(config(|config| config.resume = saved));
    peer.submit(create("/a", Ephemeral));
    expect_listing(&mut peer);
    peer.reply(&body::strings(&["/b"]));
    assert_eq!(peer.sent_ops(), [OpCode::Create]);
}

#[test]
fn a_server_before_3_6_has_no_limit() {
    let old = config(|config| config.server_version = ServerVersion::V3_5);
    let mut peer = with_four_nodes(with_four_nodes(Peer::connected_with(old)));
    peer.submit(create("/short", Ephemeral));
    assert!(peer.call(Session::flush_and_abort).is_some());
}

#[test]
fn nodes_from_before_an_upgrade_count_after_it() {
    let mut ensemble = Ensemble::start(ZooKeeper(5), |_| {});
    (0..5).for_each(|_| _ = ensemble.run(create(&long_path(), Ephemeral)).unwrap());
    ensemble.members = [ZooKeeper(9); 3];
    ensemble.fail_over();
    ensemble.peer.submit(create("/short", Ephemeral));
    expect_listing(&mut ensemble.peer);
}

#[test]
fn a_flush_lets_nothing_overtake_a_create_that_waits_for_a_listing() {
    let mut peer = with_four_nodes(Peer::connected());
    peer.submit(create(&long_path(), Ephemeral));
    peer.submit(get("/a"));
    expect_listing(&mut peer);
    assert_eq!(peer.call(Session::flush_and_abort), None);
}
