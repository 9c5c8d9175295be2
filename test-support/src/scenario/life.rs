//! A process that starts clients, and ends them in every way, until one has worked after healing.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_lite::future::or;
use zk_client::{Cause, Credential, ErrorKind, SavedSession};
use zk_sim::simulation::{Fault, Process, Task};

use super::actor::{Actor, PATHS, SECRET, Target, assert_no_secret, credential};
use super::truth::Stage;
use super::{requests, statuses, watches};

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
type Heritage = Option<(SavedSession, i64)>;

pub(super) async fn live(stage: Arc<Stage>, process: Process) {
    use Ending::{BadCredential, Close, Detach, DropHandles, KillDriver};

    let world = &stage.world;
    let mut heritage = None;
    loop {
        let ending = (!world.is_healed() && world.one_in(3))
            .then(|| world.pick(&[Close, DropHandles, Detach, KillDriver, BadCredential]));
        let host =
            if ending == Some(KillDriver) { world.process("driver") } else { process.clone() };
        let actor = Arc::new(Actor::start(&stage, &process, &host, heritage.take()));
        statuses::add_invariants(&actor);
        let events = actor.client.events();
        let last = process.spawn(statuses::follow(world.clone(), events, actor.settings.renews));

        let mut work = process.spawn(work(actor.clone()));
        if let Some(ending) = ending {
            for _ in 0..world.below(24) {
                world.idle().await;
            }
            actor.is_ending.store(true, Ordering::Relaxed);
            if ending == DropHandles {
                drop((work, actor));
                last.await;
                continue;
            }
            heritage = end(&actor, &host, ending).await;
        }
        (&mut work).await;
        if ending.is_none() && actor.client.connected().await.is_ok() {
            return finish(actor, last).await;
        }
        last.await;
    }
}

async fn work(actor: Arc<Actor>) {
    let (world, process) = (actor.world(), &actor.process);
    if actor.settings.logs_in_late && !log_in(&actor).await {
        return;
    }
    let favourite = world.pick(&PATHS);
    let mut tasks = Vec::new();
    for _ in 0..1 + world.below(2) {
        tasks.push(process.spawn(requests::work(actor.clone())));
    }
    for _ in 0..1 + world.below(2) {
        tasks.push(process.spawn(watches::work(actor.clone(), favourite)));
    }
    if world.one_in(4) {
        tasks.push(process.spawn(move_about(actor.clone())));
    }
    for task in tasks {
        task.await;
    }
}

/// Tells whether it succeeded before the session ended.
async fn log_in(actor: &Actor) -> bool {
    let target = actor.target(PATHS[0]);
    if actor.stage.is_guarded {
        let refused = target.view.get_data(target.name()).await.unwrap_err();
        if refused.kind() == ErrorKind::NoAuth {
            actor.world().mark("refused before logging in");
        }
    }
    loop {
        let before = actor.client.status();
        let Err(error) = actor.client.add_auth(credential()).await else { return true };
        actor.judge(&error, &before);
        if actor.client.status().is_final {
            return false;
        }
        actor.world().idle().await;
    }
}

/// Changes the list of servers now and then.
async fn move_about(actor: Arc<Actor>) {
    let (world, hosts) = (actor.world(), actor.world().hosts());
    let choices: Vec<_> = hosts.split(',').chain([&*hosts; 2]).collect();
    while actor.is_working() {
        actor.client.set_servers(world.pick(&choices)).unwrap();
        for _ in 0..4 {
            world.idle().await;
        }
    }
}

async fn end(actor: &Actor, host: &Process, ending: Ending) -> Heritage {
    let (world, client) = (actor.world(), &actor.client);
    let (before, deadline) = (client.status(), world.now() + world.session_timeout());
    let mut heritage = None;
    match ending {
        // A server may confirm by hanging up, so only a close after healing proves anything.
        Ending::Close => _ = client.close().await,
        Ending::Detach => {
            heritage = client.detach().await.ok().map(|s| (s, actor.floor(before.generation)));
            heritage.iter().for_each(|_| world.mark("a session was handed over"));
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
    let is_punctual = !world.has_struck(Fault::Pause) && !world.has_struck(Fault::SlowConsumer);
    let is_late = world.now() > deadline + statuses::SLACK;
    assert!(!(is_late && is_punctual), "cancellation: closing took longer than its limit");
    heritage
}

/// With every fault long past, each request succeeds and nothing is left over.
async fn finish(actor: Arc<Actor>, last: Task<zk_client::Status>) {
    let (world, client) = (actor.world().clone(), actor.client.clone());
    assert_no_secret(&client);
    client.ready().await;
    client.sync("/").await.expect(NO_PROGRESS);
    delete_ephemerals(&actor).await;
    world.assert_released(&client).await;

    actor.is_ending.store(true, Ordering::Relaxed);
    let session = client.session_id().unwrap().0;
    if world.one_in(2) {
        client.close().await.unwrap();
    }
    drop((actor, client));
    let too_long = async {
        world.sleep(world.session_timeout() / 4).await;
        panic!("cancellation: the session outlives its last handle")
    };
    assert_eq!(or(last, too_long).await.cause, Cause::Closed);
    assert!(world.model(|model| model.owner_of(session).is_none()));
}

async fn delete_ephemerals(actor: &Actor) {
    let whole = Target { view: actor.client.clone(), path: PATHS[0] };
    let session = actor.client.session_id().unwrap().0;
    let owned: Vec<_> =
        actor.world().model(|model| model.tree().ephemerals(session).map(String::from).collect());
    for path in owned {
        requests::found(actor.client.delete(whole.relative(&path)).await).expect(NO_PROGRESS);
    }
}
