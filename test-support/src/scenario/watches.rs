//! Sets, awaits and drops watches of all kinds, mostly on the same paths.

use std::sync::Arc;

use futures_lite::future::or;
use zk_client::{Result, WatchMode};

use super::actor::{Actor, PATHS, Target};
use super::one_shot::{Kind, OneShot};
use super::persistent::Persistent;

const MOST_WATCHES: usize = 5;

enum Held {
    OneShot(OneShot),
    Persistent(Persistent),
}

pub(super) async fn work(actor: Arc<Actor>, favourite: &'static str) {
    let (actor, world) = (&*actor, actor.world());
    let mut held: Vec<Held> = Vec::new();
    while actor.is_working() {
        let index = world.below(held.len());
        match world.below(8) {
            0..=2 if held.len() < MOST_WATCHES => add(actor, favourite, &mut held).await,
            3 if !held.is_empty() => drop(held.swap_remove(index)),
            4 | 5 if !held.is_empty() => {
                let patience = async {
                    world.idle().await;
                    true
                };
                if !or(held[index].next(actor), patience).await {
                    held.swap_remove(index);
                }
                held.retain_mut(|watch| watch.look(actor, false));
            }
            6 => read_and_look(actor, &mut held).await,
            _ => world.idle().await,
        }
    }

    world.settle().await;
    read_and_look(actor, &mut held).await;
    // The root is never deleted, so a write to it can always be made, and must wake its watchers.
    for watch in held.iter_mut().filter(|watch| watch.hears_writes_to_the_root()) {
        let target = actor.target(PATHS[0]);
        actor.client.ready().await;
        drop(target.view.set_data(target.name(), ""));
        watch.next(actor).await;
        world.mark("a watch that lived through the faults was woken");
    }
    read_and_look(actor, &mut held).await;
}

async fn add(actor: &Actor, favourite: &'static str, held: &mut Vec<Held>) {
    let (world, before) = (actor.world(), actor.client.status());
    let target = match world.below(10) {
        0..=4 => actor.target(favourite),
        _ => actor.any_target(),
    };
    let set = async {
        Result::Ok(match world.below(5) {
            0..=2 => Held::OneShot(OneShot::set(actor, target, before.clone()).await?),
            _ => Held::Persistent(Persistent::set(actor, target, before.clone()).await?),
        })
    };
    match world.cancellable(set).await {
        Some(Ok(mut watch)) => {
            if watch.look(actor, true) {
                held.iter().for_each(|other| mark_company(actor, &watch, other));
                held.push(watch);
            }
        }
        Some(Err(error)) => actor.judge(&error, &before),
        None => world.mark("a watch was dropped while being set"),
    }
}

/// Once a request has resolved, every change that its reply reflects must be visible.
async fn read_and_look(actor: &Actor, held: &mut Vec<Held>) {
    let before = actor.client.status();
    let answer = actor.client.sync("/").await;
    if let Err(error) = &answer {
        actor.judge(error, &before);
    }
    held.retain_mut(|watch| watch.look(actor, answer.is_ok()));
}

fn mark_company(actor: &Actor, new: &Held, old: &Held) {
    let mark = match (new.mode(), old.mode()) {
        _ if new.target().path != old.target().path => return,
        (None, Some(_)) => "a one-shot watch joined a persistent one",
        (Some(_), None) => "a persistent watch joined a one-shot one",
        (Some(new), Some(old)) if new != old => "both persistent modes shared a path",
        _ => return,
    };
    actor.world().mark(mark);
}

impl Held {
    /// Tells whether the watch goes on.
    fn look(&mut self, actor: &Actor, has_read: bool) -> bool {
        match self {
            Self::OneShot(watch) => watch.look(actor),
            Self::Persistent(watch) => watch.look(actor, has_read),
        }
    }

    /// Waits for its next news, and tells whether the watch goes on.
    async fn next(&mut self, actor: &Actor) -> bool {
        match self {
            Self::OneShot(one_shot) => {
                let ending = (&mut one_shot.watch).await;
                assert_eq!(one_shot.watch.try_recv(), Some(ending), "one ending: it changed");
                one_shot.look(actor)
            }
            Self::Persistent(persistent) => {
                let update = persistent.watch.recv().await;
                persistent.take(actor, update)
            }
        }
    }

    fn hears_writes_to_the_root(&self) -> bool {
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
