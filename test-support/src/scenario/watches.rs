//! Sets, awaits and drops watches of all kinds, mostly on the same paths.

use std::sync::Arc;

use futures_lite::future::or;
use zk_client::{Result, WatchMode};

use super::one_shot::{Kind, OneShot};
use super::persistent::Persistent;
use super::worker::{PATHS, Target, Worker};

const MAX_WATCHES: usize = 5;

enum ActiveWatch {
    OneShot(OneShot),
    Persistent(Persistent),
}

pub(super) async fn work(worker: Arc<Worker>, preferred_path: &'static str) {
    let (worker, world) = (&*worker, worker.world());
    let mut watches: Vec<ActiveWatch> = Vec::new();
    while worker.is_working() {
        let index = world.below(watches.len());
        match world.below(8) {
            0..=2 if watches.len() < MAX_WATCHES => add(worker, preferred_path, &mut watches).await,
            3 if !watches.is_empty() => drop(watches.swap_remove(index)),
            4 | 5 if !watches.is_empty() => {
                let timeout = async {
                    world.idle().await;
                    true
                };
                if !or(watches[index].next(worker), timeout).await {
                    watches.swap_remove(index);
                }
                watches.retain_mut(|watch| watch.check(worker, false));
            }
            6 => sync_and_check(worker, &mut watches).await,
            _ => world.idle().await,
        }
    }

    world.settle().await;
    sync_and_check(worker, &mut watches).await;
    // The root is never deleted, so a write to it can always be made, and must wake its watchers.
    for watch in watches.iter_mut().filter(|watch| watch.fires_on_writes_to_the_root()) {
        let target = worker.target(PATHS[0]);
        worker.client.ready().await;
        drop(target.view.set_data(target.name(), ""));
        watch.next(worker).await;
        world.mark("a watch that lived through the faults was woken");
    }
    sync_and_check(worker, &mut watches).await;
}

async fn add(worker: &Worker, preferred_path: &'static str, watches: &mut Vec<ActiveWatch>) {
    let (world, before) = (worker.world(), worker.client.status());
    let target = match world.below(10) {
        0..=4 => worker.target(preferred_path),
        _ => worker.any_target(),
    };
    let set = async {
        Result::Ok(match world.below(5) {
            0..=2 => ActiveWatch::OneShot(OneShot::set(worker, target, before.clone()).await?),
            _ => ActiveWatch::Persistent(Persistent::set(worker, target, before.clone()).await?),
        })
    };
    match world.cancellable(set).await {
        Some(Ok(mut watch)) => {
            if watch.check(worker, true) {
                watches.iter().for_each(|other| mark_shared_path(worker, &watch, other));
                watches.push(watch);
            }
        }
        Some(Err(error)) => worker.check_error(&error, &before),
        None => world.mark("a watch was dropped while being set"),
    }
}

/// Once a request has resolved, every change that its reply reflects must be visible.
async fn sync_and_check(worker: &Worker, watches: &mut Vec<ActiveWatch>) {
    let before = worker.client.status();
    let answer = worker.client.sync("/").await;
    if let Err(error) = &answer {
        worker.check_error(error, &before);
    }
    watches.retain_mut(|watch| watch.check(worker, answer.is_ok()));
}

fn mark_shared_path(worker: &Worker, new: &ActiveWatch, old: &ActiveWatch) {
    let mark = match (new.mode(), old.mode()) {
        _ if new.target().path != old.target().path => return,
        (None, Some(_)) => "a one-shot watch joined a persistent one",
        (Some(_), None) => "a persistent watch joined a one-shot one",
        (Some(new), Some(old)) if new != old => "both persistent modes shared a path",
        _ => return,
    };
    worker.world().mark(mark);
}

impl ActiveWatch {
    /// Checks what the watch has yielded, and returns whether it is still active.
    fn check(&mut self, worker: &Worker, has_read: bool) -> bool {
        match self {
            Self::OneShot(watch) => watch.check(worker),
            Self::Persistent(watch) => watch.check(worker, has_read),
        }
    }

    /// Waits for the next event and checks it. Returns whether the watch is still active.
    async fn next(&mut self, worker: &Worker) -> bool {
        match self {
            Self::OneShot(one_shot) => {
                let ending = (&mut one_shot.watch).await;
                assert_eq!(one_shot.watch.try_recv(), Some(ending), "one ending: it changed");
                one_shot.check(worker)
            }
            Self::Persistent(persistent) => {
                let update = persistent.watch.recv().await;
                persistent.check_update(worker, update)
            }
        }
    }

    fn fires_on_writes_to_the_root(&self) -> bool {
        let wants_children = matches!(self, Self::OneShot(watch) if watch.kind == Kind::Children);
        self.target().path == PATHS[0] && !wants_children
    }

    fn target(&self) -> &Target {
        match self {
            Self::OneShot(watch) => &watch.target,
            Self::Persistent(watch) => &watch.target,
        }
    }

    fn mode(&self) -> Option<WatchMode> {
        match self {
            Self::OneShot(_) => None,
            Self::Persistent(watch) => Some(watch.mode),
        }
    }
}
