//! The queue under all faults.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use zk_client::Client;
use zk_recipes::{Delivery, Error, Hold, Queue, within};
use zk_sim::{
    model::{Change, Ensemble, Lifetime},
    simulation::{Fault, World},
};

use super::{WORKERS, run_workers};
use crate::stage::{Notes, despite_faults, rest, under_all_faults};

#[derive(Default)]
struct Books {
    accepted: BTreeSet<Vec<u8>>,
    /// Items on which `consume` was called.
    finished: BTreeSet<Vec<u8>>,
    consumed: BTreeSet<Vec<u8>>,
    in_hand: [Option<Delivery>; WORKERS],
}

#[test]
fn every_item_is_delivered_and_has_one_taker_at_a_time() {
    let report = under_all_faults(150, async |world| {
        let books = Notes::<Books>::default();
        let (checked, dice) = (books.clone(), world.clone());
        world.invariant(move |_| {
            let (books, mut names) = (checked.get(), BTreeSet::new());
            for held in books.in_hand.iter().flatten().filter(|it| it.state() == Hold::Held) {
                assert!(names.insert(held.name()) || dice.has_struck(Fault::EarlyExpiry));
            }
        });
        run_workers(&world, |world, client, index| work(world, client, index, books.clone())).await;
        let books = books.get();
        assert!(books.accepted.is_subset(&books.finished), "an item was lost");
        world.model(|model| assert_history_is_clean(model));
    });
    report.assert_reached(&["cancelled", "claim lost", "given back"]);
}

async fn work(world: World, client: Client, index: usize, books: Notes<Books>) {
    let queue = Queue::new(&client, "/jobs");
    for serial in (0..).take_while(|_| !world.is_healed()) {
        let item = format!("{index}.{serial}").into_bytes();
        if world.one_in(2) {
            let items: Vec<_> =
                (0..=world.below(2)).map(|n| [&item, &[n as u8][..]].concat()).collect();
            let put = queue.put_all(&items, world.pick(&[0, 100]));
            if world.cancellable(put).await.and_then(despite_faults).is_some() {
                books.get().accepted.extend(items);
            }
        }
        let timeout = world.pick(&[Duration::ZERO, world.session_timeout() / 2]);
        match world.cancellable(queue.take_within(timeout)).await.map(despite_faults) {
            Some(Some(Some(delivery))) => {
                books.get().in_hand[index] = Some(delivery);
                world.idle().await;
                let delivery = books.get().in_hand[index].take().unwrap();
                world.cancellable(finish(&world, delivery, &books)).await;
            }
            Some(_) => {}
            None => world.mark("cancelled"),
        }
        rest(&world).await;
    }
    world.settle().await;
    while queue.count().await.unwrap() > 0 {
        let taken = within(&client, world.session_timeout(), queue.take_many(2)).await;
        for delivery in taken.unwrap().into_iter().flatten() {
            finish(&world, delivery, &books).await;
        }
    }
}

async fn finish(world: &World, delivery: Delivery, books: &Notes<Books>) {
    if world.one_in(4) {
        world.mark("given back");
        despite_faults(delivery.release().await);
        return;
    }
    let item = delivery.data().to_vec();
    books.get().finished.insert(item.clone());
    let entry = format!("/jobs/entries/{}", delivery.name());
    match delivery.consume().await {
        Err(Error::Lost { .. }) => world.mark("claim lost"),
        outcome => {
            if despite_faults(outcome).is_some() {
                assert!(world.model(|model| model.tree().get(&entry).is_none()));
                assert!(books.get().consumed.insert(item), "consumed twice");
            }
        }
    }
}

/// No item was put twice, and a claim was only ever deleted by the session that had made it.
fn assert_history_is_clean(model: &Ensemble) {
    let (mut items, mut owners) = (BTreeSet::new(), BTreeMap::new());
    for transaction in model.history() {
        for change in &transaction.changes {
            match change {
                Change::Created { path, lifetime: Lifetime::Ephemeral(owner), .. } => {
                    owners.insert(path, *owner);
                }
                Change::Created { path, data, .. } if path.contains("entry-") => {
                    assert!(items.insert(data), "{path} is a duplicate");
                }
                Change::Deleted { path } => {
                    assert!(owners.get(path).is_none_or(|&owner| owner == transaction.session));
                }
                _ => {}
            }
        }
    }
}
