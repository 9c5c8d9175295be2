//! Taking the servers from the ensemble's config.

use std::collections::BTreeSet;

use zk_proto::{
    Cause, Config, EnsembleConfig, ErrorKind, EventKind, LinkError, Request, Session, State,
    wire::OpCode,
};

use crate::support::{
    MS, Peer, Seen, T, body,
    request::{Watch, get, remove_watches},
};

const NODE: &str = EnsembleConfig::PATH;
const WATCHED_READ: Request<'_> = Request::GetData { path: NODE, watch: true };

#[test]
fn the_config_is_read_outside_the_chroot_and_unseen_by_the_application() {
    let mut peer = following("192.0.2.1/zoo", |_| {});
    peer.session.report_notifications(true);
    peer.expect_sent([WATCHED_READ]);
    peer.reply(&body::node(members([1, 2])));
    publish(&mut peer, &members([1, 3]));
    let stats = peer.session.stats();
    assert_eq!((peer.seen(), stats.watches, stats.outstanding_requests), (vec![], 0, 0));
    assert_eq!(next_round(&mut peer), ["192.0.2.1:2181", "192.0.2.3:2181"]);
}

#[test]
fn nothing_is_read_unless_following_is_on() {
    let mut peer = following("192.0.2.1", |config| config.follow_config = false);
    peer.notify(EventKind::DataChanged, NODE);
    peer.advance(MS);
    peer.expect_sent([]);
}

#[test]
fn each_connection_and_each_new_session_reads_it_again() {
    let mut peer = settled("192.0.2.1", &members([1]), |config| config.renew_session = true);
    peer.reconnect();
    peer.expect_sent([WATCHED_READ]);
    peer.hang_up();
    peer.deny_session();
    peer.connect();
    peer.expect_sent([WATCHED_READ]);
    peer.reply(&body::node(members([1, 2])));
    assert_eq!(next_round(&mut peer), ["192.0.2.1:2181", "192.0.2.2:2181"]);
}

#[test]
fn a_member_that_is_removed_is_left_once_its_requests_are_answered() {
    let mut peer = settled("192.0.2.1", &members([1, 2]), |_| {});
    peer.notify(EventKind::DataChanged, NODE);
    peer.advance(MS);
    let in_flight = peer.submit(get("/a"));
    peer.reply(&body::node(members([2])));
    let waiting = peer.submit(get("/b"));
    peer.reply(&body::node(""));
    assert_eq!(peer.session.status().cause, Cause::LinkLost(LinkError::Moving));
    assert_eq!(peer.attempt().host.name(), "192.0.2.2");
    peer.connect();
    peer.reply(&body::node(members([2])));
    peer.reply(&body::node(""));
    assert!(peer.result(in_flight).is_ok() && peer.result(waiting).is_ok());
}

#[test]
fn a_proxy_is_kept_and_outlives_members_that_are_out_of_reach() {
    let mut peer = settled("192.0.2.100", &members(1..=5), |_| {});
    publish(&mut peer, &members(2..=9));
    assert_eq!(peer.seen(), []);
    peer.hang_up();
    assert_ne!(peer.attempt().host.name(), "192.0.2.100");
    peer.next_timer();
    assert_eq!(peer.attempt().host.name(), "192.0.2.100");
    peer.connect();
    assert_eq!(peer.session.status().cause, Cause::Resumed);
}

#[test]
fn a_new_server_list_replaces_only_the_fall_back() {
    let mut peer = settled("192.0.2.1", &members([1, 2]), |_| {});
    peer.call(|session, now| session.set_servers(now, &["192.0.2.100".parse().unwrap()])).unwrap();
    assert_eq!(peer.seen(), []);
    assert_eq!(next_round(&mut peer), ["192.0.2.100:2181", "192.0.2.1:2181", "192.0.2.2:2181"]);
}

#[test]
fn a_member_is_sought_at_the_port_that_suits_the_client() {
    for (given, uses_tls, entry, expected) in [
        ("192.0.2.1:7", false, "zk:1:2;2181", Some("zk:2181")),
        ("192.0.2.1:7", false, "zk:1:2", Some("zk:7")),
        ("192.0.2.1:7", true, "zk:1:2;clients:2181", Some("clients:7")),
        ("192.0.2.1:7", true, "zk:1:2;2181;2281", Some("zk:2281")),
        ("192.0.2.1:7,192.0.2.2:8", true, "zk:1:2;2181", None),
        ("192.0.2.1:7", false, "0.0.0.0:1:2;2181", None),
        ("192.0.2.1:7", false, "zk:1:2;127.0.0.1:2181", None),
        ("192.0.2.1:7", false, "localhost:1:2;2181", None),
        ("127.0.0.1:7", false, "localhost:1:2;2181", Some("localhost:2181")),
    ] {
        let mut peer = settled(given, &format!("server.1={entry}"), |c| c.uses_tls = uses_tls);
        let expected: BTreeSet<_> = given.split(',').chain(expected).collect();
        assert_eq!(next_round(&mut peer), Vec::from_iter(expected), "{entry}");
    }
}

#[test]
fn a_config_that_is_empty_or_unreadable_changes_nothing() {
    for text in ["", "server.1=nonsense"] {
        let mut peer = settled("192.0.2.1", &members([1, 2]), |_| {});
        publish(&mut peer, text);
        assert_eq!(peer.seen(), []);
        assert_eq!(next_round(&mut peer), ["192.0.2.1:2181", "192.0.2.2:2181"]);
    }
}

#[test]
fn a_refused_read_costs_no_connection_and_is_repeated_after_a_session_timeout() {
    for refusal in [ErrorKind::NoNode, ErrorKind::NoAuth, ErrorKind::Throttled] {
        let mut peer = following("192.0.2.1", |_| {});
        peer.fail(refusal);
        peer.sent();
        let refused_at = peer.now;
        while !peer.sent_ops().contains(&OpCode::GetData) {
            peer.reply_to_all();
            peer.next_timer();
        }
        assert_eq!((peer.now - refused_at, peer.seen()), (T, vec![]));
    }
}

#[test]
fn the_applications_watches_on_the_node_fire_and_are_not_displaced() {
    let mut peer = settled("192.0.2.1", &members([1]), |_| {});
    let [once, persistent] = [Watch::Data, Watch::Persistent].map(|kind| peer.watch(kind, NODE));
    peer.notify(EventKind::DataChanged, NODE);
    peer.advance(MS);
    peer.expect_sent([get(NODE)]);
    let fired = |token| Seen::Fired(token, EventKind::DataChanged, NODE.into());
    assert_eq!(peer.seen(), [once, persistent].map(fired));
}

#[test]
fn the_watch_is_set_again_after_the_application_has_cleared_the_node() {
    let mut peer = settled("192.0.2.1", &members([1]), |_| {});
    let dropped = peer.watch(Watch::Data, NODE);
    peer.session.unwatch(dropped);
    peer.expect_sent([remove_watches(NODE)]);
    peer.advance(MS);
    peer.expect_sent([WATCHED_READ]);
    peer.reply(&[]);
    peer.reply(&body::node(members([1])));

    peer.submit(remove_watches(NODE));
    peer.reply(&[]);
    peer.advance(MS);
    peer.expect_sent([remove_watches(NODE), WATCHED_READ]);
}

#[test]
fn a_change_during_a_close_is_not_read() {
    let mut peer = settled("192.0.2.1", &members([1]), |_| {});
    peer.call(Session::close);
    assert_eq!(peer.sent_ops(), [OpCode::CloseSession]);
    peer.notify(EventKind::DataChanged, NODE);
    peer.advance(MS);
    peer.expect_sent([]);
    peer.reply(&[]);
    assert_eq!(peer.seen(), [Seen::State(State::Closed)]);
}

/// Connected, with the first read of the config still to look at.
fn following(hosts: &str, change: impl FnOnce(&mut Config)) -> Peer {
    let mut config = crate::support::config(|config| config.connect_string = hosts.into());
    config.follow_config = true;
    change(&mut config);
    let mut peer = Peer::new(config);
    peer.handshake();
    peer.sent();
    peer.finish_restoring();
    peer.seen();
    peer
}

fn settled(hosts: &str, text: &str, change: impl FnOnce(&mut Config)) -> Peer {
    let mut peer = following(hosts, change);
    peer.reply(&body::node(text));
    peer.sent();
    peer
}

fn members(ids: impl IntoIterator<Item = u8>) -> String {
    ids.into_iter().map(|id| format!("server.{id}=192.0.2.{id}:2888:3888;2181\n")).collect()
}

#[track_caller]
fn publish(peer: &mut Peer, text: &str) {
    peer.notify(EventKind::DataChanged, NODE);
    peer.advance(MS);
    peer.expect_sent([WATCHED_READ]);
    peer.reply(&body::node(text));
}

fn next_round(peer: &mut Peer) -> Vec<String> {
    peer.hang_up();
    let mut hosts = peer.refuse_a_round();
    hosts.sort();
    hosts
}
