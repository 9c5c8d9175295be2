//! One process starts clients in turn and ends each in a random way, until a client has finished
//! its work after healing.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_lite::future::or;
use zk_client::{Cause, Credential, ErrorKind, SavedSession};
use zk_sim::simulation::{Fault, Process, Task};

use super::history::SharedState;
use super::worker::{PATHS, SECRET, Target, Worker, assert_no_secret, credential};
use super::{lease, requests, statuses, watches};

const NO_PROGRESS: &str = "progress: a request failed after healing";

/// How a client is ended in the middle of its work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Close,
    DropHandles,
    Detach,
    KillDriver,
    BadCredential,
}

/// A session to take over, and the newest zxid that it has seen.
type Handover = Option<(SavedSession, i64)>;

pub(super) async fn run_clients(shared: Arc<SharedState>, process: Process) {
    use Ending::{BadCredential, Close, Detach, DropHandles, KillDriver};

    let world = &shared.world;
    let mut handover = None;
    loop {
        let ending = (!world.is_healed() && world.one_in(3))
            .then(|| world.pick(&[Close, DropHandles, Detach, KillDriver, BadCredential]));
        let host =
            if ending == Some(KillDriver) { world.process("driver") } else { process.clone() };
        let worker = Arc::new(Worker::start(&shared, &process, &host, handover.take()));
        statuses::add_invariants(&worker);
        // Asking for the lease makes a client send more, so some clients are never asked.
        if !world.one_in(3) {
            lease::add_invariant(&worker);
        }
        let events = worker.client.events();
        let last = process.spawn(statuses::follow(world.clone(), events, worker.settings.renews));

        let mut work = process.spawn(work(worker.clone()));
        if let Some(ending) = ending {
            for _ in 0..world.below(24) {
                world.idle().await;
            }
            worker.is_ending.store(true, Ordering::Relaxed);
            if ending == DropHandles {
                drop((work, worker));
                last.await;
                continue;
            }
            handover = end(&worker, &host, ending).await;
        }
        (&mut work).await;
        if ending.is_none() && worker.client.connected().await.is_ok() {
            return finish(worker, last).await;
        }
        last.await;
    }
}

async fn work(worker: Arc<Worker>) {
    let (world, process) = (worker.world(), &worker.process);
    if worker.settings.logs_in_late && !log_in(&worker).await {
        return;
    }
    let preferred_path = world.pick(&PATHS);
    let mut tasks = Vec::new();
    for _ in 0..1 + world.below(2) {
        tasks.push(process.spawn(requests::work(worker.clone())));
    }
    for _ in 0..1 + world.below(2) {
        tasks.push(process.spawn(watches::work(worker.clone(), preferred_path)));
    }
    if world.one_in(4) {
        tasks.push(process.spawn(change_servers(worker.clone())));
    }
    for task in tasks {
        task.await;
    }
}

/// Adds the credential, retrying on errors. Returns false if the session ended first.
async fn log_in(worker: &Worker) -> bool {
    let target = worker.target(PATHS[0]);
    if worker.shared.needs_credential {
        let refused = target.view.get_data(target.name()).await.unwrap_err();
        if refused.kind() == ErrorKind::NoAuth {
            worker.world().mark("refused before logging in");
        }
    }
    loop {
        let before = worker.client.status();
        let Err(error) = worker.client.add_auth(credential()).await else { return true };
        worker.check_error(&error, &before);
        if worker.client.status().is_final {
            return false;
        }
        worker.world().idle().await;
    }
}

/// Changes the list of servers now and then.
async fn change_servers(worker: Arc<Worker>) {
    let (world, hosts) = (worker.world(), worker.world().hosts());
    let choices: Vec<_> = hosts.split(',').chain([&*hosts; 2]).collect();
    while worker.is_working() {
        worker.client.set_servers(world.pick(&choices)).unwrap();
        for _ in 0..4 {
            world.idle().await;
        }
    }
}

async fn end(worker: &Worker, host: &Process, ending: Ending) -> Handover {
    let (world, client) = (worker.world(), &worker.client);
    let (before, deadline) = (client.status(), world.now() + world.session_timeout());
    let mut handover = None;
    match ending {
        // The result is not checked here: a server may confirm a close by hanging up, and under
        // faults a broken link looks the same. `finish` checks a close after healing.
        Ending::Close => _ = client.close().await,
        Ending::Detach => {
            handover = client.detach().await.ok().map(|s| (s, worker.min_zxid(before.generation)));
            handover.iter().for_each(|_| world.mark("a session was handed over"));
        }
        Ending::KillDriver => host.kill(),
        Ending::BadCredential => {
            while !client.status().is_final {
                let rejection = client.add_auth(Credential::new("unknown", SECRET)).await;
                assert_no_secret(&rejection.unwrap_err());
                world.idle().await;
            }
            return None;
        }
        Ending::DropHandles => unreachable!("the caller owns the handles"),
    }
    let stops = [Fault::Pause, Fault::Suspend, Fault::SlowConsumer];
    let stood_still = stops.into_iter().any(|fault| world.has_struck(fault));
    let is_late = world.now() > deadline + statuses::SLACK;
    assert!(!is_late || stood_still, "cancellation: closing took longer than its limit");
    handover
}

/// Checks that, once the faults are over, requests succeed and the client leaks nothing.
async fn finish(worker: Arc<Worker>, last: Task<zk_client::Status>) {
    let (world, client) = (worker.world().clone(), worker.client.clone());
    assert_no_secret(&client);
    client.ready().await;
    client.sync("/").await.expect(NO_PROGRESS);
    delete_ephemerals(&worker).await;
    world.assert_released(&client).await;

    worker.is_ending.store(true, Ordering::Relaxed);
    let session = client.session_id().unwrap().0;
    if world.one_in(2) {
        client.close().await.unwrap();
    }
    drop((worker, client));
    let too_long = async {
        world.sleep(world.session_timeout() / 4).await;
        panic!("cancellation: the session outlives its last handle")
    };
    assert_eq!(or(last, too_long).await.cause, Cause::Closed);
    assert!(world.model(|model| model.owner_of(session).is_none()));
}

async fn delete_ephemerals(worker: &Worker) {
    let whole = Target { view: worker.client.clone(), path: PATHS[0] };
    let session = worker.client.session_id().unwrap().0;
    let owned: Vec<_> =
        worker.world().model(|model| model.tree().ephemerals(session).map(String::from).collect());
    for path in owned {
        requests::missing_as_none(worker.client.delete(whole.relative(&path)).await)
            .expect(NO_PROGRESS);
    }
}
