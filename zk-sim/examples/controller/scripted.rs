//! Situations that random faults seldom bring about, each caused step by step.

use std::time::Duration;

use zk_recipes::json;
use zk_sim::ServerConfig;
use zk_sim::simulation::{Report, Simulation, Task, World};
use zk_tokio::{Client, Config};

use crate::layout::{ASSIGNMENT, CONTROLLERS, SETTINGS, Settings};
use crate::simulated::{Checked, start_node};

const LEADER: usize = 0;
const FOLLOWER: usize = 1;
/// Enough for the program to act on an event, and too short for any timeout.
const MOMENT: Duration = Duration::from_millis(200);
const MORE_PARTITIONS: Settings = Settings { partitions: 9, pause_ms: 200 };

/// Each round lets one more of the controller's requests through to the leader, and ends the term
/// while the next is on its way. In one round that is the write, which only the server can stop.
#[test]
fn a_write_that_arrives_after_its_controllers_term_is_refused() {
    for round in 0.. {
        let report = run(async |world, storage| {
            let (_node, operator) = start(world, storage).await;
            let block = |is_blocked| world.model(|it| it.set_blocked(FOLLOWER, LEADER, is_blocked));
            let version = || world.model(|it| it.tree().get(ASSIGNMENT).unwrap().stat().version);
            let first_version = version();
            block(true);
            configure(&operator, MORE_PARTITIONS).await;
            world.sleep(MOMENT).await;
            for _ in 0..round {
                block(false);
                block(true);
                world.sleep(MOMENT).await;
            }
            if version() != first_version {
                return world.mark("the write came in time");
            }

            end_term(&operator).await;
            block(false);
            assert_eq!(version(), first_version, "a former controller changed the assignment");
            storage.each_has_one_owner(MORE_PARTITIONS.partitions).await;
        });
        if report.marks("the write came in time") == report.seeds() {
            return;
        }
        assert!(round < 10, "the controller never made its write");
    }
}

#[test]
fn a_controller_whose_term_has_ended_attempts_no_write() {
    let report = run(async |world, storage| {
        let (_node, operator) = start(world, storage).await;
        end_term(&operator).await;
        world.sleep(MOMENT).await;
        configure(&operator, MORE_PARTITIONS).await;
        storage.each_has_one_owner(MORE_PARTITIONS.partitions).await;
    });
    assert_eq!(report.marks("a controller's request failed"), 0);
}

/// The machine's timers have stood still, and the worker's next write is due before its client has
/// noticed anything. The storage fails the seed if the worker makes that write.
#[test]
fn a_worker_that_wakes_after_its_session_has_ended_writes_no_more() {
    run(async |world, storage| {
        let (node, operator) = start(world, storage).await;
        configure(&operator, Settings { pause_ms: 10, ..Settings::default() }).await;
        world.sleep(2 * MOMENT).await;
        let _successor = start_node(storage, "b", world.config(), false);
        let timeout = world.session_timeout();
        node.process().suspend(2 * timeout);
        node.process().isolate(3 * timeout);
        world.sleep(3 * timeout).await;
        storage.each_has_one_owner(Settings::default().partitions).await;
    });
}

fn run(scenario: impl AsyncFn(&World, &Checked)) -> Report {
    let servers = ServerConfig { servers: 3, sync_limit: 20, ..ServerConfig::default() };
    let simulation = Simulation::new().servers(servers).only(&[]).seeds(5);
    simulation.run(async |world| scenario(&world, &Checked::new(&world)).await)
}

/// Starts a node on the follower and an operator on the leader, and waits until the node has the work.
async fn start(world: &World, storage: &Checked) -> (Task<()>, Client) {
    let on = |server| Config::new(format!("zk{server}")).session_timeout(world.session_timeout());
    let operator = world.process("operator").connect(on(LEADER)).await.unwrap();
    let node = start_node(storage, "a", on(FOLLOWER), false);
    storage.each_has_one_owner(Settings::default().partitions).await;
    world.sleep(MOMENT).await;
    (node, operator)
}

async fn configure(operator: &Client, settings: Settings) {
    operator.set_data(SETTINGS, json::encode(&settings).unwrap()).await.unwrap();
}

/// Deletes the node of the only candidate.
async fn end_term(operator: &Client) {
    let candidates = operator.get_children(CONTROLLERS).await.unwrap();
    operator.delete(&format!("{CONTROLLERS}/{}", candidates.sorted()[0])).await.unwrap();
}
