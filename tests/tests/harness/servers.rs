use std::collections::HashSet;

use zk_tests::{Ensemble, Peer, Port, Release, Server, Setup, four_letter_word, wait_until};

/// A kazoo process, with its session id and password.
fn holder(hosts: &str) -> (Peer, i64, Vec<u8>) {
    let mut peer = Peer::python("holder.py", &[hosts]);
    let line = peer.receive();
    let (id, password) = line.split_once(' ').unwrap();
    (peer, id.parse().unwrap(), password.split(' ').map(|byte| byte.parse().unwrap()).collect())
}

#[test]
fn each_release_runs_the_version_that_it_names() {
    for &release in Release::all() {
        let [major, minor, patch] = Server::shared_on(release).version();
        match release {
            Release::Custom => assert!(major >= 3),
            _ => assert_eq!(format!("{major}.{minor}.{patch}"), release.to_string()),
        }
    }
}

#[test]
fn reserved_ports_differ() {
    let ports: Vec<_> = (0..400).map(|_| Port::reserve()).collect();
    assert_eq!(ports.iter().map(Port::addr).collect::<HashSet<_>>().len(), 400);
}

#[test]
fn a_restarted_server_keeps_its_address_settings_and_data() {
    let server = Server::start_with(&Setup::default().config("tickTime=150"));
    let root = server.subtree("kept");
    server.kill();
    assert!(four_letter_word(server.addr(), "ruok").is_err());
    server.restart();
    assert!(server.four_letter_word("conf").contains("tickTime=150"));
    let (mut peer, id, _) = holder(&server.hosts());
    assert_eq!(peer.ask(&root), "present");
    assert_eq!((server.watch_count(), server.watched_paths(id)), (1, vec![root]));
}

#[test]
#[should_panic(expected = "Invalid config")]
fn a_server_that_cannot_start_shows_its_log() {
    Server::start_with(&Setup::default().config("tickTime=soon"));
}

#[test]
fn a_session_is_ended_from_outside() {
    let server = Server::shared();
    let (mut peer, id, password) = holder(&server.hosts());
    server.end_session(id, &password);
    peer.receive_containing("LOST");
    wait_until("its connection to go", || !server.holds_session(id));
}

#[test]
fn a_java_peer_answers_by_lines() {
    let server = Server::shared();
    let mut peer = Peer::java("Reader", &[&server.hosts()]);
    assert_eq!(peer.ask(&server.subtree("java")), "");
    assert!(peer.finish().success(), "{}", peer.stderr());
}

#[test]
fn an_ensemble_goes_on_through_faults_and_changes_of_members() {
    let mut ensemble = Ensemble::start(3);
    let (_peer, id, _) = holder(&ensemble.proxied_hosts());
    let first = ensemble.holder_of(id);
    assert_eq!(ensemble.proxy(first).links_open(), 1);
    ensemble.member(first).kill();
    assert_ne!(ensemble.holder_of(id), first);
    ensemble.member(first).restart();

    let paused = ensemble.leader();
    ensemble.member(paused).pause();
    assert_ne!(ensemble.leader(), paused);
    ensemble.member(paused).resume();
    wait_until("it to follow", || ensemble.member(paused).mode().as_deref() == Some("follower"));

    let (added, removed) = (ensemble.add_member(), ensemble.leader());
    ensemble.remove_member(removed);
    let config = ensemble.member(ensemble.leader()).four_letter_word("conf");
    assert!(config.contains(ensemble.config_line(added)), "{config}");
    assert!(!config.contains(&format!("server.{removed}=")), "{config}");
}
