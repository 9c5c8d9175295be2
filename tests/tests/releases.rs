//! With default settings, the client finds out what each release supports, and uses just that.

use std::time::{Duration, Instant};

use zk_recipes::{Mutex, TreeCache, delete_tree, write_many};
use zk_smol::{
    Client, Config, CreateMode, ErrorKind, FirstConnect, Op, Wait, WatchMode, WatchType,
};
use zk_tests::{Frame, PATIENCE, Proxy, Release, Server, opcode, wait_until};

fn servers() -> impl Iterator<Item = &'static Server> {
    [Release::V3_4].iter().chain(Release::all()).map(|&release| Server::shared_on(release))
}

fn is_at_least(server: &Server, minor: u32) -> bool {
    server.version() >= [3, minor, 0]
}

fn config(hosts: String) -> Config {
    Config::new(hosts).session_timeout(PATIENCE).first_connect(FirstConnect::Within(PATIENCE))
}

/// A client in a subtree of its own, behind a proxy that records.
fn connect(server: &Server) -> (Proxy, Client) {
    let proxy = Proxy::new(server.addr());
    proxy.record();
    let client = zk_smol::connect(config(proxy.hosts() + &server.subtree("release"))).wait();
    (proxy, client.unwrap())
}

#[test]
fn an_old_server_costs_one_more_handshake_and_only_once() {
    for server in servers() {
        let (proxy, client) = connect(server);
        let first = if is_at_least(server, 7) { 1 } else { 2 };
        assert_eq!(proxy.links_accepted(), first, "{:?}", server.version());
        let session = client.session_id();
        proxy.cut();
        wait_until("the reconnect", || client.exists("/").wait().is_ok());
        assert_eq!((proxy.links_accepted(), client.session_id()), (first + 1, session));
    }
}

#[test]
fn reads_made_before_connecting_succeed_and_are_batched_where_they_can_be() {
    for server in servers() {
        let (proxy, root) = (Proxy::new(server.addr()), server.subtree("release"));
        proxy.record();
        proxy.refuse();
        let client = Client::start(zk_smol::Smol::global(), config(proxy.hosts() + &root)).unwrap();
        let created = client.create("/node", "data");
        let reads = [(); 10].map(|()| (client.get_data("/node"), client.get_data("/missing")));
        proxy.heal();
        created.wait().unwrap();
        for (found, missing) in reads {
            assert_eq!(*found.wait().unwrap().data, *b"data");
            assert_eq!(missing.wait().unwrap_err().kind(), ErrorKind::NoNode);
        }
        let is_batch = |it: &Frame| it.is_request(opcode::MULTI_READ) && it.contains("/node");
        assert_eq!(proxy.frames().iter().any(is_batch), is_at_least(server, 6));
    }
}

#[test]
fn what_a_server_lacks_is_unimplemented_and_costs_no_connection() {
    for server in servers() {
        let (proxy, client) = connect(server);
        let links = proxy.links_accepted();
        let container = [Op::create_with("/other", "", CreateMode::Container)];
        let watch = client.watch_data("/").wait().unwrap();
        let outcomes = [
            (5, client.create_with_stat("/node", "", CreateMode::Persistent).wait().err()),
            (5, client.multi(&container).wait().err()),
            (5, client.check_watches("/", WatchType::Any).wait().err()),
            (6, client.add_watch("/", WatchMode::Persistent).wait().err()),
            (6, client.count_descendants("/").wait().err()),
            (7, client.who_am_i().wait().err()),
        ];
        for (index, (since, error)) in outcomes.into_iter().enumerate() {
            let expected = (!is_at_least(server, since)).then_some(ErrorKind::Unimplemented);
            assert_eq!(error.map(|it| it.kind()), expected, "{index} on {:?}", server.version());
        }
        drop(watch);
        client.sync("/").wait().unwrap();
        assert_eq!(proxy.links_accepted(), links);
    }
}

#[test]
fn one_old_server_switches_nothing_off_for_another() {
    let (old, new) = (Server::shared_on(Release::V3_4), Server::shared());
    // They share no sessions, so the client has to give up its first one.
    let config = config(old.hosts()).session_timeout(Duration::from_secs(4)).renew_session(true);
    let client = zk_smol::connect(config).wait().unwrap();
    assert_eq!(client.multi_read(&[]).wait().unwrap_err().kind(), ErrorKind::Unimplemented);
    client.set_servers(&new.hosts()).unwrap();
    wait_until("the move", || {
        let is_on_new = client.session_id().is_some_and(|id| new.holds_session(id.into()));
        is_on_new && client.exists("/").wait().is_ok()
    });
    assert_eq!(client.multi_read(&[]).wait().is_ok(), is_at_least(new, 6));
}

#[test]
fn a_lock_on_a_new_path_is_taken_and_its_lease_renewed() {
    for server in servers() {
        let hosts = server.hosts() + &server.subtree("release");
        let timeout = Duration::from_secs(4);
        let client = zk_smol::connect(config(hosts).session_timeout(timeout)).wait().unwrap();
        let guard = Mutex::new(&client, "/locks/new").lock().wait().unwrap();
        let beyond_the_first_lease = Some(Instant::now() + timeout);
        wait_until("the lease to be renewed", || guard.held_until() > beyond_the_first_lease);
        guard.release().wait().unwrap();
    }
}

#[test]
fn a_tree_is_written_cached_and_deleted() {
    for server in servers() {
        let (_proxy, client) = connect(server);
        let paths = ["/tree".into()].into_iter().chain((0..1500).map(|n| format!("/tree/{n}")));
        let creates: Vec<_> = paths.map(|path: String| Op::create(&path, &*path)).collect();
        write_many(&client, &creates).wait().unwrap();
        let cache = TreeCache::start(&client, "/tree");
        match cache.loaded().wait() {
            Ok(()) => {
                let snapshot = cache.snapshot();
                let right = snapshot.iter().filter(|(path, node)| *node.data == *path.as_bytes());
                assert_eq!((right.count(), is_at_least(server, 6)), (1501, true));
            }
            Err(error) => assert_eq!(
                (error.client_kind(), is_at_least(server, 6)),
                (Some(ErrorKind::Unimplemented), false)
            ),
        }
        assert_eq!(delete_tree(&client, "/tree").wait(), Ok(1501));
    }
}
