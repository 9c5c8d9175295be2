//! Both barriers under all faults.

use std::time::Duration;

use futures_lite::StreamExt;
use zk_client::Client;
use zk_recipes::{Barrier, DoubleBarrier, Result};
use zk_sim::{
    model::{Change, ServerState},
    simulation::{Simulation, World},
};

use super::{WORKERS, run_workers};
use crate::stage::{actor, despite_faults, rest, under_all_faults};

const BARRIER: &str = "/barriers/a";

#[test]
fn a_barrier_is_passed_only_once_it_has_been_down() {
    let report = under_all_faults(150, async |world| {
        run_workers(&world, |world, client, index| async move {
            let barrier = Barrier::new(&client, BARRIER);
            while !world.is_healed() {
                if index == 0 {
                    world.cancellable(raise_and_lift(&world, &barrier)).await;
                } else if world.cancellable(pass(&world, &barrier)).await.is_none() {
                    world.mark("cancelled");
                }
                rest(&world).await;
            }
            if index == 0 {
                world.settle().await;
                barrier.lift().await.unwrap();
            }
        })
        .await;
    });
    report.assert_reached(&["cancelled", "held back", "lifted"]);
}

async fn raise_and_lift(world: &World, barrier: &Barrier) {
    let is_up = || world.model(|model| model.tree().get(BARRIER).is_some());
    if despite_faults(barrier.raise().await).is_some() {
        assert!(is_up());
    }
    rest(world).await;
    if despite_faults(barrier.lift().await).is_some() {
        assert!(!is_up());
        world.mark("lifted");
    }
}

async fn pass(world: &World, barrier: &Barrier) {
    let start = world.model(|model| model.last_zxid());
    barrier.wait().await.unwrap();
    let counts = population(world, start, |path| path == BARRIER);
    assert!(counts.contains(&0), "it has been up all along");
    if counts[0] == 1 {
        world.mark("held back");
    }
}

#[test]
fn a_double_barrier_is_entered_by_all_and_left_by_all() {
    let report = under_all_faults(150, async |world| {
        run_workers(&world, |world, client, _| async move {
            let slot = world.session_timeout() / 2;
            while !world.is_healed() {
                let round = world.elapsed().div_duration_f64(slot) as u32 + 1;
                world.sleep(slot * round - world.elapsed()).await;
                let path = format!("/rounds/{round}");
                match world.cancellable(take_part(&world, &client, &path, slot)).await {
                    None => world.mark("cancelled"),
                    Some(outcome) => match despite_faults(outcome) {
                        Some(true) => world.mark("completed"),
                        Some(false) => world.mark("timed out"),
                        None => world.mark("expired"),
                    },
                }
            }
            world.settle().await;
            assert!(take_part(&world, &client, "/rounds/last", Duration::MAX).await.unwrap());
        })
        .await;
        // Keeper has no containers, so there each round's empty directory stays.
        let depth = if world.version() == zk_sim::Version::Keeper { 2 } else { 1 };
        let is_left = |path: &str| path.matches('/').count() > depth;
        world
            .eventually("no round is left", |it| !it.tree().descendants("/rounds").any(is_left))
            .await;
    });
    report.assert_reached(&["cancelled", "completed", "timed out"]);
}

#[test]
fn a_member_that_tries_again_never_passes_a_double_barrier_alone() {
    under_all_faults(300, async |world| {
        let (process, client) = actor(&world, "alone").await;
        let within = world.clone();
        let trying = process.spawn(async move {
            while !within.is_healed() {
                let barrier = DoubleBarrier::new(&client, "/round", 2);
                let entered = barrier.enter_within(within.session_timeout() / 4);
                let entered = within.cancellable(entered).await.and_then(despite_faults);
                assert!(entered.flatten().is_none());
                within.sleep(Duration::from_millis(1)).await;
            }
            within.assert_released(&client).await;
        });
        world.faulty_phase().await;
        trying.await;
    });
}

#[test]
fn a_member_that_moves_to_a_lagging_server_still_waits_for_the_others_to_leave() {
    Simulation::new().seeds(30).only(&[]).run(async |world| {
        let timeout = world.session_timeout();
        let (process, first) = actor(&world, "first").await;
        let barrier = DoubleBarrier::new(&first, "/round", 2);
        let entering = process.spawn(async move { barrier.enter().await.unwrap() });
        world.sleep(timeout / 20).await;

        let home = world.model(|model| model.owner_of(first.session_id().unwrap().0)).unwrap();
        world.model(|model| {
            let others = (0..model.servers()).filter(|&server| server != home);
            others.for_each(|server| model.set_lag(server, timeout / 8));
        });
        let (_, second) = actor(&world, "second").await;
        let _stays = DoubleBarrier::new(&second, "/round", 2).enter().await.unwrap();

        let entrant = entering.await;
        world.model(|model| model.set_state(home, ServerState::Down));
        first.watch_status().skip(1).next().await;
        assert!(!entrant.leave_within(timeout / 2).await.unwrap());
    });
}

async fn take_part(world: &World, client: &Client, path: &str, timeout: Duration) -> Result<bool> {
    let is_member = |child: &str| {
        child.rsplit_once('/').is_some_and(|(parent, name)| parent == path && name != "ready")
    };
    let barrier = DoubleBarrier::new(client, path, WORKERS);
    let Some(entrant) = barrier.enter_within(timeout).await? else { return Ok(false) };
    let counts = population(world, 0, is_member);
    let complete = counts.iter().position(|&count| count == WORKERS).expect("all had come");
    world.idle().await;
    let all_left = entrant.leave_within(timeout).await?;
    let fewest = population(world, complete as i64, is_member).into_iter().min();
    // The last one's own node may linger, if its session ended just then.
    assert!(!all_left || fewest <= Some(1), "{fewest:?} were still inside");
    Ok(all_left)
}

/// How many matching nodes there were at each zxid from `start` on.
fn population(world: &World, start: i64, matches: impl Fn(&str) -> bool) -> Vec<usize> {
    let mut counts = vec![0];
    world.model(|model| {
        for transaction in model.history() {
            let mut count = counts[counts.len() - 1];
            for change in &transaction.changes {
                match change {
                    Change::Created { path, .. } if matches(path) => count += 1,
                    Change::Deleted { path } if matches(path) => count -= 1,
                    _ => {}
                }
            }
            counts.push(count);
        }
    });
    counts.split_off(start as usize)
}

/// kazoo counts the flag among the children, so with it a slow member still finds enough of them.
#[test]
fn a_member_that_drops_out_leaves_a_timely_flag_for_kazoo() {
    Simulation::new().seeds(20).only(&[]).run(async |world| {
        let (_process, kazoo) = actor(&world, "kazoo").await;
        kazoo.create("/round", "").await.unwrap();
        let member = format!("/round/{}", "a".repeat(32));
        kazoo.create_with(&member, "", zk_client::CreateMode::Ephemeral).await.unwrap();
        let enter = async |name| {
            DoubleBarrier::new(&actor(&world, name).await.1, "/round", 3).enter().await.unwrap()
        };
        let (first, _second) = futures_lite::future::zip(enter("first"), enter("second")).await;
        drop(first);
        world.settle().await;
        let children = kazoo.get_children("/round").await.unwrap();
        assert!(children.len() == 3 && children.contains("ready"), "{children:?}");
    });
}
