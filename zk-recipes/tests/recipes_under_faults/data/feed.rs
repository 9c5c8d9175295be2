//! The feed under all faults.

use std::collections::BTreeSet;

use zk_client::{Client, ErrorKind};
use zk_recipes::{Feed, FeedItem};
use zk_sim::model::{Change, Ensemble};
use zk_sim::simulation::World;

use crate::stage::{Notes, actor, outlast_faults, under_all_faults};

const PATH: &str = "/app/feed";

#[test]
fn a_feed_has_no_hole_and_no_repeat() {
    let report = under_all_faults(200, async |world| {
        let retain = world.pick(&[1, 3, 8, 1000]);
        world.invariant(move |model| {
            // Beside the values there are `meta` and the log.
            assert!(model.tree().descendants(PATH).count() as u64 <= retain + 2);
        });
        let mut publishers = Vec::new();
        for name in ["a", "b"] {
            let (process, client) = actor(&world, name).await;
            publishers.push(process.spawn(publish(world.clone(), client, retain, name)));
        }
        let (process, client) = actor(&world, "subscriber").await;
        let seen = Notes::default();
        let reading = process.spawn(subscribe(world.clone(), client.clone(), retain, seen.clone()));

        world.faulty_phase().await;
        let mut acknowledged = Vec::new();
        for publisher in publishers {
            acknowledged.extend(publisher.await);
        }
        let log = world.model(|model| published(model));
        assert_eq!(log.iter().collect::<BTreeSet<_>>().len(), log.len(), "a duplicate in {log:?}");
        for (end, values) in acknowledged {
            assert_eq!(log[end - values.len()..end], values);
        }
        let end = || seen.get().last().map(|item| item.position().index());
        world.eventually("all is delivered", |_| end() == Some(log.len() as u64)).await;
        for item in seen.get().iter() {
            match item {
                FeedItem::Value { data, position } => {
                    assert_eq!(*data, &log[position.index() as usize - 1]);
                }
                FeedItem::Missed { .. } => world.mark("missed"),
            }
        }
        drop(reading);
        world.assert_released(&client).await;
    });
    report.assert_reached(&["cancelled", "missed", "resumed", "unknown", "survived a reconnect"]);
}

/// Gives the values that were acknowledged, each batch with the index after it.
async fn publish(
    world: World,
    client: Client,
    retain: u64,
    name: &'static str,
) -> Vec<(usize, Vec<String>)> {
    let feed = outlast_faults(&world, || Feed::open_or_create(&client, PATH, retain)).await;
    let mut fresh = (0..).map(|number| format!("{name}\n{number}"));
    let mut acknowledged = Vec::new();
    while !world.is_healed() {
        let values: Vec<_> = fresh.by_ref().take(world.pick(&[1, 1, 3])).collect();
        let (connections, before) = (client.status().connections, newest_index(&world));
        match world.cancellable(feed.publish_all(values.clone())).await {
            None => world.mark("cancelled"),
            Some(Ok(position)) => {
                acknowledged.push((position.index() as usize, values));
                if client.status().connections > connections {
                    world.mark("survived a reconnect");
                }
            }
            Some(Err(error)) => {
                assert_eq!(error.client_kind(), Some(ErrorKind::OutcomeUnknown), "{error}");
                assert!(
                    newest_index(&world) > before + retain,
                    "its place is still there: {error}"
                );
                world.mark("unknown");
            }
        }
        world.idle().await;
    }
    world.settle().await;
    let last = fresh.next().unwrap();
    acknowledged.push((feed.publish(&last).await.unwrap().index() as usize, vec![last]));
    world.assert_released(&client).await;
    acknowledged
}

async fn subscribe(world: World, client: Client, retain: u64, seen: Notes<Vec<FeedItem>>) {
    let feed = outlast_faults(&world, || Feed::open_or_create(&client, PATH, retain)).await;
    let mut position = outlast_faults(&world, || feed.start()).await;
    let mut items = feed.subscribe(position);
    loop {
        if let Some(item) = world.cancellable(items.recv()).await {
            let item = item.unwrap();
            let step = match item {
                FeedItem::Value { .. } => 1,
                FeedItem::Missed { count, position } => {
                    assert!(position.index() + retain <= newest_index(&world), "skipped too far");
                    count
                }
            };
            assert_eq!(item.position().index(), position.index() + step);
            position = item.position();
            seen.get().push(item);
        }
        if world.one_in(8) {
            world.mark("resumed");
            world.idle().await;
            items = feed.subscribe(position.to_string().parse().unwrap());
        }
    }
}

/// The index after the newest value.
fn newest_index(world: &World) -> u64 {
    world.model(|model| {
        let indexes = model.tree().descendants(PATH).filter_map(index_of);
        indexes.last().map_or(0, |index| index + 1)
    })
}

/// Every value that ever was in the feed.
fn published(model: &Ensemble) -> Vec<String> {
    let mut log = Vec::new();
    for change in model.history().iter().flat_map(|transaction| &transaction.changes) {
        if let Change::Created { path, data: Some(data), .. } = change
            && let Some(index) = index_of(path)
        {
            assert_eq!(index, log.len() as u64);
            log.push(str::from_utf8(data).unwrap().split_once('\n').unwrap().1.to_owned());
        }
    }
    log
}

fn index_of(path: &str) -> Option<u64> {
    path.rsplit('/').next().filter(|name| name.len() == 20)?.parse().ok()
}
