use zk_sim::model::{Change, ServerState};
use zk_test_support::frames::{Handshake, Op};

use crate::rig::{Rig, create, refused_multi};

#[test]
fn silence_expires_a_session_at_the_tick_after_its_timeout() {
    let mut rig = Rig::new();
    let (link, handshake) = rig.open(0);
    rig.call(link, &create("/e", 1));
    rig.advance(550);
    rig.call(link, &Op::Ping);

    rig.advance(1599);
    assert!(rig.has("/e"));
    rig.advance(1600);
    assert!(!rig.has("/e") && rig.is_closed(link));
    assert_eq!(rig.resume(0, &handshake, 0).1, Some(Handshake::default()));
    assert_eq!(rig.model.next_deadline(), None);
}

#[test]
fn a_leader_that_wakes_after_a_sessions_timeout_refuses_its_writes() {
    let (multi, refused) = refused_multi(-112);
    for (write, error, body) in [(create("/a", 0), -112, Vec::new()), (multi, 0, refused)] {
        let mut rig = Rig::new();
        let (link, _) = rig.open(1);
        rig.advance(900);
        rig.model.set_state(0, ServerState::Mute);
        assert_eq!(rig.try_call(link, &write), None);
        rig.advance(1200);
        rig.model.set_state(0, ServerState::Up);

        let reply = write.decode(&rig.take(link)[0][4..]);
        assert_eq!((reply.error, reply.body), (error, body));
        rig.advance(1200);
        assert!(!rig.has("/a") && rig.is_closed(link));
    }
}

#[test]
fn an_outage_of_every_server_restarts_the_session_clocks() {
    let mut rig = Rig::new();
    rig.open(0);
    (0..3).for_each(|server| rig.model.set_state(server, ServerState::Down));
    rig.advance(10_000);
    rig.model.set_state(2, ServerState::Up);
    rig.advance(20_000);
    assert_eq!(rig.model.leader(), None, "one server of three is no quorum");
    rig.model.set_state(1, ServerState::Up);

    rig.advance(21_000);
    assert_eq!(rig.model.sessions().len(), 1);
    rig.advance(21_100);
    assert_eq!(rig.model.sessions().len(), 0);
}

#[test]
fn the_history_names_the_session_and_changes_of_each_zxid() {
    let mut rig = Rig::new();
    let (link, Handshake { session, .. }) = rig.open(0);
    rig.call(link, &create("/e", 1));
    rig.call(link, &create("/e", 1));
    assert!(rig.model.expire_session(session));

    let history = rig.model.history();
    let summary: Vec<_> = history.iter().map(|t| (t.zxid, t.xid, t.changes.len())).collect();
    assert_eq!(summary, [(1, None, 1), (2, Some(1), 1), (3, Some(1), 0), (4, None, 2)]);
    assert!(history.iter().all(|transaction| transaction.session == session));
    assert_eq!(history[3].changes, [Change::Deleted { path: "/e".into() }, Change::SessionClosed]);
}

#[test]
fn an_isolated_session_cannot_resume_until_it_is_let_back_in() {
    let mut rig = Rig::new();
    let (link, handshake) = rig.open(0);
    assert!(rig.model.set_isolated(handshake.session, true));
    assert!(rig.is_closed(link));
    assert_eq!(rig.resume(1, &handshake, 0).1, None);

    assert!(rig.model.set_isolated(handshake.session, false));
    assert_eq!(rig.resume(1, &handshake, 0).1, Some(handshake));
}
