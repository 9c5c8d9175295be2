//! Three real servers: moving between them, losing the leader, and reconfiguration.

use std::sync::{Mutex, MutexGuard, PoisonError};

use zk_client::{Acl, Cause, Client, CreateMode, Credential, ErrorKind, Reconfig, State};
use zk_tests::{Ensemble, PerRelease, Port, SUPER_USER, wait_for};

use crate::rig::{Expect, ExpectResult, Fixture, Seen, assert_seen_if_set, cases, state_of};

cases![
    watches_and_credentials_move_to_another_server,
    a_session_outlives_the_leader_that_it_is_connected_to,
    a_reconfig_fires_the_config_watch_under_any_chroot,
    a_reconfig_is_refused_without_permission_or_a_quorum: Reconfig,
];

fn watches_and_credentials_move_to_another_server(t: &Fixture) {
    let ensemble = ensemble(t);
    let root = ensemble.member(1).subtree("move");
    let writer = t.connect(t.config_for(ensemble.hosts() + &root));
    let client = t.connect(t.config_for(ensemble.proxied_hosts() + &root));
    client.add_auth(Credential::digest("bob", "secret")).ok();
    client.sync("/").ok();
    client.create_with("/own", "", CreateMode::Persistent.with_acl(Acl::CREATOR_ALL)).ok();
    let (_, data) = client.watch_data("/").ok();
    let (_, children) = client.watch_children("/").ok();
    let (_, missing) = client.watch_exists("/new").ok();

    let first = ensemble.holder_of(client.session_id().unwrap().0);
    // All refuse before any cuts. A stray handshake could be served late, and take the session.
    ensemble.ids().into_iter().for_each(|id| ensemble.proxy(id).refuse());
    ensemble.proxy(first).cut();
    state_of(&client, State::Disconnected);
    writer.set_data("/", "").ok();
    writer.create("/new", "").ok();
    let next = ensemble.proxy(first % 3 + 1);
    next.heal();
    assert_eq!([data, children, missing].map(|w| w.ok().path().to_owned()), ["/", "/", "/new"]);
    assert_eq!(state_of(&client, State::Connected).server, Some(next.addr()));
    client.get_data("/own").ok();
    assert_eq!(writer.get_data("/own").fails(), ErrorKind::NoAuth);
    close([client, writer]);
}

fn a_session_outlives_the_leader_that_it_is_connected_to(t: &Fixture) {
    let ensemble = ensemble(t);
    let leader = ensemble.leader();
    let root = ensemble.member(leader).subtree("leader");
    ensemble
        .ids()
        .into_iter()
        .filter(|&id| id != leader)
        .for_each(|id| ensemble.proxy(id).refuse());
    let client = t.connect(t.config_for(ensemble.proxied_hosts() + &root));
    ensemble.ids().into_iter().for_each(|id| ensemble.proxy(id).heal());
    client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let (node, mut one_shot) = client.watch_data("/e").ok();
    let mut persistent = t.persistent_watch(&client, "/");

    ensemble.member(leader).kill();
    // A follower may accept the session and then drop it for the election.
    ensemble.leader();
    ensemble.wait_until_serving();
    let found = wait_for("the session to move", || client.exists("/e").resolves().ok());
    assert_eq!((found, client.status().cause), (Some(node.stat), Cause::Resumed));
    client.set_data("/e", "").ok();
    assert_eq!(one_shot.seen(), ["DataChanged /e"]);
    assert_seen_if_set(&mut persistent, &["Gap", "DataChanged /e"]);
    close([client]);
    ensemble.member(leader).launch();
}

fn a_reconfig_fires_the_config_watch_under_any_chroot(t: &Fixture) {
    let ensemble = ensemble(t);
    let admin = admin(t, &ensemble);
    let views = ["/chroot", "/zoo", "/zookeeper"].map(|root| admin.chroot(root).unwrap());
    if t.target.is_before([3, 5]) {
        assert_eq!(views[0].watch_config().fails(), ErrorKind::NoNode);
        return close([admin]);
    }
    let watches = views.each_ref().map(|view| view.watch_config().ok().1);
    let old = admin.get_config().ok();

    let unchanged = Reconfig::replace(old.clone());
    let new = views[0].reconfig(&unchanged).ok();
    assert!(new.version > old.version && new.members == old.members);
    assert_eq!(watches.map(|watch| watch.ok().path().to_owned()), ["/zookeeper/config"; 3]);
    assert_eq!(admin.reconfig(&unchanged).fails(), ErrorKind::BadVersion);
    close([admin]);
}

fn a_reconfig_is_refused_without_permission_or_a_quorum(t: &Fixture) {
    let ensemble = ensemble(t);
    let (admin, anyone) = (admin(t, &ensemble), t.connect(t.config_for(ensemble.hosts())));
    let harmless = Reconfig::new().join(ensemble.config_line(3).parse().unwrap());
    assert_eq!(anyone.reconfig(&harmless).fails(), ErrorKind::NoAuth);
    let ports = [(); 3].map(|()| Port::reserve());
    let [quorum, election, client] = ports.each_ref().map(Port::addr);
    let absent = format!("server.9={quorum}:{};{client}", election.port());
    let change = Reconfig::new().join(absent.parse().unwrap()).leave(1).leave(2);
    assert_eq!(admin.reconfig(&change).fails(), ErrorKind::NewConfigNoQuorum);
    let nobody = Reconfig::new().leave(1).leave(2).leave(3);
    assert_eq!(admin.reconfig(&nobody).fails(), ErrorKind::BadArguments);
    close([admin, anyone]);
}

/// The release's ensemble, healthy and for this case alone.
fn ensemble(t: &Fixture) -> MutexGuard<'static, Ensemble> {
    static ENSEMBLES: PerRelease<Mutex<Ensemble>> = PerRelease::new();
    let start = || Mutex::new(Ensemble::start_with(3, &t.target.setup()));
    let ensemble = ENSEMBLES.get(t.target.release(), start).lock();
    let ensemble = ensemble.unwrap_or_else(PoisonError::into_inner);
    for id in ensemble.ids() {
        ensemble.proxy(id).heal();
        if !ensemble.member(id).is_running() {
            ensemble.member(id).launch();
        }
    }
    ensemble.wait_until_serving();
    ensemble
}

fn admin(t: &Fixture, ensemble: &Ensemble) -> Client {
    let leader = ensemble.member(ensemble.leader());
    t.connect(t.config_for(leader.hosts()).auth(Credential::new("digest", SUPER_USER)))
}

/// Before the next case gets the ensemble, and breaks it.
fn close<const N: usize>(clients: [Client; N]) {
    clients.iter().for_each(|client| client.close().ok());
}
