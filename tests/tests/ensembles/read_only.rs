//! Servers that have lost their quorum.

use std::time::Duration;

use zk_client::{Cause, Client, Config, CreateMode, ErrorKind, EventKind, FirstConnect, State};
use zk_tests::{Ensemble, PATIENCE, Server, Setup, opcode, wait_until};

use crate::rig::*;

#[test]
fn each_session_is_told_what_became_of_it_when_the_quorum_is_back() {
    for setup in each_release() {
        let ensemble = Ensemble::start_with(2, &setup.read_only_mode().local_sessions());
        let (server, proxy) = (ensemble.member(1), ensemble.proxy(1));
        let node = server.subtree("read-only");
        let owners = ADAPTERS.map(|adapter| {
            let client = adapter.connect(tolerant(server.hosts()));
            let path = format!("/{adapter:?}");
            let (_, stat) =
                finish(client.create_with_stat(&path, "", CreateMode::Ephemeral)).unwrap();
            (client, path, stat)
        });
        let hasty = tolerant(server.hosts()).session_timeout(Duration::from_secs(1));
        let renewing = ADAPTERS.map(|adapter| adapter.connect(hasty.clone().renew_session(true)));
        let local = ADAPTERS.map(|adapter| adapter.connect(tolerant(server.hosts())));
        lose_quorum(&ensemble);

        proxy.record();
        let newcomers = ADAPTERS.map(|adapter| {
            assert_refused(adapter, config(server.hosts()), "lack a quorum");
            let client = adapter.connect(tolerant(proxy.hosts()));
            assert_eq!((client.state(), client.lease()), (State::ReadOnly, None));
            let (_, watch) = finish(client.watch_data(&node)).unwrap();
            assert_writes_fail(&client, &node);
            (client.session_id(), client, watch)
        });
        let is_write = |op| proxy.frames().iter().any(|frame| frame.is_request(op));
        assert!(![opcode::SET_DATA, opcode::CREATE, opcode::DELETE].into_iter().any(is_write));
        // A read-only server takes up no session of the quorum, so only a new one gets served.
        assert!(owners.iter().all(|(client, ..)| client.state() == State::Disconnected));
        renewing.iter().for_each(|client| _ = reach(client, State::ReadOnly));
        for client in local {
            assert_eq!(reach(&client, State::Expired).cause, Cause::ExpiredByServer);
        }

        ensemble.member(2).restart();
        for (client, path, stat) in owners {
            assert_eq!(reach(&client, State::Connected).cause, Cause::Resumed);
            assert_eq!(insist(|| client.exists(&path)), Some(stat));
            insist(|| client.set_data(&node, "written"));
        }
        for (old_id, client, watch) in newcomers {
            let status = reach(&client, State::Connected);
            assert_eq!((status.cause, status.generation), (Cause::ReadOnlySessionReplaced, 0));
            assert_ne!(status.session_id, old_id);
            assert_eq!(finish(watch).unwrap().kind(), EventKind::DataChanged);
        }
        renewing.iter().for_each(|client| _ = reach(client, State::Connected));
    }
}

#[test]
fn a_client_leaves_a_server_that_stays_cut_off_for_one_that_takes_writes() {
    let minority = cut_off(&newest_release().local_sessions());
    let majority = Ensemble::start_with(1, &newest_release());
    // A server takes no client that has seen more than it has.
    majority.member(1).subtree("ahead");
    for adapter in ADAPTERS {
        let (writable, path) = (majority.proxy(1), format!("/{adapter:?}"));
        writable.refuse();
        let hosts = format!("{},{}", minority.member(1).addr(), writable.addr());
        let client = adapter.connect(tolerant(hosts));
        let (_, watch) = finish(client.watch_exists(&path)).unwrap();
        assert_writes_fail(&client, &path);

        writable.heal();
        let status = reach(&client, State::Connected);
        assert_eq!(
            (status.cause, status.server),
            (Cause::ReadOnlySessionReplaced, Some(writable.addr()))
        );
        finish(client.create_with(&path, "", CreateMode::Ephemeral)).unwrap();
        assert_eq!(finish(watch).unwrap().kind(), EventKind::Created);
    }
}

#[test]
fn without_local_sessions_a_read_only_server_is_named_and_waited_out() {
    for setup in each_release() {
        let ensemble = cut_off(&setup);
        let settings = tolerant(ensemble.member(1).hosts());
        let waiting = ADAPTERS.map(|adapter| {
            assert_refused(adapter, settings.clone(), "the server is read-only");
            adapter.start(settings.clone()).unwrap()
        });
        ensemble.member(2).restart();
        for client in waiting {
            let status = reach(&client, State::Connected);
            assert_eq!((status.cause, status.connections), (Cause::Established, 1));
        }
    }
}

pub(crate) fn tolerant(hosts: String) -> Config {
    config(hosts).allow_read_only(true)
}

/// An ensemble of which only member 1 is left.
fn cut_off(setup: &Setup) -> Ensemble {
    let ensemble = Ensemble::start_with(2, &setup.clone().read_only_mode());
    lose_quorum(&ensemble);
    ensemble
}

pub(crate) fn lose_quorum(ensemble: &Ensemble) {
    ensemble.member(2).kill();
    let is_read_only = |server: &Server| server.mode().as_deref() == Some("read-only");
    wait_until("read-only mode", || is_read_only(ensemble.member(1)));
}

#[track_caller]
fn assert_refused(adapter: Adapter, config: Config, words: &str) {
    let once = config.first_connect(FirstConnect::OnePass).attempt_timeout(PATIENCE);
    let error = adapter.try_connect(once).unwrap_err();
    assert!(
        error.kind() == ErrorKind::ConnectFailed && error.to_string().contains(words),
        "{error}"
    );
}

#[track_caller]
fn assert_writes_fail(client: &Client, path: &str) {
    let errors = [
        finish(client.create(path, "")).err(),
        finish(client.set_data(path, "")).err(),
        finish(client.delete(path)).err(),
        finish(client.sync(path)).err(),
    ];
    for error in errors.map(Option::unwrap) {
        assert_eq!((error.kind(), error.path()), (ErrorKind::ReadOnly, Some(path)));
    }
}
