//! The example that serves metrics, scraped as Prometheus does it.

use zk_tests::{Exposition, Peer, Port, Proxy, Server, wait_for};

use crate::{IN_MEMORY, assert_has, example_command};

const CLIENT: &str = "reporter";

#[test]
fn a_scrape_shows_the_traffic_an_outage_and_the_recovery() {
    let (server, port) = (Server::shared(), Port::reserve());
    let proxy = Proxy::new(server.addr());
    let mut peer = start(&port, Some(proxy.hosts() + &server.subtree("prometheus")));
    peer.receive_containing("serving");

    let round = [
        ("state state=connected", 1),
        ("leases", 1),
        ("watches", 1),
        ("outstanding_requests", 0),
        ("reconnects_total", 0),
    ];
    let page = scrape_until(&port, "the end of a round", |page| {
        let rounds = page.value(CLIENT, "request_errors_total op=get_data kind=no_node");
        let once_a_round = [
            "requests_total op=watch_data",
            "requests_total op=set_data",
            "request_duration_seconds_bucket op=set_data le=+Inf",
            "watch_events_total kind=data_changed",
        ];
        page.has(CLIENT, &round)
            && rounds >= Some(1.0)
            && once_a_round.iter().all(|series| page.value(CLIENT, series) == rounds)
            && page.value(CLIENT, "lease_left_seconds") > Some(0.0)
    });
    assert!(page.value(CLIENT, "lease_left_seconds") <= Some(20.0), "{page:?}");
    assert_has(&page.0, &["# TYPE zookeeper_client_request_duration_seconds histogram"]);

    proxy.sever();
    let outage = [("state state=connected", 0), ("state state=disconnected", 1), ("leases", 1)];
    scrape_until(&port, "the outage", |page| {
        page.has(CLIENT, &outage) && page.has(CLIENT, &[("lease_left_seconds", 0)])
    });
    proxy.heal();
    scrape_until(&port, "the recovery", |page| {
        page.has(CLIENT, &[("state state=connected", 1), ("reconnects_total", 1)])
    });

    peer.process().signal("INT");
    assert!(peer.finish().success(), "{}", peer.stderr());
}

#[test]
fn the_metrics_are_served_in_memory_too() {
    let port = Port::reserve();
    let mut peer = start(&port, None);
    assert_has(&peer.receive(), &[IN_MEMORY]);
    peer.receive_containing("serving");
    scrape_until(&port, "the lock", |page| page.has(CLIENT, &[("leases", 1)]));
}

fn start(port: &Port, hosts: Option<String>) -> Peer {
    let mut command = example_command("zk-recipes", "prometheus");
    command.arg(port.addr().port().to_string()).envs(hosts.map(|hosts| ("ZK_HOSTS", hosts)));
    Peer::spawn(&mut command)
}

#[track_caller]
fn scrape_until(port: &Port, what: &str, is_met: impl Fn(&Exposition) -> bool) -> Exposition {
    wait_for(what, || Some(Exposition::scrape(port.addr())).filter(&is_met))
}
