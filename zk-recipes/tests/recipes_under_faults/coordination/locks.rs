//! The mutex, the read-write lock and the semaphore under all faults.

use std::time::Duration;

use zk_client::{Client, ErrorKind};
use zk_recipes::{Counter, Error, Guard, Mutex, RwLock, Semaphore};
use zk_sim::model::{Ensemble, Lifetime};
use zk_sim::simulation::{Task, World};

use super::{
    WORKERS,
    holders::{Holders, assert_fenced_writes_are_in_order, hold_on, write_fenced},
    run_so_many,
};
use crate::stage::{actor, despite_faults, rest, under_all_faults};

const LIMIT: &str = "/limit";
const MARKS: [&str; 4] = ["cancelled", "refused", "held again", "lost"];

#[test]
fn a_mutex_never_has_two_holders() {
    let report = under_all_faults(150, async |world| {
        let holders = Holders::check(&world, 1).await;
        contend(&world, &holders, |world, client, holders, timeout| async move {
            let mutex = Mutex::new(&client, "/locks/a");
            let mutex = if world.one_in(3) { mutex.visible_to_kazoo() } else { mutex };
            let guard = mutex.lock_within(timeout).await.unwrap()?;
            holders.add_exclusive(&guard);
            hold_on(&world, &guard).await;
            write_fenced(&world, &guard).await;
            Some(guard)
        })
        .await;
        world.model(|model| assert_fenced_writes_are_in_order(model));
    });
    report.assert_reached(&MARKS);
    report.assert_reached(&["fenced off"]);
}

#[test]
fn a_writer_never_holds_beside_anyone() {
    let report = under_all_faults(150, async |world| {
        let holders = Holders::check(&world, 10).await;
        contend(&world, &holders, |world, client, holders, timeout| async move {
            let lock = RwLock::new(&client, "/locks/a");
            let lock = if world.one_in(3) { lock.visible_to_kazoo() } else { lock };
            let reader = if world.one_in(3) && !world.is_healed() {
                lock.read_within(timeout).await.unwrap()?
            } else {
                let writer = lock.write_within(timeout).await.unwrap()?;
                holders.add_exclusive(&writer);
                write_fenced(&world, &writer).await;
                if world.one_in(2) {
                    hold_on(&world, &writer).await;
                    return Some(writer.into());
                }
                let token = writer.token();
                let reader = match writer.downgrade().await {
                    Err(Error::Lost { .. }) => return None,
                    Err(error) if error.client_kind() == Some(ErrorKind::SessionExpired) => {
                        return None;
                    }
                    reader => reader.unwrap(),
                };
                world.mark("downgraded");
                assert_eq!(reader.token(), token);
                // Still in order only if no writer has come in between.
                write_fenced(&world, &reader).await;
                reader
            };
            holders.add_shared(&reader);
            hold_on(&world, &reader).await;
            Some(reader)
        })
        .await;
        world.model(|model| assert_fenced_writes_are_in_order(model));
    });
    report.assert_reached(&MARKS);
    report.assert_reached(&["downgraded"]);
}

#[test]
fn a_semaphore_never_exceeds_its_limit() {
    let report = under_all_faults(150, async |world| {
        let limit = 1 + world.below(3);
        let holders = Holders::check(&world, limit).await;
        let is_shared = world.one_in(3);
        let _raising = if is_shared { Some(raise_from_zero(&world, limit).await) } else { None };
        contend(&world, &holders, move |world, client, holders, timeout| async move {
            let semaphore = match is_shared {
                true => Semaphore::with_shared_limit(&client, "/permits", LIMIT),
                false => Semaphore::new(&client, "/permits", limit),
            };
            let count = 1 + world.below(limit.min(2));
            let permit = semaphore.many(count).acquire_within(timeout).await.unwrap()?;
            holders.add_permits(&permit, count);
            hold_on(&world, &permit).await;
            Some(permit)
        })
        .await;
    });
    report.assert_reached(&MARKS);
}

async fn raise_from_zero(world: &World, limit: usize) -> Task<()> {
    let (process, client) = actor(world, "operator").await;
    let (world, counter) = (world.clone(), Counter::int32(&client, LIMIT));
    counter.set(0).await.unwrap();
    process.spawn(async move {
        rest(&world).await;
        while despite_faults(counter.set(limit as i32).await).is_none() {}
    })
}

/// Has each worker take turns with every kind of patience, and let go in every way. After healing,
/// each must get one more turn.
async fn contend<F>(
    world: &World,
    holders: &Holders,
    take_turn: impl Fn(World, Client, Holders, Duration) -> F + Copy + Send + 'static,
) where
    F: Future<Output = Option<Guard>> + Send + 'static,
{
    // With five, some have more ahead of them than they watch.
    run_so_many(world.pick(&[WORKERS, WORKERS, 5]), world, |world, client, _| {
        let holders = holders.clone();
        let turn = move |world: &World, timeout| {
            take_turn(world.clone(), client.clone(), holders.clone(), timeout)
        };
        async move {
            while !world.is_healed() {
                let timeout = world.pick(&[
                    Duration::ZERO,
                    world.session_timeout() / 20,
                    Duration::MAX,
                    Duration::MAX,
                ]);
                match world.cancellable(turn(&world, timeout)).await {
                    None => world.mark("cancelled"),
                    Some(None) => world.mark("refused"),
                    Some(Some(guard)) if world.one_in(2) => drop(guard),
                    Some(Some(guard)) => {
                        let path = guard.path().to_owned();
                        match world.cancellable(guard.release()).await.map(despite_faults) {
                            Some(Some(())) => {
                                assert!(world.model(|model| model.tree().get(&path).is_none()));
                            }
                            Some(None) => world.mark("release unconfirmed"),
                            None => {}
                        }
                    }
                }
                rest(&world).await;
            }
            world.settle().await;
            turn(&world, Duration::MAX).await.unwrap().release().await.unwrap();
        }
    })
    .await;
    let is_gone =
        |model: &Ensemble| ["/locks/a", "/permits"].iter().all(|it| model.tree().get(it).is_none());
    let has_containers = world.version() != zk_sim::Version::Keeper;
    if has_containers && !world.model(|model| was_made_for_kazoo(model)) {
        world.eventually("the directory is swept", is_gone).await;
    }
}

fn was_made_for_kazoo(model: &Ensemble) -> bool {
    model.tree().get("/locks/a").is_some_and(|node| node.lifetime() == Lifetime::Persistent)
}
