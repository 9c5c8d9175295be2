//! The election under all faults.

use futures_lite::future::or;
use zk_client::{Client, CreateMode, Op};
use zk_recipes::{Candidate, Election, Participant, Role};
use zk_sim::simulation::{Simulation, World};

use super::{
    holders::{Holders, assert_fenced_writes_are_in_order, hold_on, write_fenced},
    run_workers,
};
use crate::stage::{Notes, actor, despite_faults, rest, under_all_faults};

const PATH: &str = "/elections/a";

type Seen = Notes<Option<Participant>>;

#[test]
fn an_election_never_has_two_leaders_and_its_observer_catches_up() {
    let report = under_all_faults(150, async |world| {
        let (holders, seen) = (Holders::check(&world, 1).await, Seen::default());
        let (onlooker, client) = actor(&world, "observer").await;
        let observer = onlooker.spawn(observe(world.clone(), client.clone(), seen.clone()));
        run_workers(&world, |world, client, index| {
            stand(world, client, format!("w{index}"), holders.clone(), seen.clone())
        })
        .await;
        world.eventually("no leader is seen", |_| seen.get().is_none()).await;
        drop(observer);
        world.assert_released(&client).await;
        world.model(|model| assert_fenced_writes_are_in_order(model));
    });
    report.assert_reached(&["resigned", "left", "held again", "lost", "fenced off"]);
}

#[test]
fn a_leader_whose_two_nodes_go_one_by_one_is_reported_once() {
    Simulation::new().seeds(1).only(&[]).run(async |world| {
        let (_, client) = actor(&world, "observer").await;
        let node = |stem| Op::create_with(stem, "w", CreateMode::EphemeralSequential);
        let pair = [Op::create("/e", ""), node("/e/_c_1-latch-"), node("/e/_c_1-__lock__")];
        let made = client.multi(&pair).await.unwrap();
        let mut leaders = Election::latch(&client, "/e").watch();
        assert!(leaders.recv().await.unwrap().is_some());

        client.delete(made[1].created_path().unwrap()).await.unwrap();
        let silence = async {
            world.sleep(world.session_timeout()).await;
            None
        };
        assert_eq!(or(async { Some(leaders.recv().await) }, silence).await, None);
        client.delete(made[2].created_path().unwrap()).await.unwrap();
        assert_eq!(leaders.recv().await, Ok(None));
    });
}

async fn observe(world: World, client: Client, seen: Seen) {
    let (mut leaders, mut highest) = (Election::latch(&client, PATH).watch(), 0);
    loop {
        let Some(leader) = world.cancellable(leaders.recv()).await else { continue };
        let leader = leader.unwrap();
        if let Some(leader) = &leader {
            assert!(leader.token > highest, "{leader:?} was seen after {highest}");
            highest = leader.token;
        }
        *seen.get() = leader;
    }
}

async fn stand(world: World, client: Client, id: String, holders: Holders, seen: Seen) {
    let election = match world.below(3) {
        0 => Election::latch(&client, PATH),
        1 => Election::selector(&client, PATH),
        _ => Election::latch(&client, PATH).visible_to_kazoo(),
    };
    let election = election.with_id(&id);
    let mut candidate = election.join();
    while !world.is_healed() {
        world
            .cancellable(or(
                lead(&world, &mut candidate, &holders),
                world.sleep(3 * world.session_timeout()),
            ))
            .await;
        match world.below(6) {
            0 => candidate = election.join(),
            1 => {
                if world.cancellable(candidate.leave()).await.and_then(despite_faults).is_some() {
                    world.mark("left");
                }
                candidate = election.join();
            }
            _ => {}
        }
        rest(&world).await;
    }

    world.settle().await;
    let term = candidate.elected().await.unwrap();
    holders.add_exclusive(&term);
    write_fenced(&world, &term).await;
    let is_us = |leader: &Participant| (&leader.id, leader.token) == (&id, term.token());
    world.eventually("the leader is seen", |_| seen.get().as_ref().is_some_and(is_us)).await;
    candidate.leave().await.unwrap();
}

async fn lead(world: &World, candidate: &mut Candidate, holders: &Holders) {
    while !matches!(candidate.role(), Role::Leader { .. }) {
        candidate.changed().await.unwrap();
    }
    let term = candidate.tenure().unwrap();
    holders.add_exclusive(&term);
    hold_on(world, &term).await;
    write_fenced(world, &term).await;
    if world.one_in(2) {
        candidate.resign();
        assert_eq!(candidate.role(), Role::Follower);
        world.mark("resigned");
    }
}
