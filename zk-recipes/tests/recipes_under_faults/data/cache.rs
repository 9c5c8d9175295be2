//! The tree cache under all faults.

use std::collections::BTreeMap;

use zk_client::{Client, CreateMode};
use zk_recipes::{CacheEvent, CacheState, Snapshot, TreeCache};
use zk_sim::model::Ensemble;
use zk_sim::simulation::World;

use crate::stage::{Notes, actor, cached_under_all_faults, despite_faults};

/// Parents come before their children. The last is outside the cache.
const PATHS: [&str; 8] = ["/t", "/t/a", "/t/a/x", "/t/a/x/1", "/t/a/y", "/t/a-b", "/t/b", "/tt"];

/// Each node's czxid and mzxid, which together stand for its value.
type Contents = BTreeMap<String, (i64, i64)>;

#[test]
fn a_cache_and_its_events_equal_the_tree_after_healing() {
    let report = cached_under_all_faults(200, async |world| {
        let (process, writer) = actor(&world, "writer").await;
        let writing = process.spawn(churn(world.clone(), writer.clone()));
        let (process, client) = actor(&world, "cache").await;
        let max_depth = world.pick(&[1, 9, 9]);
        let builder = TreeCache::builder("/t").max_queued_events(world.pick(&[2, 1000]));
        let cache = builder.max_depth(max_depth).start(&client);
        let replica = Notes::default();
        let listening = process.spawn(replay(world.clone(), cache.clone(), replica.clone()));
        let syncing = process.spawn(sync_often(world.clone(), cache.clone(), max_depth));

        world.faulty_phase().await;
        writing.await;
        syncing.await;
        world.settle().await;
        let is_equal = |model: &Ensemble| {
            let (tree, replica) = (on_server(model, max_depth), replica.get());
            (cache.state(), replica.state) == (CacheState::InSync, Some(CacheState::InSync))
                && (&contents(&cache.snapshot()), &replica.contents) == (&tree, &tree)
        };
        world.eventually("the cache and its replica equal the tree", is_equal).await;
        drop((listening, cache));
        world.assert_released(&client).await;
    });
    report.assert_reached(&["updated", "deleted", "in sync again", "lagged", "synced"]);
}

async fn churn(world: World, client: Client) {
    while !world.is_healed() {
        let path = world.pick(&PATHS);
        let subtree = PATHS.into_iter().filter(|other| other.starts_with(path));
        match world.below(8) {
            0 => drop(client.create_with(path, "", CreateMode::Ephemeral)),
            1 | 2 => drop(client.set_data(path, "")),
            3 => subtree.rev().for_each(|path| drop(client.delete(path))),
            4 => {
                subtree.clone().rev().for_each(|path| drop(client.delete(path)));
                subtree.filter(|_| !world.one_in(4)).for_each(|path| drop(client.create(path, "")));
            }
            _ => {
                PATHS.iter().filter(|_| world.one_in(2)).for_each(|it| drop(client.create(it, "")))
            }
        }
        world.idle().await;
    }
}

/// After a sync, the cache has every node that was there before and still is, no older than it was.
async fn sync_often(world: World, cache: TreeCache, max_depth: usize) {
    while !world.is_healed() {
        world.sleep(world.session_timeout() / 4).await;
        let before = world.model(|model| on_server(model, max_depth));
        let Some(synced) = world.cancellable(cache.sync()).await else { continue };
        let Some(()) = despite_faults(synced) else { continue };
        let cached = contents(&cache.snapshot());
        let after = world.model(|model| on_server(model, max_depth));
        for (path, value) in before {
            if after.get(&path).is_some_and(|now| now.0 == value.0) {
                assert!(cached.get(&path) >= Some(&value), "{path} is behind");
                world.mark("synced");
            }
        }
    }
}

#[derive(Default)]
struct Replica {
    contents: Contents,
    /// `None` until it has subscribed.
    state: Option<CacheState>,
    /// The newest value that each path has had.
    newest: Contents,
}

async fn replay(world: World, cache: TreeCache, replica: Notes<Replica>) {
    let (snapshot, mut events) = cache.subscribe();
    *replica.get() = Replica {
        contents: contents(&snapshot),
        state: Some(cache.state()),
        newest: contents(&snapshot),
    };
    loop {
        if let Some(event) = world.cancellable(events.recv()).await {
            replica.get().apply(&world, event.unwrap());
        }
    }
}

impl Replica {
    fn apply(&mut self, world: &World, event: CacheEvent) {
        let value = |node: zk_client::Node| (node.stat.czxid, node.stat.mzxid);
        match event {
            CacheEvent::Created { path, new } => {
                let parent = path.rsplit_once('/').unwrap().0;
                assert!(path == "/t" || self.contents.contains_key(parent), "{path} has no parent");
                assert_eq!(self.set(path, value(new)), None);
            }
            CacheEvent::Updated { path, old, new } => {
                assert!(old.stat.czxid == new.stat.czxid && old.stat.mzxid < new.stat.mzxid);
                assert_eq!(self.set(path, value(new)), Some(value(old)));
                world.mark("updated");
            }
            CacheEvent::Deleted { path, old } => {
                assert_eq!(self.contents.remove(&path), Some(value(old)));
                assert!(!self.contents.keys().any(|other| other.starts_with(&format!("{path}/"))));
                world.mark("deleted");
            }
            CacheEvent::Loaded => self.pass(CacheState::Loading, CacheState::InSync),
            CacheEvent::Stale => self.pass(CacheState::InSync, CacheState::Stale),
            CacheEvent::InSync => {
                self.pass(CacheState::Stale, CacheState::InSync);
                world.mark("in sync again");
            }
            CacheEvent::Lagged { snapshot, state } => {
                self.contents.clear();
                contents(&snapshot).into_iter().for_each(|(path, value)| _ = self.set(path, value));
                self.state = Some(state);
                world.mark("lagged");
            }
            other => panic!("unexpected {other:?}"),
        }
    }

    fn set(&mut self, path: String, value: (i64, i64)) -> Option<(i64, i64)> {
        assert!(self.newest.insert(path.clone(), value) <= Some(value), "{path} went backwards");
        self.contents.insert(path, value)
    }

    fn pass(&mut self, from: CacheState, to: CacheState) {
        assert_eq!(self.state.replace(to), Some(from));
    }
}

fn contents(snapshot: &Snapshot) -> Contents {
    let all: Contents =
        snapshot.iter().map(|(path, it)| (path, (it.stat.czxid, it.stat.mzxid))).collect();
    assert_eq!(all.len(), snapshot.len());
    all
}

fn on_server(model: &Ensemble, max_depth: usize) -> Contents {
    let cached = PATHS[..7].iter().filter(|path| path.matches('/').count() <= max_depth + 1);
    let stats = cached.filter_map(|&path| Some((path, model.tree().get(path)?.stat())));
    stats.map(|(path, stat)| (path.to_owned(), (stat.czxid, stat.mzxid))).collect()
}
