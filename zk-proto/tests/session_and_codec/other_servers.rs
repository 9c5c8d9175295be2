//! The session on older ZooKeepers, on ClickHouse Keeper, and on ensembles of mixed releases.

use std::time::Duration;

use zk_proto::{
    Cause, CreateMode, ErrorKind, EventKind, FirstConnect, LinkError, Op, Read, Request, Response,
    ServerVersion, State, wire::OpCode,
};

use crate::support::{
    Peer, Seen, T, config,
    ensemble::{ALL, Ensemble, Kind::*},
    request::{Watch, create, delete, get, remove_watches, set},
};

fn newer_requests() -> Vec<(OpCode, Request<'static>)> {
    let reconfig =
        Request::Reconfig { joining: None, leaving: Some("1"), members: None, version: None };
    let container = Op::create_with("/a", "", CreateMode::Container);
    vec![
        (OpCode::Reconfig, reconfig),
        (OpCode::RemoveWatches, remove_watches("/a")),
        (OpCode::CreateContainer, create("/a", CreateMode::Container)),
        (OpCode::CreateContainer, Request::Multi(vec![container].into())),
        (OpCode::MultiRead, Request::MultiRead(vec![Read::data("/a")].into())),
        (OpCode::GetEphemerals, Request::GetEphemerals { prefix: "/" }),
        (OpCode::GetAllChildrenNumber, Request::CountDescendants { path: "/" }),
        (OpCode::AddWatch, Watch::Persistent.on("/a")),
        (OpCode::WhoAmI, Request::WhoAmI),
    ]
}

#[test]
fn everyday_requests_need_nothing_that_any_of_them_lacks() {
    for kind in ALL {
        let mut server = Ensemble::start(kind, |_| {});
        let one_shots = [Watch::Data, Watch::Exist, Watch::Child].map(|watch| watch.on("/a"));
        let others = [create("/a", CreateMode::EphemeralSequential), set("/a", b""), delete("/a")];
        for request in one_shots.into_iter().chain(others) {
            server.run(request).unwrap();
        }
        assert_eq!(server.peer.disconnects, [], "{kind:?}");
    }
}

#[test]
fn no_request_pays_for_finding_out_what_a_server_lacks() {
    for (kind, is_queued_early) in ALL.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        for (op, request) in newer_requests() {
            let mut server = Ensemble::new([kind; 3], |_| {});
            if !is_queued_early {
                server.serve();
            }
            let outcome = server.run(request).map(drop).map_err(|error| error.kind());
            let expected = if kind.has(op) { Ok(()) } else { Err(ErrorKind::Unimplemented) };
            assert_eq!(outcome, expected, "{op:?} on {kind:?}");
            assert_eq!(server.peer.session.status().connections, 1);
        }
    }
}

#[test]
fn an_old_zookeeper_costs_one_more_handshake_for_each_address() {
    for kind in ALL {
        let mut server =
            Ensemble::new([kind; 3], |config| config.first_connect = FirstConnect::OnePass);
        server.serve();
        let is_old = matches!(kind, ZooKeeper(..7));
        assert_eq!(
            (server.handshakes, server.peer.seen()),
            (1 + i64::from(is_old), vec![Seen::State(State::Connected)])
        );
        if !kind.is_keeper() {
            (0..8).for_each(|_| server.fail_over());
            assert_eq!(server.handshakes, if is_old { 9 + 3 } else { 9 }, "{kind:?}");
        }
    }
}

#[test]
fn a_refusal_that_a_reset_destroys_is_found_by_asking_one_question_at_a_time() {
    let mut server = Ensemble::new([ZooKeeper(5); 3], |_| {});
    server.loses_refusals = true;
    assert_eq!(
        server.run(Watch::Persistent.on("/a")).unwrap_err().kind(),
        ErrorKind::Unimplemented
    );
    server.run(remove_watches("/a")).unwrap();
}

#[test]
fn one_old_member_switches_nothing_off_for_the_others() {
    let mut ensemble = Ensemble::new([ZooKeeper(9), ZooKeeper(5), ZooKeeper(9)], |_| {});
    ensemble.serve();
    let mut visited_old = 0;
    for _ in 0..6 {
        let is_old = ensemble.kind == ZooKeeper(5);
        visited_old += usize::from(is_old);
        (0..2).for_each(|_| _ = ensemble.peer.submit(get("/a")));
        let expected = if is_old { &[OpCode::GetData; 2][..] } else { &[OpCode::MultiRead] };
        assert_eq!(ensemble.peer.sent_ops(), expected);
        ensemble.fail_over();
    }
    assert_eq!(visited_old, 2);
}

#[test]
fn a_session_with_persistent_watches_passes_an_old_member_over() {
    let mut ensemble = Ensemble::new([ZooKeeper(9), ZooKeeper(5), ZooKeeper(9)], |_| {});
    ensemble.serve();
    if ensemble.kind == ZooKeeper(5) {
        ensemble.fail_over();
    }
    let watch = ensemble.run(Watch::Persistent.on("/a")).unwrap();
    for _ in 0..4 {
        ensemble.fail_over();
        assert_eq!(ensemble.peer.seen().last(), Some(&Seen::Gap(watch)));
    }
}

#[test]
fn an_upgrade_is_noticed_within_the_session() {
    let mut ensemble = Ensemble::start(ZooKeeper(5), |_| {});
    (0..3).for_each(|_| ensemble.fail_over());
    ensemble.members = [ZooKeeper(9); 3];
    for _ in 0..13 {
        ensemble.peer.advance(Duration::from_secs(5));
        ensemble.run(get("/a")).unwrap();
    }
    ensemble.fail_over();
    assert!(ensemble.run(Watch::Persistent.on("/a")).is_ok());
}

#[test]
fn a_named_version_spares_the_questions() {
    for (kind, version) in
        [(ZooKeeper(4), ServerVersion::V3_4), (ZooKeeper(5), ServerVersion::V3_5)]
    {
        let mut server = Ensemble::start(kind, |config| config.server_version = version);
        let error = server.run(Watch::Persistent.on("/a")).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Unimplemented, Some("/a")));
        let dropped = server.run(Watch::Data.on("/a")).unwrap();
        server.peer.session.unwatch(dropped);
        server.peer.submit(get("/a"));
        server.run(get("/b")).unwrap();
        assert_eq!(server.handshakes, 1);
    }
}

#[test]
fn a_missing_node_among_pipelined_reads_is_missing_on_all_of_them() {
    for kind in ALL {
        let mut server = Ensemble::start(kind, |_| {});
        let paths = ["/a", "/missing", "/missing", "/b", "/missing"];
        let tokens = paths.map(|path| server.peer.submit(get(path)));
        server.serve();
        server.peer.seen();
        for (path, token) in paths.into_iter().zip(tokens) {
            match server.peer.result(token) {
                Ok(Response::Node(node)) => assert!(node.data == path && path != "/missing"),
                other => {
                    assert_eq!((other.unwrap_err().kind(), path), (ErrorKind::NoNode, "/missing"))
                }
            }
        }
    }
}

#[test]
fn keepers_errors_inside_a_multi_read_fail_only_their_own_read() {
    let mut server = Ensemble::start(Keeper, |_| {});
    let reads = ["/missing", "/a"].map(Read::data).to_vec();
    let token = server.run(Request::MultiRead(reads.into())).unwrap();
    let Ok(Response::MultiRead(results)) = server.peer.result(token) else { panic!() };
    let [Err(missing), Ok(found)] = &results[..] else { panic!("{results:?}") };
    assert_eq!((missing.kind(), missing.path()), (ErrorKind::NoNode, Some("/missing")));
    assert_eq!(found.clone().into_node().unwrap().data, "/a");
}

#[test]
fn reads_put_the_ping_off_only_on_zookeeper() {
    for (kind, expected) in [(ZooKeeper(9), 0), (Keeper, 3)] {
        let (peer, mut pings) = (&mut Ensemble::start(kind, |_| {}).peer, 0);
        for _ in 0..30 {
            peer.submit(get("/a"));
            peer.advance(T / 30);
            pings += peer.sent_ops().into_iter().filter(|&op| op == OpCode::Ping).count();
            peer.reply_to_all();
        }
        assert_eq!(pings, expected);
    }
}

#[test]
fn dropped_watches_cost_no_connection() {
    for kind in ALL {
        let mut server = Ensemble::start(kind, |_| {});
        for _ in 0..20 {
            let dropped = server.run(Watch::Data.on("/a")).unwrap();
            server.peer.session.unwatch(dropped);
            server.serve();
        }
        assert_eq!(server.peer.disconnects, [], "{kind:?}");
    }
}

#[test]
fn keepers_empty_reply_sets_a_persistent_watch_which_is_released_when_dropped() {
    let mut server = Ensemble::start(Keeper, |_| {});
    let watch = server.run(Watch::Persistent.on("/a")).unwrap();
    server.peer.notify(EventKind::Created, "/a");
    assert_eq!(server.peer.seen(), [Seen::Fired(watch, EventKind::Created, "/a".into())]);
    server.peer.session.unwatch(watch);
    server.peer.expect_sent([remove_watches("/a")]);
}

#[test]
fn what_keeper_has_and_gets_wrong_is_never_sent_to_it() {
    let (multi, multi_read) = (Request::Multi(vec![].into()), Request::MultiRead(vec![].into()));
    for request in [Watch::Recursive.on("/a"), multi, multi_read] {
        Ensemble::start(ZooKeeper(9), |_| {}).run(request.clone()).unwrap();
        let error = Ensemble::start(Keeper, |_| {}).peer.try_submit(request).unwrap_err();
        assert!(error.kind() == ErrorKind::Unimplemented && error.to_string().contains("Keeper"));
    }
}

#[test]
fn a_lost_link_to_keeper_is_a_lost_session() {
    let mut server = Ensemble::start(Keeper, |_| {});
    let [once, persistent] =
        [Watch::Data, Watch::Persistent].map(|w| server.run(w.on("/a")).unwrap());
    server.fail_over();
    let expected = [
        Seen::State(State::Disconnected),
        Seen::State(State::Expired),
        Seen::Ended(once, ErrorKind::SessionExpired),
        Seen::State(State::Connecting),
        Seen::State(State::Connected),
        Seen::Gap(persistent),
    ];
    assert_eq!(server.peer.seen(), expected);
}

#[test]
fn crashes_are_not_taken_for_the_lack_of_an_operation() {
    for kind in [Keeper, ZooKeeper(5)] {
        let mut server = Ensemble::start(kind, |_| {});
        for _ in 0..3 {
            server.peer.submit(remove_watches("/a"));
            server.peer.sent();
            server.peer.hang_up();
            assert_eq!(server.peer.disconnects.last(), Some(&LinkError::ClosedByServer));
            server.serve();
        }
        server.run(remove_watches("/a")).unwrap();
    }
}

#[cfg(feature = "digest")]
#[test]
fn a_sasl_login_on_keeper_is_soon_given_up_with_its_cause() {
    let login = std::sync::Arc::new(zk_proto::sasl::DigestMd5::new("bob", "secret"));
    let mut server = Ensemble::new([Keeper; 3], |config| config.sasl = Some(login));
    while !server.peer.session.status().is_final {
        assert!(server.handshakes < 10, "a reconnect loop");
        server.admit();
        if server.peer.has_job() {
            server.peer.run_job();
            assert_eq!(server.peer.sent_ops(), [OpCode::Sasl]);
            server.peer.hang_up();
        }
    }
    let error = server.peer.try_submit(get("/a")).unwrap_err();
    assert!(error.kind() == ErrorKind::AuthFailed && error.to_string().contains("lacks it"));
}

#[test]
fn protocol_version_42_on_the_first_connection_leads_to_the_next_host() {
    for id in [0, -1] {
        let mut peer = Peer::new(config(|_| {}));
        let (refused, first) = (peer.attempt().host, peer.accept());
        peer.grant_with(|grant| (grant.protocol_version, grant.session_id) = (42, id));
        assert_eq!((peer.seen(), &peer.disconnects[..]), (vec![], &[LinkError::NotReady][..]));
        assert_ne!(peer.attempt().host, refused);
        assert_eq!(peer.accept(), first);
    }
}

#[test]
fn persistent_watches_end_loudly_when_no_server_can_restore_them() {
    let mut server = Ensemble::start(ZooKeeper(9), |_| {});
    let [once, persistent] =
        [Watch::Data, Watch::Persistent].map(|w| server.run(w.on("/a")).unwrap());
    server.members = [ZooKeeper(5); 3];
    server.fail_over();
    assert!(server.peer.seen().contains(&Seen::Ended(persistent, ErrorKind::WatchRemoved)));
    assert_eq!(server.peer.session.status().cause, Cause::Resumed);
    server.peer.notify(EventKind::Deleted, "/a");
    assert_eq!(server.peer.seen(), [Seen::Fired(once, EventKind::Deleted, "/a".into())]);
}

#[test]
fn a_refused_question_that_overtakes_the_restore_ends_no_watch() {
    let mut server = Ensemble::start(ZooKeeper(9), |_| {});
    let watch = server.run(Watch::Data.on("/a")).unwrap();
    server.peer.hang_up();
    server.peer.handshake();
    let [restore, question, ..] = &server.peer.sent()[..] else { panic!() };
    assert_eq!(restore.op(), OpCode::SetWatches);
    server.peer.frame(question.xid(), -1, -6, &[]);
    server.serve();
    server.peer.notify(EventKind::Deleted, "/a");
    assert_eq!(
        server.peer.seen().last(),
        Some(&Seen::Fired(watch, EventKind::Deleted, "/a".into()))
    );
}
