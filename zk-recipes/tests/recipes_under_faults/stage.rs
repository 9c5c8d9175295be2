//! What all scenarios share.

use std::{
    env,
    sync::{Arc, Mutex, MutexGuard},
};

use zk_client::{Client, ErrorKind};
use zk_recipes::{Error, Result};
use zk_sim::Version;
use zk_sim::simulation::{Process, Report, Simulation, World};

/// The servers that a simulation does not choose by itself.
const OTHER_DIALECTS: [Version; 2] = [Version::V3_5, Version::Keeper];

/// Runs a scenario for a fixed set of seeds, in which every kind of fault must strike, and then
/// [on the other dialects](on_every_dialect).
#[track_caller]
pub(crate) fn under_all_faults(seeds: u64, scenario: impl AsyncFn(World)) -> Report {
    let report = on_every_dialect(Simulation::new(), seeds, scenario);
    report.assert_every_fault_struck();
    report
}

/// Runs the seeds on 3.8 and 3.9, whose report this gives, and an eighth as many on each of 3.5
/// and Keeper.
#[track_caller]
pub(crate) fn on_every_dialect(
    simulation: Simulation,
    seeds: u64,
    scenario: impl AsyncFn(World),
) -> Report {
    let report = simulation.clone().seeds(main_seeds(seeds)).run(&scenario);
    for version in OTHER_DIALECTS {
        println!("on {version:?}:");
        simulation.clone().version(version).seeds(seeds.div_ceil(8)).run(&scenario);
    }
    report
}

/// Like [`under_all_faults`], for a recipe that is built on the cache. The other dialects lack
/// recursive watches, so there the scenario must end at `Unimplemented`, and not get stuck.
#[track_caller]
pub(crate) fn cached_under_all_faults(seeds: u64, scenario: impl AsyncFn(World)) -> Report {
    let report = Simulation::new().seeds(main_seeds(seeds)).run(&scenario);
    report.assert_every_fault_struck();
    for version in OTHER_DIALECTS {
        let trace = Simulation::new().version(version).only(&[]).trace(0, &scenario);
        let failure = trace.rsplit_once("\nfailed: ").map_or("", |(_, why)| why);
        assert!(failure.contains("Unimplemented"), "{trace}");
    }
    report
}

/// `RECIPE_SEEDS` makes a long run of the scenarios with random faults on 3.8 and 3.9, whereas
/// `ZK_SIM_SEEDS` applies to every simulation.
fn main_seeds(default: u64) -> u64 {
    env::var("RECIPE_SEEDS")
        .map_or(default, |count| count.parse().expect("RECIPE_SEEDS is a count"))
}

/// A process with a client that renews its session.
pub(crate) async fn actor(world: &World, name: &str) -> (Process, Client) {
    let process = world.process(name);
    let client = process.connect(world.config().renew_session(true)).await.unwrap();
    (process, client)
}

/// What a task has seen, for the scenario to check.
#[derive(Default)]
pub(crate) struct Notes<T>(Arc<Mutex<T>>);

impl<T> Notes<T> {
    pub(crate) fn get(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Starts the work again whenever the simulator drops it.
pub(crate) async fn insist<F: Future>(world: &World, mut work: impl FnMut() -> F) -> F::Output {
    loop {
        match world.cancellable(work()).await {
            Some(output) => return output,
            None => world.mark("cancelled"),
        }
    }
}

/// A pause that is never tiny, so that a seed stays short.
pub(crate) async fn rest(world: &World) {
    world.sleep(world.session_timeout() / 8).await;
    world.idle().await;
}

/// Passes over the only failures that a fault may cause.
pub(crate) fn despite_faults<T>(outcome: Result<T>) -> Option<T> {
    match outcome {
        Err(error) if error.client_kind() == Some(ErrorKind::OutcomeUnknown) => None,
        outcome => unless_expired(outcome),
    }
}

/// Repeats an operation that a long outage has ended, or that the simulator has dropped.
pub(crate) async fn outlast_faults<T, F>(world: &World, mut work: impl FnMut() -> F) -> T
where
    F: Future<Output = Result<T>>,
{
    loop {
        if let Some(output) = despite_faults(insist(world, &mut work).await) {
            return output;
        }
    }
}

/// Passes over the only failures that a fault may cause where lost replies are looked into: an
/// expiry, and a wait in vain for the session that replaces it.
pub(crate) fn unless_expired<T>(outcome: Result<T, impl Into<Error>>) -> Option<T> {
    match outcome.map_err(Into::into) {
        Err(error)
            if matches!(
                error.client_kind(),
                Some(ErrorKind::SessionExpired | ErrorKind::NotSent)
            ) =>
        {
            None
        }
        outcome => Some(outcome.unwrap()),
    }
}
