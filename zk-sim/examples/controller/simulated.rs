//! Runs three nodes under seeded faults, while an operator edits the settings.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use zk_recipes::{RetryingClient, json};
use zk_sim::simulation::{Fault, Report, Simulation, Task, World};
use zk_tokio::Config;

use crate::layout::{SETTINGS, Settings};
use crate::node::{Node, Storage, Writer};

pub(crate) fn run(seeds: u64, ignores_doubt: bool) -> Report {
    // No client can know in time that someone else has ended its session.
    let simulation = Simulation::new().without(Fault::EarlyExpiry).seeds(seeds);
    // The program's shortest timer is this long, and fewer ticks make the run quicker.
    let simulation = simulation.tokio_tick(Duration::from_millis(50));
    let report = simulation.run(async |world| scenario(world, ignores_doubt).await);
    report.assert_replayable();
    report
}

async fn scenario(world: World, ignores_doubt: bool) {
    let storage = Checked::new(&world);
    let start = |name| start_node(&storage, name, world.config(), ignores_doubt);
    let mut nodes = ["a", "b", "c"].map(start);
    storage.each_has_one_owner(Settings::default().partitions).await;

    // Each change of the number makes the controller move partitions between living workers.
    let counts = [(); 6].map(|()| world.pick(&[3, 6, 9]));
    let operator = world.spawn("operator", async move |process| {
        let client = process.start(process.world().config().renew_session(true)).unwrap();
        let good =
            counts.map(|partitions| json::encode(&Settings { partitions, pause_ms: 150 }).unwrap());
        for text in [r#"{"partitions": "many"}"#].into_iter().chain(good.iter().map(String::as_str))
        {
            process.world().idle().await;
            let retrying = RetryingClient::new(&client);
            retrying.idempotent(|client| client.set_data(SETTINGS, text)).await.unwrap();
        }
    });
    let frozen = nodes[1].process().clone();
    let crash = async {
        world.idle().await;
        if world.one_in(3) {
            nodes[0].process().kill();
            nodes[0] = start("a");
            world.mark("a node crashed and was restarted");
        }
    };
    // The seeds' own pauses seldom outlast a session, and that is the case which a worker must survive.
    let freeze = async {
        world.sleep(world.session_timeout()).await;
        if world.one_in(3) {
            frozen.pause(2 * world.session_timeout());
        }
    };
    tokio::join!(world.faulty_phase(), crash, freeze, operator);
    world.settle().await;
    storage.each_has_one_owner(counts[5]).await;
}

pub(crate) fn start_node(
    storage: &Checked,
    name: &str,
    config: Config,
    ignores_doubt: bool,
) -> Task<()> {
    let (name, shared) = (name.to_owned(), Arc::new(storage.clone()));
    storage.world.spawn_tokio(name.clone(), async move |process| {
        let client = process.start(config.renew_session(true)).unwrap();
        Node { client, name, storage: shared, ignores_doubt }.run().await.unwrap();
    })
}

/// Storage that notices a second writer.
#[derive(Clone)]
pub(crate) struct Checked {
    world: World,
    partitions: Arc<Mutex<BTreeMap<usize, Partition>>>,
}

#[derive(Default)]
struct Partition {
    open_writers: usize,
    /// Each writer gets the next of these numbers with its first write.
    latest_writer: u32,
    written_at: Option<Duration>,
}

struct CheckedWriter {
    storage: Checked,
    partition: usize,
    number: Option<u32>,
}

impl Checked {
    pub(crate) fn new(world: &World) -> Self {
        Self { world: world.clone(), partitions: Arc::default() }
    }

    pub(crate) async fn each_has_one_owner(&self, partitions: usize) {
        let since = self.world.elapsed();
        let is_served = |it: &Partition| it.open_writers == 1 && it.written_at > Some(since);
        let is_settled = |_: &_| {
            let all = self.partitions.lock().unwrap();
            (0..partitions).all(|partition| all.get(&partition).is_some_and(is_served))
                && all.range(partitions..).all(|(_, removed)| removed.open_writers == 0)
        };
        self.world.eventually("each partition has one owner", is_settled).await;
    }

    fn with<T>(&self, partition: usize, change: impl FnOnce(&mut Partition) -> T) -> T {
        change(self.partitions.lock().unwrap().entry(partition).or_default())
    }
}

impl Storage for Checked {
    fn open(&self, partition: usize) -> Box<dyn Writer> {
        self.with(partition, |it| it.open_writers += 1);
        Box::new(CheckedWriter { storage: self.clone(), partition, number: None })
    }

    fn log(&self, event: &'static str) {
        self.world.mark(event);
    }
}

impl Writer for CheckedWriter {
    /// A paused owner cannot close its writer, so an open one is no fault yet. A write that follows
    /// its successor's is.
    fn write(&mut self) {
        let is_latest = self.storage.with(self.partition, |it| {
            it.written_at = Some(self.storage.world.elapsed());
            it.latest_writer += u32::from(self.number.is_none());
            *self.number.get_or_insert(it.latest_writer) == it.latest_writer
        });
        assert!(is_latest, "partition {} has two owners", self.partition);
    }
}

impl Drop for CheckedWriter {
    fn drop(&mut self) {
        self.storage.with(self.partition, |it| it.open_writers -= 1);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_partition_has_two_owners_and_every_run_gives_the_same_summary() {
        let report = super::run(30, false);
        report.assert_reached(&[
            "a node crashed and was restarted",
            "a worker handed a partition over",
            "a worker kept its settings, as the new ones were bad",
            "a worker stopped in doubt",
        ]);
        assert_eq!(report, super::run(30, false));
    }

    #[test]
    #[should_panic = "has two owners"]
    fn a_worker_that_ignores_doubt_is_caught() {
        super::run(1000, true);
    }
}
