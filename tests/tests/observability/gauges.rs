//! The gauges, with several clients and through a client's whole life.

use std::time::Duration;

use zk_client::Client;
use zk_tests::adapters::finish;
use zk_tests::{Direction, Server, wait_until};
use zk_tokio::Tokio;

use crate::rig::{on_both_adapters, page};

#[test]
fn clients_of_one_name_add_up_and_each_takes_its_share_along() {
    on_both_adapters("shares", |rig| {
        let (first, second) = (rig.connect(), rig.connect());
        let other_name = format!("{}-other", rig.name);
        let other = rig.adapter.connect(rig.config().name(&other_name));
        let _watches = [&first, &second, &second, &other].map(|it| finish(it.watch_exists("/a")));
        rig.shows(&[("state state=connected", 2), ("state state=connecting", 0), ("watches", 3)]);

        finish(second.close()).unwrap();
        rig.shows(&[("state state=connected", 1), ("state state=closed", 1), ("watches", 1)]);
        drop((first, second));
        rig.shows(&[("state state=connected", 0), ("state state=closed", 0), ("watches", 0)]);
        assert!(page().has(&other_name, &[("state state=connected", 1), ("watches", 1)]));
    });
}

#[test]
fn an_expired_client_shows_until_it_is_dropped() {
    on_both_adapters("expiry", |rig| {
        rig.proxy.record();
        let client = rig.connect();
        let _lease = client.hold_lease();
        rig.shows(&[("leases", 1)]);
        rig.proxy.sever_and_end_session(Server::shared());
        rig.shows(&[("state state=disconnected", 1), ("leases", 1), ("lease_left_seconds", 0)]);
        rig.proxy.heal();
        rig.shows(&[("state state=expired", 1), ("state state=disconnected", 0), ("leases", 0)]);
        drop(client);
        rig.shows(&[("state state=expired", 0), ("state_changes_total state=expired", 1)]);
    });
}

#[test]
fn nothing_is_left_in_the_gauges_when_the_runtime_drops_the_driver() {
    on_both_adapters("shutdown", |rig| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let client = Client::start(Tokio::from(runtime.handle().clone()), rig.config()).unwrap();
        finish(client.connected()).unwrap();
        rig.proxy.black_hole(Direction::ToClient);
        let _held = (client.hold_lease(), client.watch_exists("/a"));
        rig.shows(&[("outstanding_requests", 1), ("watches", 1), ("leases", 1)]);
        drop(runtime);
        let zeros = ["outstanding_requests", "outstanding_bytes", "watches", "leases"];
        rig.shows(&zeros.map(|series| (series, 0)));
        rig.shows(&[
            ("state state=closed", 1),
            ("lease_left_seconds", 0),
            ("request_errors_total op=watch_exists kind=outcome_unknown", 1),
        ]);
        rig.proxy.sever();
    });
}

#[test]
fn the_shortest_lease_shows_and_runs_down_while_the_server_is_mute() {
    on_both_adapters("lease", |rig| {
        let left = || rig.value("lease_left_seconds").unwrap();
        let long = rig.connect();
        let short = rig.adapter.connect(rig.config().session_timeout(Duration::from_secs(90)));
        rig.shows(&[("leases", 0), ("lease_left_seconds", 0)]);
        let _long_lease = long.hold_lease();
        wait_until("the long lease", || left() > 60.0);
        let short_lease = short.hold_lease();
        wait_until("the short lease", || (1.0..=60.0).contains(&left()));
        rig.shows(&[("leases", 2)]);
        drop(short_lease);
        wait_until("the long lease again", || left() > 60.0);

        rig.proxy.partition();
        let (turns, before) = (rig.value("driver_turns_total"), left());
        wait_until("the lease to run down", || left() < before - 0.5);
        assert!(long.state().is_connected() && rig.value("driver_turns_total") > turns);
        rig.proxy.sever();
    });
}
