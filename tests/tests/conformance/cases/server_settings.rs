//! The errors of servers that are set up to refuse.

use std::time::Duration;

use zk_client::{Client, CreateMode, Credential, ErrorKind, EventKind};
use zk_tests::{PerRelease, Proxy, Server, wait_for, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, cases};

cases![
    ttl_nodes_that_are_switched_off_cost_no_connection,
    a_hard_quota_refuses_the_node_that_would_exceed_it: HardQuotas,
    a_throttled_write_was_not_applied: Throttling,
    watches_are_restored_on_a_server_that_takes_only_small_requests: Resume,
];

fn ttl_nodes_that_are_switched_off_cost_no_connection(t: &Fixture) {
    let (client, root) = strict(t);
    let mode = CreateMode::Ttl(Duration::from_secs(1));
    assert_eq!(
        client.create_with(&format!("{root}/a"), "", mode).fails(),
        ErrorKind::Unimplemented
    );
    client.create(&format!("{root}/a"), "").ok();
    assert_eq!(client.stats().reconnects, 0);
}

fn a_hard_quota_refuses_the_node_that_would_exceed_it(t: &Fixture) {
    let (client, root) = strict(t);
    let quota = format!("/zookeeper/quota{root}");
    let limits = "count=-1,bytes=-1=;byteHardLimit=-1;countHardLimit=2";
    client.create(&quota, "").ok();
    client.create(&format!("{quota}/zookeeper_limits"), limits).ok();
    client.create(&format!("{quota}/zookeeper_stats"), "count=0,bytes=0").ok();
    client.create(&format!("{root}/a"), "").ok();
    assert_eq!(client.create(&format!("{root}/b"), "").fails(), ErrorKind::QuotaExceeded);
}

fn a_throttled_write_was_not_applied(t: &Fixture) {
    static SERVERS: PerRelease<Server> = PerRelease::new();
    let server = SERVERS.get(t.target.release(), || {
        let setup = t.target.setup().property("zookeeper.throttled_op_wait_time", "1");
        Server::start_with(&setup.property("zookeeper.request_throttle_max_requests", "1"))
    });
    let client = t.connect(t.config_for(server.hosts()));
    let mode = CreateMode::EphemeralSequential;
    let (mut applied, mut throttled) = (0, 0);
    while throttled == 0 {
        assert!(applied < 100_000, "nothing was throttled");
        for write in [(); 200].map(|()| client.create_with("/n-", "", mode)) {
            match write.resolves() {
                Ok(_) => applied += 1,
                Err(error) if error.kind() == ErrorKind::Throttled => throttled += 1,
                Err(error) => panic!("{error}"),
            }
        }
    }
    let nodes = wait_for("a read to get through", || client.get_ephemerals("/").resolves().ok());
    assert_eq!((nodes.len(), client.stats().reconnects), (applied, 0));
}

fn watches_are_restored_on_a_server_that_takes_only_small_requests(t: &Fixture) {
    let (writer, root) = strict(t);
    let proxy = Proxy::new(strict_server(t).addr());
    let config = t.config_for(proxy.addr().to_string());
    let client = t.connect(config.auth(Credential::digest("alice", "secret")));
    let paths: Vec<_> = (0..40).map(|n| format!("{root}/{n:01000}")).collect();
    let watches: Vec<_> = paths.iter().map(|path| client.watch_exists(path).ok().1).collect();

    proxy.cut();
    wait_until("the session to resume", || client.status().connections == 2);
    for (path, watch) in paths.iter().zip(watches) {
        writer.create(path, "").ok();
        assert_eq!(watch.ok().kind(), EventKind::Created);
    }
}

/// A client and a subtree of the [`strict_server`].
fn strict(t: &Fixture) -> (Client, String) {
    let server = strict_server(t);
    (t.connect(t.config_for(server.hosts())), server.subtree("strict"))
}

/// A server with hard quotas, without TTL nodes, and with a limit of 16 KiB on requests.
fn strict_server(t: &Fixture) -> &'static Server {
    static SERVERS: PerRelease<Server> = PerRelease::new();
    SERVERS.get(t.target.release(), || {
        let setup = t.target.setup().property("zookeeper.extendedTypesEnabled", "false");
        let setup = setup.property("jute.maxbuffer", "16384");
        Server::start_with(&setup.property("zookeeper.enforceQuota", "true"))
    })
}
