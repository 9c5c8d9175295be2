//! Holders that never let go by themselves, while the links between servers fail. The scenarios
//! under all faults seldom keep a lock for long enough to meet such a failure.

use futures_lite::future::or;
use zk_client::Client;
use zk_recipes::{Election, Mutex, Tenure};
use zk_sim::simulation::{Fault, Simulation, World};

use super::{holders::Holders, run_workers};
use crate::stage::on_every_dialect;

#[test]
fn a_mutex_has_one_holder_while_the_links_between_servers_fail() {
    contend(|world, client, holders| async move {
        let guard = Mutex::new(&client, "/lock").lock().await.unwrap();
        hold_until_lost(&world, &holders, &guard).await;
    });
}

#[test]
fn an_election_has_one_leader_while_the_links_between_servers_fail() {
    contend(|world, client, holders| async move {
        let candidate = Election::latch(&client, "/election").join();
        hold_until_lost(&world, &holders, &candidate.elected().await.unwrap()).await;
    });
}

fn contend<F>(take_turn: impl Fn(World, Client, Holders) -> F + Copy + Send + 'static)
where
    F: Future<Output = ()> + Send + 'static,
{
    let simulation = Simulation::new().only(&[Fault::Partition, Fault::PeerStall, Fault::Mute]);
    let report = on_every_dialect(simulation, 200, async |world| {
        let holders = Holders::check(&world, 1).await;
        run_workers(&world, |world, client, _| {
            let holders = holders.clone();
            async move {
                while !world.is_healed() {
                    take_turn(world.clone(), client.clone(), holders.clone()).await;
                }
            }
        })
        .await;
    });
    report.assert_every_fault_struck();
    report.assert_reached(&["lost"]);
}

async fn hold_until_lost(world: &World, holders: &Holders, tenure: &Tenure) {
    holders.add_exclusive(tenure);
    let lost = async {
        tenure.lost().await;
        world.mark("lost");
    };
    or(lost, world.eventually("the faults end", |_| world.is_healed())).await;
}
