//! The helpers under all faults.

use std::collections::BTreeSet;

use futures_lite::StreamExt;
use zk_client::{Client, CreateMode, ErrorKind, Op};
use zk_recipes::{Parents, Retry, create_with_parents, delete_tree, read_many, update, walk};
use zk_sim::simulation::{Fault, Simulation, World};

use crate::stage::{
    actor, despite_faults, insist, on_every_dialect, under_all_faults, unless_expired,
};

#[test]
fn walks_and_batched_reads_give_each_node_once_and_in_order() {
    // A reader commits nothing, so it has no reply to lose.
    let simulation = Simulation::new().without(Fault::LostReply);
    let report = on_every_dialect(simulation, 60, async |world| {
        let (process, client) = actor(&world, "reader").await;
        let paths = plant(&world, &client).await;
        let (within, own) = (world.clone(), client.clone());
        let reading = process.spawn(async move {
            let (world, client) = (within, own);
            while !world.is_healed() {
                let mut entries = walk(&client, "/t");
                let mut walked = Vec::new();
                let outcome = loop {
                    match world.cancellable(entries.next()).await {
                        None => world.mark("cancelled"),
                        Some(Some(Ok(entry))) => {
                            assert_eq!(entry.node.unwrap().data, &entry.path);
                            walked.push(entry.path);
                        }
                        Some(end) => break end.transpose(),
                    }
                };
                assert!(paths.starts_with(&walked));
                if unless_expired(outcome).is_some() {
                    assert_eq!(walked, paths);
                }
                let nodes = insist(&world, || read_many(&client, paths.clone())).await;
                if let Some(nodes) = unless_expired(nodes) {
                    assert_eq!(nodes.len(), paths.len());
                    assert!(
                        nodes.into_iter().zip(&paths).all(|(it, path)| it.unwrap().data == path)
                    );
                }
                world.sleep(world.session_timeout() / 2).await;
            }
        });
        world.faulty_phase().await;
        reading.await;
        world.assert_released(&client).await;
    });
    report.assert_every_fault_struck();
    report.assert_reached(&["cancelled"]);
}

#[test]
fn a_deleted_tree_is_gone_though_others_delete_and_create_in_it() {
    under_all_faults(200, async |world| {
        let (process, other) = actor(&world, "other").await;
        let paths = plant(&world, &other).await;
        other.create("/t-beside", "").await.unwrap();
        let within = world.clone();
        let meddling = process.spawn(async move {
            for _ in 0..6 {
                let path = within.pick(&paths);
                _ = other.delete(&path).await;
                _ = other.create(&format!("{}/new", within.pick(&paths)), "").await;
            }
        });
        let (process, client) = actor(&world, "deleter").await;
        let within = world.clone();
        let deleting = process.spawn(async move {
            let delete = || delete_tree(&client, "/t");
            while despite_faults(insist(&within, delete).await.map_err(Into::into)).is_none() {}
            assert!(within.model(|model| model.tree().get("/t").is_none()));
            within.assert_released(&client).await;
        });
        world.faulty_phase().await;
        meddling.await;
        deleting.await;
        assert!(world.model(|model| model.tree().get("/t-beside").is_some()));
    });
}

#[test]
fn an_update_a_create_with_parents_or_a_retry_is_applied_at_most_once() {
    let report = under_all_faults(150, async |world| {
        let mut writers = Vec::new();
        for name in ['a', 'b'] {
            let (process, client) = actor(&world, &name.to_string()).await;
            _ = client.create("/list", "").await;
            _ = client.create("/made", "").await;
            writers.push(process.spawn(write_marks(world.clone(), client, name)));
        }
        world.faulty_phase().await;
        let mut outcomes = Vec::new();
        for writer in writers {
            outcomes.extend(writer.await);
        }
        world.settle().await;
        let applied: Vec<_> = world.model(|model| {
            let tree = model.tree();
            let text = |path| str::from_utf8(tree.get(path).unwrap().data().unwrap()).unwrap();
            let nodes = tree.descendants("/made").map(text).chain([text("/list")]);
            nodes.flat_map(str::split_whitespace).map(str::to_owned).collect()
        });
        assert_eq!(applied.iter().collect::<BTreeSet<_>>().len(), applied.len(), "{applied:?}");
        for (mark, was_applied) in outcomes {
            assert_eq!(applied.contains(&mark), was_applied, "{mark}");
        }
    });
    report.assert_reached(&["unknown"]);
}

/// Writes unique marks, and gives those whose outcome it was told.
async fn write_marks(world: World, client: Client, name: char) -> Vec<(String, bool)> {
    let mut outcomes = Vec::new();
    for number in (0..).take_while(|_| !world.is_healed()) {
        let mark = format!("{name}{number}");
        let write = async {
            if world.one_in(2) {
                let append =
                    |old: &zk_client::Node| format!("{} {mark}", old.data.to_str().unwrap());
                return update(&client, "/list", append).await.map(drop);
            }
            let (path, mode) = (format!("/made/{number}/n-"), CreateMode::PersistentSequential);
            if world.one_in(2) {
                let parents = Parents::Container;
                return create_with_parents(&client, &path, mark.clone(), mode, parents)
                    .await
                    .map(drop);
            }
            let retry = Retry::default().attempts(u32::MAX);
            let read = retry.idempotent(&client, || client.exists("/made")).await;
            assert_ne!(unless_expired(read), Some(None));
            let create = || client.create_with("/made/n-", &mark, mode);
            let created = retry.at_most_once(&client, create).await;
            assert!(!created.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotSent));
            created.map(drop)
        };
        match world.cancellable(write).await.map(|outcome| outcome.map_err(|error| error.kind())) {
            None | Some(Err(ErrorKind::OutcomeUnknown)) => world.mark("unknown"),
            Some(Ok(())) => outcomes.push((mark, true)),
            Some(Err(ErrorKind::NotSent | ErrorKind::SessionExpired)) => {
                outcomes.push((mark, false))
            }
            Some(Err(kind)) => panic!("{kind}"),
        }
        world.idle().await;
    }
    outcomes
}

/// Creates a random tree whose nodes hold their paths, and gives those in the order of a walk.
async fn plant(world: &World, client: &Client) -> Vec<String> {
    let mut paths = vec!["/t".to_owned()];
    for number in 0..world.below(30) {
        // `-` sorts before `/`, so the order of whole paths would be wrong.
        let path = format!("{}/{}", world.pick(&paths), "a-".repeat(number + 1));
        paths.push(path);
    }
    paths.sort_by(|left, right| left.split('/').cmp(right.split('/')));
    client
        .multi(&paths.iter().map(|path| Op::create(path, path)).collect::<Vec<_>>())
        .await
        .unwrap();
    paths
}
