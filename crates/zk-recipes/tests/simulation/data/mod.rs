//! The recipes that carry data, each under all faults.

mod cache;
mod feed;
mod follow;
mod presence;
mod tree;

use std::sync::{Arc, Mutex, MutexGuard};

use zk_client::Client;
use zk_sim::simulation::{Process, World};

/// A process with a client that renews its session.
async fn actor(world: &World, name: &str) -> (Process, Client) {
    let process = world.process(name);
    let client = process.connect(world.config().renew_session(true)).await.unwrap();
    (process, client)
}

/// What a task has seen, for the scenario to check.
#[derive(Default)]
struct Notes<T>(Arc<Mutex<T>>);

impl<T> Notes<T> {
    fn get(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Starts the work again whenever the simulator drops it.
async fn insist<F: Future>(world: &World, mut work: impl FnMut() -> F) -> F::Output {
    loop {
        match world.cancellable(work()).await {
            Some(output) => return output,
            None => world.mark("cancelled"),
        }
    }
}
