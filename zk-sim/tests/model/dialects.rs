//! What the 3.5 and Keeper dialects do to a client that treats them as a current ZooKeeper. Our own
//! client never does, so its suites would pass even if the model forgave these mistakes.

use zk_sim::model::{LinkId, ServerConfig, Version};
use zk_test_support::frames::{Field, Handshake, Op};

use crate::rig::{Rig, TIMEOUT_MILLIS, create, delete, new_session, refused_multi, text};

const LEADER: usize = 0;
const FOLLOWER: usize = 1;

#[test]
fn a_3_5_servers_refusal_overtakes_a_write_and_spares_the_session() {
    let mut rig = three_of(Version::V3_5);
    let (link, session) = rig.open(FOLLOWER);
    rig.model.set_blocked(FOLLOWER, LEADER, true);
    assert_eq!(rig.try_call(link, &create("/a", 0)), None);
    let refusal = rig.call(link, &Op::MultiRead(vec![]));
    assert_eq!((refusal.error, refusal.zxid, rig.is_closed(link)), (-6, -1, true));
    assert_eq!(rig.resume(LEADER, &session, 0).1, Some(session));
}

#[test]
fn only_3_5_answers_a_multi_on_the_link_that_its_session_has_left() {
    let (multi, refused) = refused_multi(-118);
    for (version, expected) in [(Version::V3_5, Some((0, refused))), (Version::V3_8, None)] {
        let mut rig = three_of(version);
        let (old, session) = rig.open(FOLLOWER);
        rig.resume(LEADER, &session, 0);

        let reply = rig.try_call(old, &multi).map(|reply| (reply.error, reply.body));
        assert_eq!((rig.is_closed(old), rig.has("/a")), (expected.is_none(), false));
        assert_eq!(reply, expected);
    }
}

#[test]
fn keepers_error_inside_a_multi_read_has_no_body() {
    let mut rig = three_of(Version::Keeper);
    let (link, _) = open(&mut rig, LEADER, &new_session());
    rig.model.receive(link, &Op::MultiRead(vec![get("/missing")]).frame(1));
    let header = |kind: i32, done, error: i32| {
        [&kind.to_be_bytes()[..], &[done], &error.to_be_bytes()].concat()
    };
    assert_eq!(rig.take(link)[0][20..], [header(4, 0, -101), header(-1, 1, -1)].concat());
}

#[test]
fn keeper_hangs_up_on_what_it_lacks_also_inside_a_multi_and_resumes_no_session() {
    let mut rig = three_of(Version::Keeper);
    for op in [create("/a", 4), Op::Multi(vec![create("/a", 4)]), Op::WhoAmI] {
        let (link, old) = open(&mut rig, FOLLOWER, &new_session());
        assert_eq!((rig.try_call(link, &op), rig.is_closed(link)), (None, true));
        let (_, new) = open(&mut rig, FOLLOWER, &old);
        assert!(new.session != old.session && new.timeout > 0 && new.password == [0; 16]);
    }
}

#[test]
fn only_pings_and_writes_keep_a_session_alive_on_a_keeper_follower() {
    for (server, op, survives) in [
        (FOLLOWER, get("/"), false),
        (FOLLOWER, Op::Ping, true),
        (FOLLOWER, delete("/missing"), true),
        (LEADER, get("/"), true),
    ] {
        let mut rig = three_of(Version::Keeper);
        let (link, session) = open(&mut rig, server, &new_session());
        for millis in (0..2 * TIMEOUT_MILLIS as u64).step_by(100) {
            rig.advance(millis);
            rig.try_call(link, &op);
        }
        assert_eq!(rig.model.owner_of(session.session).is_some(), survives, "{op:?} on {server}");
    }
}

#[test]
fn a_new_keeper_leader_does_not_restart_the_session_clocks() {
    let mut rig = three_of(Version::Keeper);
    open(&mut rig, FOLLOWER, &new_session());
    rig.advance(900);
    rig.model.depose_leader();
    rig.advance(1200);
    assert_eq!(rig.model.sessions().len(), 0);
}

#[test]
fn a_keeper_without_a_leader_answers_with_protocol_version_42() {
    let mut rig = three_of(Version::Keeper);
    rig.model.set_partitioned(FOLLOWER, true);
    rig.advance(1000);
    let link = rig.model.connect(FOLLOWER).unwrap();
    rig.model.receive(link, &new_session().request(0));
    assert_eq!(
        (rig.take(link)[0][4..8] == 42_i32.to_be_bytes(), rig.is_closed(link)),
        (true, true)
    );
}

#[test]
fn keepers_recursive_watch_names_the_watched_node() {
    let mut rig = three_of(Version::Keeper);
    let (link, _) = open(&mut rig, LEADER, &new_session());
    rig.call(link, &create("/a", 0));
    rig.model.receive(link, &Op::AddWatch { path: "/a".into(), mode: 1 }.frame(1));
    assert_eq!(rig.take(link)[0].len(), 20, "the reply has no body");
    let create = create("/a/b", 0);
    rig.model.receive(link, &create.frame(1));
    let event = create.decode(&rig.take(link)[0][4..]);
    assert_eq!((event.xid, event.body), (-1, vec![Field::Int(1), Field::Int(3), text("/a")]));
}

#[test]
fn an_empty_multi_ends_every_keeper() {
    let mut rig = three_of(Version::Keeper);
    let (link, _) = open(&mut rig, FOLLOWER, &new_session());
    assert_eq!(rig.try_call(link, &Op::Multi(vec![])), None);
    assert_eq!([0, 1, 2].map(|server| rig.model.connect(server)), [None; 3]);
}

fn three_of(version: Version) -> Rig {
    Rig::with_config(ServerConfig { version, servers: 3, ..ServerConfig::default() })
}

/// Keeper's answer lacks the read-only flag.
fn open(rig: &mut Rig, server: usize, wanted: &Handshake) -> (LinkId, Handshake) {
    let link = rig.model.connect(server).unwrap();
    rig.model.receive(link, &wanted.request(0));
    (link, Handshake::decode(&[&rig.take(link)[0][4..], &[0]].concat()))
}

fn get(path: &str) -> Op {
    Op::GetData { path: path.into(), watch: false }
}
