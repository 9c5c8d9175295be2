//! Locks, elections, barriers, counters and the queue.

mod barriers;
mod counter;
mod deposed;
mod doubt;
mod election;
mod endings;
mod holders;
mod locks;
mod memberships;
mod observers;
mod partitions;
mod queue;

use zk_client::Client;
use zk_sim::simulation::World;

use crate::stage::actor;

/// What each seed's workers number. Three make a holder, a waiter and a waiter's waiter.
const WORKERS: usize = 3;

/// Runs the workers through a faulty phase, each with a client of its own, and checks that they
/// leave nothing behind.
async fn run_workers<F>(world: &World, work: impl Fn(World, Client, usize) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    run_so_many(WORKERS, world, work).await;
}

async fn run_so_many<F>(count: usize, world: &World, work: impl Fn(World, Client, usize) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut workers = Vec::new();
    for index in 0..count {
        let (process, client) = actor(world, &format!("w{index}")).await;
        workers.push((process.spawn(work(world.clone(), client.clone(), index)), client));
    }
    world.faulty_phase().await;
    for (worker, client) in workers {
        worker.await;
        world.assert_released(&client).await;
    }
}
