//! Following a node under all faults.

use zk_client::Client;
use zk_recipes::{Latest, follow};
use zk_sim::model::{Change, Ensemble};
use zk_sim::simulation::World;

use crate::stage::{Notes, actor, under_all_faults};

const PATH: &str = "/value";

#[test]
fn follow_counts_what_it_skips_never_goes_back_and_converges() {
    let report = under_all_faults(300, async |world| {
        let (process, writer) = actor(&world, "writer").await;
        let writing = process.spawn(write(world.clone(), writer));
        let (process, client) = actor(&world, "follower").await;
        let items = Notes::default();
        let following = process.spawn(collect(world.clone(), client.clone(), items.clone()));

        world.faulty_phase().await;
        writing.await;
        world.settle().await;
        let is_latest = |model: &Ensemble| {
            let seen = items.get().last().map(|item| item.node.as_ref().map(|it| it.stat.mzxid));
            seen == Some(model.tree().get(PATH).map(|node| node.stat().mzxid))
        };
        world.eventually("the latest value arrives", is_latest).await;
        check(&world, &items.get());
        drop(following);
        world.assert_released(&client).await;
    });
    report.assert_reached(&["cancelled", "skipped", "recreated", "deleted"]);
}

async fn write(world: World, client: Client) {
    while !world.is_healed() {
        for _ in 0..world.below(4) {
            match world.below(6) {
                0 => drop(client.delete(PATH)),
                1 | 2 => drop(client.create(PATH, "")),
                _ => drop(client.set_data(PATH, "")),
            }
        }
        world.idle().await;
    }
}

async fn collect(world: World, client: Client, items: Notes<Vec<Latest>>) {
    let mut values = follow(&client, PATH);
    loop {
        match world.cancellable(values.recv()).await {
            Some(item) => items.get().push(item.unwrap()),
            None => world.mark("cancelled"),
        }
    }
}

fn check(world: &World, items: &[Latest]) {
    let writes: Vec<_> = world.model(|model| {
        let is_write = |it: &Change| matches!(it, Change::Created { .. } | Change::DataSet { .. });
        let writes = model.history().iter().filter(|it| it.changes.iter().any(is_write));
        writes.map(|transaction| transaction.zxid).collect()
    });
    let stat_of = |item: &Latest| item.node.as_ref().map(|node| node.stat);
    let mut newest = stat_of(&items[0]).map_or(0, |stat| stat.mzxid);
    assert_eq!((items[0].skipped, items[0].recreated), (0, false));
    for (before, item) in items.iter().zip(&items[1..]) {
        let Some(stat) = stat_of(item) else {
            assert!(before.node.is_some(), "a missing node was reported twice");
            world.mark("deleted");
            continue;
        };
        assert!(stat.mzxid > newest, "went back to {stat:?}");
        let is_same_node = stat.czxid <= newest;
        assert!(before.node.is_some() || !is_same_node, "a live node was reported missing");
        assert_eq!(item.recreated, before.node.is_some() && !is_same_node);
        let unseen = (newest + 1).max(stat.czxid)..stat.mzxid;
        assert_eq!(item.skipped as usize, writes.iter().filter(|it| unseen.contains(it)).count());
        if item.skipped > 0 {
            world.mark("skipped");
        }
        if item.recreated {
            world.mark("recreated");
        }
        newest = stat.mzxid;
    }
}
