//! The timing of reports and elections. The `model_fidelity` suite holds the rest of this behaviour
//! to real servers.

use std::time::Duration;

use zk_sim::model::{ServerConfig, ServerState};
use zk_test_support::frames::{Handshake, Op};

use crate::rig::{Rig, create, exists};

const OBSERVER: usize = 3;

fn with_observer(observer_masters: bool) -> Rig {
    let (servers, observers, sync_limit) = (4, 1, 20);
    let config = ServerConfig::default();
    Rig::with_config(ServerConfig { servers, observers, observer_masters, sync_limit, ..config })
}

/// When a session of 1000 ms expires, after a last ping at 420 ms and a partition of every server
/// but the leader and one follower at `cut`.
fn expiry(mut rig: Rig, server: usize, cut: u64) -> u64 {
    let (link, _) = rig.open(server);
    rig.advance(420);
    rig.call(link, &Op::Ping);
    rig.advance(cut);
    [1, OBSERVER].into_iter().for_each(|server| rig.model.set_partitioned(server, true));
    let has_expired = |millis: &u64| {
        rig.advance(*millis);
        rig.model.sessions().len() == 0
    };
    (cut..2000).find(has_expired).unwrap()
}

#[test]
fn the_leader_hears_of_activity_at_its_next_ping() {
    for server in [1, OBSERVER] {
        assert_eq!(expiry(with_observer(false), server, 449), 1100);
        assert_eq!(expiry(with_observer(false), server, 450), 1500);
    }
}

#[test]
fn an_observer_master_passes_activity_on_one_ping_later() {
    assert_eq!(expiry(with_observer(true), OBSERVER, 499), 1100);
    assert_eq!(expiry(with_observer(true), OBSERVER, 500), 1600);
}

#[test]
fn an_observer_has_no_vote() {
    let mut rig = with_observer(false);
    rig.model.set_state(1, ServerState::Down);
    rig.model.set_state(OBSERVER, ServerState::Down);
    assert_eq!(rig.model.leader(), Some(0));
    rig.model.set_state(OBSERVER, ServerState::Up);
    rig.model.set_state(2, ServerState::Down);
    assert_eq!(rig.model.leader(), None);
}

#[test]
fn a_write_that_hangs_is_applied_if_the_partition_ends_within_the_sync_limit() {
    for (server, healed, is_applied) in [(0, 499, true), (1, 499, true), (1, 500, false)] {
        let mut rig = Rig::new();
        let (link, _) = rig.open(server);
        rig.model.set_partitioned(server, true);
        assert_eq!(rig.try_call(link, &create("/a", 0)), None);
        assert_eq!(rig.try_call(link, &Op::Ping), None, "a ping overtook a write");
        rig.advance(healed);
        rig.model.set_partitioned(server, false);

        let replies = rig.take(link).len();
        let expected = (is_applied, if is_applied { 2 } else { 0 }, !is_applied);
        assert_eq!((rig.has("/a"), replies, rig.is_closed(link)), expected, "server {server}");
    }
}

#[test]
fn reads_wait_for_a_write_that_their_session_made_on_an_earlier_link() {
    let mut rig = Rig::new();
    let (old, handshake) = rig.open(0);
    rig.model.set_partitioned(0, true);
    assert_eq!(rig.try_call(old, &create("/a", 0)), None);
    let (new, _) = rig.resume(0, &handshake, 0);
    assert_eq!(rig.try_call(new, &exists("/a")), None);

    rig.model.set_partitioned(0, false);
    assert_eq!(exists("/a").decode(&rig.take(new)[0][4..]).error, 0);
}

#[test]
fn a_mute_leader_is_replaced_at_the_sync_limit_and_every_link_closes() {
    let mut rig = Rig::new();
    let (link, handshake) = rig.open(2);
    rig.model.set_state(0, ServerState::Mute);
    rig.advance(499);
    assert_eq!((rig.model.leader(), rig.is_closed(link)), (Some(0), false));
    rig.advance(500);
    assert_eq!((rig.model.leader(), rig.is_closed(link)), (Some(1), true));

    rig.advance(1599);
    assert_eq!(rig.resume(2, &handshake, 0).1, Some(handshake));
}

#[test]
fn a_deposed_leader_calls_a_session_expired_that_its_successor_keeps() {
    let mut rig = with_observer(false);
    let (_, handshake) = rig.open(1);
    rig.advance(900);
    rig.model.set_partitioned(0, true);
    rig.model.depose_leader();
    rig.advance(1100);
    assert!(rig.model.has_deposed_leader() && !rig.model.is_called_expired(handshake.session));

    assert_eq!(rig.resume(0, &handshake, 0).1, Some(Handshake::default()));
    assert!(rig.model.is_called_expired(handshake.session));
    assert_eq!(rig.resume(1, &handshake, 0).1, Some(handshake));
}

#[test]
fn an_ensemble_without_sessions_comes_to_rest_in_a_partition() {
    let mut rig = with_observer(true);
    rig.model.set_partitioned(0, true);
    rig.model.advance(Duration::from_secs(60));
    assert_eq!((rig.model.leader(), rig.model.next_deadline()), (Some(1), None));
}
