//! A balancer's endpoints under all faults.

use std::collections::BTreeMap;

use tower::discover::Change;
use zk_client::Client;
use zk_recipes::{Endpoints, Group};
use zk_sim::model::Ensemble;
use zk_sim::simulation::World;

use crate::stage::{Notes, actor, cached_under_all_faults};

const PATHS: [&str; 3] = ["/group/a", "/group/b", "/group/c"];

/// Stands in for a service: the `czxid` and the data of the member that it was made for.
type Made = (i64, Vec<u8>);

#[test]
fn the_changes_add_up_to_one_service_for_each_present_member() {
    let report = cached_under_all_faults(60, async |world| {
        let (process, writer) = actor(&world, "writer").await;
        let writing = process.spawn(write(world.clone(), writer));
        let (process, client) = actor(&world, "balancer").await;
        let endpoints = Group::new(&client, "/group").discover(|member| {
            (!member.value.is_empty()).then(|| (member.stat.czxid, member.value.to_vec()))
        });
        let services = Notes::default();
        let balancing = process.spawn(apply(world.clone(), endpoints, services.clone()));

        world.faulty_phase().await;
        writing.await;
        world.settle().await;
        let is_right = |model: &Ensemble| {
            PATHS.iter().all(|path| {
                let member = model.tree().get(path).and_then(|node| {
                    let data = node.data().filter(|data| !data.is_empty())?;
                    Some((node.stat().czxid, data.to_vec()))
                });
                services.get().get(zk_recipes::path::name(path)) == member.as_ref()
            })
        };
        world.eventually("the services are the members'", is_right).await;
        drop(balancing);
        world.assert_released(&client).await;
    });
    report.assert_reached(&["cancelled", "removed"]);
}

async fn write(world: World, client: Client) {
    while !world.is_healed() {
        drop(client.create("/group", ""));
        for path in PATHS {
            match world.below(6) {
                0 => drop(client.delete(path)),
                1 | 2 => drop(client.create(path, "x")),
                length => drop(client.set_data(path, "x".repeat(length - 3))),
            }
        }
        world.idle().await;
    }
}

async fn apply(
    world: World,
    mut endpoints: Endpoints<Made>,
    services: Notes<BTreeMap<String, Made>>,
) {
    loop {
        match world.cancellable(endpoints.recv()).await.map(Result::unwrap) {
            Some(Change::Insert(name, made)) => assert_eq!(services.get().insert(name, made), None),
            Some(Change::Remove(name)) => {
                assert!(services.get().remove(&name).is_some(), "{name} had no service");
                world.mark("removed");
            }
            None => world.mark("cancelled"),
        }
    }
}
