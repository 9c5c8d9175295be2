//! A lease is true whatever happens between the servers. The main scenario checks that too, but its
//! clients write so much that they soon notice a server which is cut off.

use zk_client::{Client, Config};
use zk_sim::simulation::{Fault, Simulation, World};
use zk_test_support::LeaseCheck;

#[test]
fn no_other_fault_than_an_early_expiry_breaks_a_lease() {
    let report = Simulation::new().without(Fault::EarlyExpiry).seeds(300).run(holders);
    report.assert_reached(&["a session expired after its lease"]);
}

#[test]
fn no_fault_between_the_servers_breaks_a_lease() {
    let faults = [Fault::Partition, Fault::PeerStall, Fault::Mute, Fault::Crash, Fault::Lag];
    let report = Simulation::new().only(&faults).seeds(500).run(holders);
    report.assert_every_fault_struck();
    report.assert_reached(&["a session expired after its lease"]);
}

#[test]
fn an_early_expiry_breaks_a_lease() {
    let simulation = Simulation::new().only(&[Fault::EarlyExpiry]);
    let mut traces = (0..100).map(|seed| simulation.trace(seed, holders));
    assert!(traces.any(|trace| trace.contains("failed: lease: ")));
}

/// Three clients that always want a lease. One is idle, one reads, and one also writes at times.
async fn holders(world: World) {
    let mut tasks = Vec::new();
    for (name, writes) in [("idle", None), ("reader", Some(false)), ("writer", Some(true))] {
        let process = world.process(name);
        // A client that knows only one server cannot leave it.
        let hosts = world.hosts();
        let hosts = world.pick(&hosts.split(',').chain([&*hosts]).collect::<Vec<_>>());
        let config = Config::new(hosts).session_timeout(world.session_timeout());
        let client = process.connect(config.renew_session(true)).await.unwrap();
        tasks.extend(
            writes.map(|writes| process.spawn(work(world.clone(), client.clone(), writes))),
        );
        check_lease(&world, &client);
    }
    world.faulty_phase().await;
    world.settle().await;
}

fn check_lease(world: &World, client: &Client) {
    let (checked, client, mut leases) = (world.clone(), client.clone(), LeaseCheck::default());
    world.invariant(move |model| leases.check(&checked, model, Some(&client)));
}

async fn work(world: World, client: Client, writes: bool) {
    while !world.is_healed() {
        // Waiting for each reply would keep requests from queuing up behind one that hangs.
        match writes && world.one_in(3) {
            true => drop(client.set_data("/", "")),
            false => drop(client.exists("/")),
        }
        world.sleep(world.session_timeout() / 30).await;
        world.idle().await;
    }
}
