//! Counters under all faults.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
};

use zk_client::{Client, ErrorKind};
use zk_recipes::Counter;
use zk_sim::simulation::{Simulation, World};

use super::{connect, despite_faults, rest, run_workers};

const PATH: &str = "/counters/a";

#[test]
fn no_increment_is_lost_or_counted_twice() {
    let report = Simulation::new().seeds(150).run(async |world| match world.below(4) {
        0 => count(&world, |client| Counter::int32(client, PATH)).await,
        1 => count(&world, |client| Counter::int64(client, PATH)).await,
        2 => count(&world, |client| Counter::decimal(client, PATH)).await,
        _ => count(&world, |client| Counter::float(client, PATH)).await,
    });
    report.assert_reached(&["unknown"]);
}

async fn count<T>(world: &World, counter: fn(&Client) -> Counter<T>)
where
    T: Copy + Debug + Default + PartialEq + From<u16> + Send + Sync + 'static,
{
    // The value that each increment gave, or `None` where its outcome is unknown.
    let increments = Arc::new(Mutex::new(Vec::new()));
    run_workers(world, |world, client, _| {
        let (counter, increments) = (counter(&client), increments.clone());
        async move {
            while !world.is_healed() {
                match world.cancellable(counter.add(1.into())).await {
                    Some(Err(error)) if error.client_kind() == Some(ErrorKind::SessionExpired) => {}
                    outcome => increments.lock().unwrap().push(outcome.and_then(despite_faults)),
                }
                rest(&world).await;
            }
            world.settle().await;
            let value = counter.add(1.into()).await.unwrap();
            increments.lock().unwrap().push(Some(value));
        }
    })
    .await;

    let total = counter(&connect(&world.process("reader")).await).get().await.unwrap();
    let increments = increments.lock().unwrap();
    let mut values = (1..=increments.len() as u16).map(T::from);
    let total = values.position(|value| value == total).expect("no more than were tried") + 1;
    let given = (1..=total as u16).filter(|&value| increments.contains(&Some(value.into())));
    assert_eq!(given.count(), increments.iter().flatten().count(), "{increments:?} of {total}");
    if increments.contains(&None) {
        world.mark("unknown");
    }
}
