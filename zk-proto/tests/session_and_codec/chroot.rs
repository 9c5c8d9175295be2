//! The chroot goes on once and comes off once.

use zk_proto::{
    Acl, CreateMode, ErrorKind, EventKind, Op, OpResult, Read, Request, Response, Scope, WatchType,
    wire::{Packet, SetWatches},
};

use crate::support::{
    Peer, Seen, body,
    request::{Watch, create, delete, get, remove_watches, set},
};

#[test]
fn every_request_under_a_chroot_is_the_one_for_the_full_path() {
    for (path, full_path) in [("/a", "/app/a"), ("/", "/app"), ("/app", "/app/app")] {
        let (mut inside, mut outside) = (under("/app"), Peer::connected());
        for (request, plain) in every_request(path).into_iter().zip(every_request(full_path)) {
            inside.submit(request);
            outside.submit(plain);
        }
        assert_eq!(inside.sent(), outside.sent());
    }
}

#[test]
fn every_error_names_the_path_without_the_chroot() {
    for path in ["/a", "/", "/app"] {
        for request in every_request(path).into_iter().filter(|request| request.path().is_some()) {
            let mut peer = under("/app");
            let token = peer.submit(request);
            peer.fail(ErrorKind::NoAuth);
            assert_eq!(peer.result(token).unwrap_err().path(), Some(path));
        }
    }
}

#[test]
fn a_sequential_create_of_the_root_stays_inside_the_chroot() {
    let mut peer = under("/app");
    let token = peer.submit(create("/", CreateMode::EphemeralSequential));
    assert!(peer.sent()[0].0[8..].starts_with(&body::buffer("/app/")));
    peer.reply(&body::buffer("/app/0000000013"));
    assert_eq!(
        peer.result(token),
        Ok(Response::Created { path: "/0000000013".into(), stat: None })
    );
}

#[test]
fn the_results_and_the_errors_of_a_multi_lose_the_chroot() {
    let mut peer = under("/app");
    let [done, failed] =
        [(); 2].map(|()| peer.submit(Request::Multi(vec![Op::create("/a", "")].into())));
    peer.reply(&body::multi([(1, body::buffer("/app/a"))]));
    peer.reply(&body::multi([body::failed(-110)]));
    let created = OpResult::Created { path: "/a".into(), stat: None };
    assert_eq!(peer.result(done), Ok(Response::Multi(vec![created])));
    assert_eq!(peer.result(failed).unwrap_err().path(), Some("/a"));
}

#[test]
fn the_errors_of_a_multi_read_lose_the_chroot() {
    let mut peer = under("/app");
    let token = peer.submit(Request::MultiRead(vec![Read::children("/a")].into()));
    peer.reply(&body::multi([body::failed(-101)]));
    let Ok(Response::MultiRead(results)) = peer.result(token) else { panic!() };
    assert_eq!(results[0].as_ref().unwrap_err().path(), Some("/a"));
}

#[test]
fn ephemerals_beside_the_chroot_are_left_out() {
    let mut peer = under("/a");
    let token = peer.submit(Request::GetEphemerals { prefix: "/" });
    peer.reply(&body::strings(&["/a/x", "/ab", "/ab/y"]));
    assert_eq!(peer.result(token), Ok(Response::Paths(vec!["/x".into()])));
}

#[test]
fn each_watcher_of_a_node_sees_it_from_its_own_chroot() {
    let mut peer = under("/app");
    let scopes = [Scope::default(), peer.session.scope().clone()];
    let scopes = [&scopes[0], &scopes[1], &scopes[1].chroot("/a").unwrap()];
    let mut expected = Vec::new();
    for (scope, (watched, changed)) in
        scopes.into_iter().zip([("/app/a", "/app/a/b"), ("/a", "/a/b"), ("/", "/b")])
    {
        let token = peer.submit_in(scope, Watch::Recursive.on(watched)).unwrap();
        expected.push(Seen::Fired(token, EventKind::Created, changed.into()));
    }
    peer.reply_to_all();
    peer.notify(EventKind::Created, "/app/a/b");
    assert_eq!(peer.seen()[3..], expected);
}

#[test]
fn the_config_node_is_watched_and_restored_outside_any_chroot() {
    const CONFIG: &str = "/zookeeper/config";
    for chroot in ["/chroot", "/zoo"] {
        let mut peer = under(chroot);
        peer.watch(Watch::Recursive, "/");
        let token = peer.submit_in(&Scope::default(), Watch::Data.on(CONFIG)).unwrap();
        peer.reply_to_all();
        peer.reconnect();
        let (data, recursive) = (vec![CONFIG], vec![chroot]);
        let watches = SetWatches { relative_zxid: 1, data, recursive, ..SetWatches::default() };
        assert_eq!(peer.sent()[0].packet(), Packet::SetWatches(watches));
        peer.seen();
        peer.notify(EventKind::DataChanged, CONFIG);
        assert_eq!(peer.seen(), [Seen::Fired(token, EventKind::DataChanged, CONFIG.into())]);
    }
}

#[test]
fn a_default_acl_holds_in_nested_scopes_for_creates_that_name_none() {
    let mut peer = Peer::connected();
    let scope = Scope::default().with_default_acl(Acl::CREATOR_ALL).unwrap().chroot("/a").unwrap();
    let multi = |ops: [Op; 2]| Request::Multi(ops.to_vec().into());
    let with = |path, acl| Op::create_with(path, "", CreateMode::Persistent.with_acl(acl));
    peer.submit_in(&scope, multi([Op::create("/b", ""), with("/c", Acl::OPEN)])).unwrap();
    peer.expect_sent([multi([with("/a/b", Acl::CREATOR_ALL), with("/a/c", Acl::OPEN)])]);
}

fn under(chroot: &str) -> Peer {
    Peer::connected_with(crate::support::config(|config| {
        config.connect_string = format!("192.0.2.1{chroot}")
    }))
}

fn every_request(path: &str) -> Vec<Request<'_>> {
    let ops = [Op::create(path, ""), Op::set_data(path, ""), Op::check(path, 1), Op::delete(path)];
    let mut requests = vec![
        create(path, CreateMode::Container),
        delete(path),
        get(path),
        set(path, b""),
        Request::GetAcl { path },
        Request::SetAcl { path, acl: Acl::OPEN.into(), version: None },
        Request::Sync { path },
        Request::Multi(ops.to_vec().into()),
        Request::MultiRead(vec![Read::data(path), Read::children(path)].into()),
        Request::CheckWatches { path, which: WatchType::Data },
        remove_watches(path),
        Request::GetEphemerals { prefix: path },
        Request::CountDescendants { path },
    ];
    requests.extend(Watch::ALL.map(|kind| kind.on(path)));
    requests
}
