//! A lease is true whatever happens between the servers. The main scenario checks that too, but its
//! clients write so much that they soon notice a server which is cut off.

use std::time::Duration;

use zk_client::{Client, Config, Op};
use zk_sim::model::ServerState;
use zk_sim::simulation::{Direction, Fault, Process, Simulation, World};
use zk_sim::{ServerConfig, Version};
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
fn no_fault_breaks_a_lease_on_3_5_or_on_keeper() {
    for version in [Version::V3_5, Version::Keeper] {
        let simulation = Simulation::new().version(version).without(Fault::EarlyExpiry);
        let report = simulation.seeds(100).run(holders);
        report.assert_reached(&["a session expired after its lease"]);
    }
}

/// A follower reports activity only when the leader pings it, but forwards writes at any time. So a
/// write can be acknowledged although the leader has heard of nothing that came before it.
#[test]
fn a_write_that_overtakes_its_followers_report_does_not_extend_a_lease() {
    let (leader, follower, timeout) = (0, 1, Duration::from_secs(4));
    let servers = ServerConfig { servers: 3, tick: timeout / 2, ..ServerConfig::default() };
    let simulation = Simulation::new().servers(servers).session_timeout(timeout).only(&[]);
    let report = simulation.seeds(200).run(async |world| {
        let config = Config::new(format!("zk{follower}")).session_timeout(timeout);
        let process = world.process("holder");
        let client = process.connect(config).await.unwrap();
        let _work = process.spawn(work(world.clone(), client.clone(), false));
        let up_to = |longest: Duration| world.sleep(longest * world.below(100) as u32 / 100);
        let wants_lease_from_the_start = world.one_in(2);
        if wants_lease_from_the_start {
            check_lease(&world, &client);
        }
        up_to(2 * timeout).await;

        world.model(|model| model.set_blocked(leader, follower, true));
        up_to(timeout * 3 / 4).await;
        if !wants_lease_from_the_start {
            check_lease(&world, &client);
        }
        drop(client.set_data("/", ""));
        up_to(timeout / 8).await;
        world.model(|model| {
            model.set_blocked(follower, leader, true);
            model.set_blocked(leader, follower, false);
            model.set_partitioned(follower, true);
        });
        world.eventually("the session expires", |model| model.sessions().len() == 0).await;
    });
    report.assert_reached(&["a session expired after its lease"]);
}

/// An observer's report waits at its follower for the leader's next ping, and transactions do not.
#[test]
fn writes_that_overtake_an_observers_report_at_its_follower_do_not_extend_a_lease() {
    let (observer, timeout) = (3, Duration::from_secs(4));
    let (servers, observers, observer_masters, tick) = (4, 1, true, timeout / 2);
    let servers =
        ServerConfig { servers, observers, observer_masters, tick, ..ServerConfig::default() };
    let simulation = Simulation::new().servers(servers).session_timeout(timeout).only(&[]);
    let report = simulation.seeds(200).run(async |world| {
        let config = Config::new(format!("zk{observer}")).session_timeout(timeout);
        let client = world.process("holder").connect(config).await.unwrap();
        let up_to = |longest: Duration| world.sleep(longest * world.below(100) as u32 / 100);
        if world.one_in(2) {
            drop(client.hold_lease());
        }
        up_to(3 * timeout).await;

        let block = |is_blocked| {
            world.model(|model| (0..3).for_each(|to| model.set_blocked(observer, to, is_blocked)));
        };
        block(true);
        up_to(timeout * 5 / 4).await;
        block(false);
        check_lease(&world, &client);
        up_to(timeout / 4).await;
        world.model(|model| {
            // The observer learns from the first follower.
            model.set_partitioned(1, true);
            model.set_partitioned(observer, true);
        });
        world.eventually("the session expires", |model| model.sessions().len() == 0).await;
    });
    report.assert_reached(&["a session expired after its lease"]);
}

/// Such a leader needs no quorum to answer a sync.
#[test]
fn the_syncs_of_a_deposed_leader_do_not_extend_a_lease() {
    on_one_server(0, async |world, _, client| {
        world.model(|model| {
            model.set_partitioned(0, true);
            model.depose_leader();
        });
        for _ in 0..8 + world.below(8) {
            client.sync("/").await.unwrap();
            world.sleep(world.session_timeout() / 16).await;
        }
    });
}

/// The follower has not been pinged since the read, and the one before it may be a third of the
/// timeout old.
#[test]
fn writes_that_follow_a_read_at_once_do_not_confirm_it() {
    on_one_server(1, async |world, _, client| {
        client.exists("/").await.unwrap();
        write_twice_and_cut_off(world, client, 1).await;
    });
}

#[test]
fn a_read_whose_reply_was_held_up_counts_from_when_it_was_sent() {
    on_one_server(1, async |world, process, client| {
        let timeout = world.session_timeout();
        client.exists("/").await.unwrap();
        world.sleep(timeout / 32).await;
        process.black_hole(Direction::ToClient, timeout / 2);
        let read = client.exists("/");
        world.sleep(timeout / 64).await;
        // Nothing later may reach the leader, so the pings are held up until the writes are sent.
        process.black_hole(Direction::ToServer, timeout * 3 / 4);
        read.await.unwrap();
        world.sleep(timeout * 9 / 32).await;
        write_twice_and_cut_off(world, client, 1).await;
    });
}

/// The follower's report reaches the leader too late, and the multi behind it is refused. That
/// reply has no error in its header.
#[test]
fn a_multi_that_fails_because_its_session_is_closing_does_not_extend_a_lease() {
    let (leader, follower) = (0, 1);
    on_one_server(follower, async |world, _, client| {
        let timeout = world.session_timeout();
        let write = || client.multi(&[Op::set_data("/", "")]);
        client.exists("/").await.unwrap();
        world.sleep(timeout / 32).await;
        world.model(|model| model.set_blocked(leader, follower, true));
        world.sleep(timeout * 19 / 32).await;
        client.exists("/").await.unwrap();
        world.sleep(timeout * 9 / 32).await;

        let first = write();
        world.sleep(timeout / 64).await;
        world.model(|model| {
            model.set_state(leader, ServerState::Mute);
            model.set_blocked(leader, follower, false);
        });
        first.await.unwrap();
        let second = write();
        world.sleep(timeout * 6 / 32).await;
        check_lease(world, client);
        world.model(|model| model.set_state(leader, ServerState::Up));
        second.await.unwrap_err();
    });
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

/// Lets an idle client of one server do something that ends with that server being cut off, and checks
/// the lease that the client then gives.
fn on_one_server(server: usize, act: impl AsyncFn(&World, &Process, &Client)) {
    let timeout = Duration::from_secs(6);
    let (servers, tick, sync_limit) = (3, timeout / 30, 60);
    let servers = ServerConfig { servers, tick, sync_limit, ..ServerConfig::default() };
    let simulation = Simulation::new().servers(servers).session_timeout(timeout).only(&[]);
    simulation.seeds(50).run(async |world| {
        let process = world.process("holder");
        let config = Config::new(format!("zk{server}")).session_timeout(timeout);
        let client = process.connect(config).await.unwrap();
        // Until it has learned that its server votes, the client allows for a second hop.
        client.prepare_lease();
        world.sleep(timeout + timeout * world.below(100) as u32 / 100).await;
        act(&world, &process, &client).await;
        check_lease(&world, &client);
        world.eventually("the session expires", |model| model.sessions().len() == 0).await;
    });
}

async fn write_twice_and_cut_off(world: &World, client: &Client, server: usize) {
    for _ in 0..2 {
        client.set_data("/", "").await.unwrap();
    }
    world.model(|model| model.set_partitioned(server, true));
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
