//! The typed config, against the text that servers really write and take.

use zk_client::{Client, EnsembleConfig, ErrorKind, Member, MemberRole, Reconfig};
use zk_tests::{Ensemble, Port};

use crate::rig::*;

#[test]
fn every_form_of_member_and_a_hierarchical_quorum_make_the_round_trip() {
    // Observers that are never started, so any address will do that is ours.
    let ports = [(); 7].map(|()| Port::reserve());
    let [a, b, c, d, e, f, client] = ports.each_ref().map(|port| port.addr().port());
    let absent: [Member; 2] = [
        format!("server.8=127.0.0.1:{a}:{b}|127.0.0.1:{c}:{d}:observer;{client}"),
        format!("server.9=127.0.0.1:{e}:{f}:observer;[0:0:0:0:0:0:0:1]:{client}"),
    ]
    .map(|line| line.parse().unwrap());

    for setup in each_release() {
        let setup = setup.property("zookeeper.multiAddress.enabled", "true");
        let ensemble = Ensemble::start_with(1, &setup);
        for adapter in ADAPTERS {
            let admin = admin(adapter, ensemble.hosts());
            let (first, changed) = finish(admin.watch_config()).unwrap();
            assert_eq!(first.members, [ensemble.config_line(1).parse().unwrap()]);

            let join = absent.iter().cloned().fold(Reconfig::new(), Reconfig::join);
            let mut grown = apply(&admin, &join.if_version(first.version));
            assert_eq!(finish(changed).unwrap().path(), EnsembleConfig::PATH);
            assert_eq!((grown.member(9), grown.members.len()), (Some(&absent[1]), 3));
            let wildcard = grown.member(8).unwrap();
            assert_eq!((wildcard.role, wildcard.addresses.len()), (MemberRole::Observer, 2));
            assert_eq!(wildcard.client_addresses()[0].literal(), Some(ports[6].addr()));
            let stale = Reconfig::new().leave(8).if_version(first.version);
            assert_eq!(finish(admin.reconfig(&stale)).unwrap_err().kind(), ErrorKind::BadVersion);

            grown.other_lines = vec!["group.1=1".into(), "weight.1=2".into()];
            let weighted = apply(&admin, &Reconfig::replace(grown.clone()).leave(8).leave(9));
            assert_eq!(weighted.other_lines, grown.other_lines);
            let restored = apply(&admin, &Reconfig::replace(first.clone()).if_version(None));
            assert_eq!((restored.members, restored.other_lines), (first.members, vec![]));
        }
    }
}

#[test]
fn a_running_server_joins_becomes_an_observer_and_leaves() {
    let mut ensemble = Ensemble::start_with(1, &newest_release());
    let admins = ADAPTERS.map(|adapter| admin(adapter, ensemble.hosts()));
    let id = ensemble.start_joiner();
    let mut member: Member = ensemble.config_line(id).parse().unwrap();
    for (admin, role, mode) in [
        (&admins[0], MemberRole::Participant, "follower"),
        (&admins[1], MemberRole::Observer, "observer"),
    ] {
        member.role = role;
        let config = apply(admin, &Reconfig::new().join(member.clone()));
        assert_eq!(config.member(member.id), Some(&member));
        zk_tests::wait_until(mode, || ensemble.member(id).mode().as_deref() == Some(mode));
    }
    assert_eq!(apply(&admins[0], &Reconfig::new().leave(member.id)).member(member.id), None);
}

/// Also checks that the new config prints as the server wrote it.
#[track_caller]
fn apply(admin: &Client, change: &Reconfig) -> EnsembleConfig {
    let config = insist(|| admin.reconfig(change));
    assert_eq!(insist(|| admin.get_data(EnsembleConfig::PATH)).data, &*config.to_string());
    config
}
