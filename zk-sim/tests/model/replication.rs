use std::time::Duration;

use zk_sim::model::{ServerConfig, ServerState};
use zk_test_support::frames::Op;

use crate::rig::{Rig, create, exists};

#[test]
fn a_lagging_server_reads_old_state_and_notifies_late() {
    let mut rig = Rig::with_config(ServerConfig { servers: 2, ..ServerConfig::default() });
    let ((writer, _), (reader, _)) = (rig.open(0), rig.open(1));
    rig.model.set_lag(1, Duration::from_millis(50));
    let written = rig.call(writer, &create("/a", 0)).zxid;

    let stale = rig.call(reader, &exists("/a"));
    assert_eq!((stale.error, stale.zxid), (-101, written - 1));
    assert_eq!(rig.model.next_deadline(), Some(Duration::from_millis(50)));
    rig.advance(49);
    assert!(rig.take(reader).is_empty());
    rig.advance(50);
    assert_eq!(rig.take(reader).len(), 1);
    assert_eq!(rig.model.applied_zxid(1), written);
}

#[test]
fn a_sync_or_a_write_brings_a_frozen_server_up_to_date() {
    for op in [Op::Sync { path: "/".into() }, create("/b", 0)] {
        let mut rig = Rig::new();
        let ((writer, _), (reader, _)) = (rig.open(0), rig.open(1));
        rig.model.set_lag(1, Duration::MAX);
        rig.call(writer, &create("/a", 0));
        rig.call(reader, &op);
        assert_eq!(rig.call(reader, &exists("/a")).error, 0, "after {op:?}");
    }
}

#[test]
fn a_server_that_is_behind_the_client_hangs_up() {
    let mut rig = Rig::new();
    let (link, handshake) = rig.open(0);
    rig.model.set_lag(1, Duration::MAX);
    let seen = rig.call(link, &create("/a", 0)).zxid;

    let (refused, answer) = rig.resume(1, &handshake, seen);
    assert_eq!((answer, rig.is_closed(refused)), (None, true));
    rig.model.set_lag(1, Duration::ZERO);
    assert_eq!(rig.resume(1, &handshake, seen).1, Some(handshake));
}

#[test]
fn the_link_that_a_session_has_left_reads_but_cannot_write() {
    let mut rig = Rig::new();
    let (old, handshake) = rig.open(0);
    rig.resume(1, &handshake, 0);

    assert_eq!(rig.call(old, &exists("/")).error, 0);
    assert_eq!(rig.try_call(old, &create("/a", 0)), None);
    assert!(rig.is_closed(old) && !rig.has("/a"));
}

#[test]
fn a_mute_server_acts_late_even_on_a_link_that_has_ended() {
    let mut rig = Rig::new();
    let (link, _) = rig.open(1);
    rig.model.set_state(1, ServerState::Mute);
    assert_eq!(rig.try_call(link, &create("/late", 0)), None);
    rig.model.disconnect(link);
    assert!(!rig.has("/late") && !rig.is_closed(link));

    rig.model.set_state(1, ServerState::Up);
    assert!(rig.has("/late") && rig.is_closed(link));
}

#[test]
fn a_server_that_goes_down_drops_links_and_watches_but_no_session() {
    let mut rig = Rig::new();
    let (link, handshake) = rig.open(1);
    rig.call(link, &exists("/a"));
    assert_eq!(rig.model.watches().len(), 1);
    rig.model.set_state(1, ServerState::Down);

    assert!(rig.is_closed(link) && rig.model.watches().is_empty());
    assert_eq!(rig.model.connect(1), None);
    assert_eq!(rig.resume(2, &handshake, 0).1, Some(handshake));
}
