//! Locks, elections, barriers, counters and the queue.

mod barriers;
mod counter;
mod doubt;
mod election;
mod holders;
mod locks;
mod queue;

use zk_client::{Client, ErrorKind};
use zk_recipes::Result;
use zk_sim::simulation::{Process, World};

/// What each seed's workers number. Three make a holder, a waiter and a waiter's waiter.
const WORKERS: usize = 3;

async fn connect(process: &Process) -> Client {
    process.connect(process.world().config().renew_session(true)).await.unwrap()
}

/// Runs the workers through a faulty phase, each with a client of its own, and checks that they
/// leave nothing behind.
async fn run_workers<F>(world: &World, work: impl Fn(World, Client, usize) -> F)
where
    F: Future<Output = ()> + Send + 'static,
{
    let mut workers = Vec::new();
    for index in 0..WORKERS {
        let process = world.process(format!("w{index}"));
        let client = connect(&process).await;
        workers.push((process.spawn(work(world.clone(), client.clone(), index)), client));
    }
    world.faulty_phase().await;
    for (worker, client) in workers {
        worker.await;
        world.assert_released(&client).await;
    }
}

/// A pause that is never tiny, so that a seed stays short.
async fn rest(world: &World) {
    world.sleep(world.session_timeout() / 8).await;
    world.idle().await;
}

/// Passes over the only two failures that a fault may cause.
fn despite_faults<T>(outcome: Result<T>) -> Option<T> {
    use ErrorKind::{OutcomeUnknown, SessionExpired};
    match outcome {
        Err(error) if matches!(error.client_kind(), Some(OutcomeUnknown | SessionExpired)) => None,
        outcome => Some(outcome.unwrap()),
    }
}
