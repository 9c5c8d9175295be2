//! Counters under all faults.

use std::{fmt::Debug, ops::Add};

use zk_client::{Client, ErrorKind};
use zk_recipes::{Counter, Result};
use zk_sim::simulation::World;

use super::run_workers;
use crate::stage::{Notes, actor, despite_faults, rest, under_all_faults};

const PATH: &str = "/counters/a";

#[test]
fn no_increment_is_lost_or_counted_twice() {
    let report = under_all_faults(150, async |world| match world.below(4) {
        0 => count(&world, |client| Counter::int32(client, PATH)).await,
        1 => count(&world, |client| Counter::int64(client, PATH)).await,
        2 => count(&world, |client| Counter::decimal(client, PATH)).await,
        _ => count(&world, |client| Counter::float(client, PATH)).await,
    });
    report.assert_reached(&["unknown", "mismatch"]);
}

trait Number:
    Copy + Debug + Default + PartialEq + From<u16> + Add<Output = Self> + Send + Sync + 'static
{
}

impl Number for i32 {}
impl Number for i64 {}
impl Number for f64 {}

async fn increment<T: Number>(world: &World, counter: &Counter<T>) -> Result<T> {
    while world.one_in(3) {
        let old = counter.get().await?;
        if counter.compare_and_set(old, old + 1.into()).await? {
            return Ok(old + 1.into());
        }
        world.mark("mismatch");
    }
    counter.add(1.into()).await
}

async fn count<T>(world: &World, counter: fn(&Client) -> Counter<T>)
where
    T: Number,
{
    // The value that each increment gave, or `None` where its outcome is unknown.
    let increments = Notes::<Vec<_>>::default();
    run_workers(world, |world, client, _| {
        let (counter, increments) = (counter(&client), increments.clone());
        async move {
            while !world.is_healed() {
                match world.cancellable(increment(&world, &counter)).await {
                    Some(Err(error)) if error.client_kind() == Some(ErrorKind::SessionExpired) => {}
                    outcome => increments.get().push(outcome.and_then(despite_faults)),
                }
                rest(&world).await;
            }
            world.settle().await;
            let value = counter.add(1.into()).await.unwrap();
            increments.get().push(Some(value));
        }
    })
    .await;

    let total = counter(&actor(world, "reader").await.1).get().await.unwrap();
    let increments = increments.get();
    let mut values = (1..=increments.len() as u16).map(T::from);
    let total = values.position(|value| value == total).expect("no more than were tried") + 1;
    let given = (1..=total as u16).filter(|&value| increments.contains(&Some(value.into())));
    assert_eq!(given.count(), increments.iter().flatten().count(), "{increments:?} of {total}");
    if increments.contains(&None) {
        world.mark("unknown");
    }
}
