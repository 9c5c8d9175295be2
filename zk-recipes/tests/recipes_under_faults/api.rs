//! What holds for every stream and every error.

use zk_client::{ErrorKind, EventStream, PersistentWatch, StatusStream};
use zk_recipes::{
    Barrier, CacheEvents, Counter, DoubleBarrier, Error, Feed, Follow, FollowWith, LeaderWatch,
    Mutex, Queue, Retry, RosterWatch, Semaphore, Subscription, Walk, follow,
};
use zk_sim::simulation::Simulation;

use crate::stage::actor;

const _: () = {
    const fn is_send_and_sync<T: Send + Sync>() {}
    is_send_and_sync::<(CacheEvents, Follow, LeaderWatch, RosterWatch<u8>, Subscription, Walk)>();
    is_send_and_sync::<FollowWith<u8>>();
    #[cfg(feature = "tower")]
    is_send_and_sync::<zk_recipes::Endpoints<u8>>();
    is_send_and_sync::<(EventStream, PersistentWatch, StatusStream)>();
};

#[test]
fn try_recv_alone_gets_every_item_and_then_the_ending() {
    Simulation::new().seeds(3).only(&[]).run(async |world| {
        let (_, client) = actor(&world, "reader").await;
        let mut values = follow(&client, "/a");
        let mut next = async || loop {
            match values.try_recv() {
                Some(item) => break item,
                None => world.idle().await,
            }
        };
        assert_eq!(next().await.unwrap().node, None);
        client.create("/a", "new").await.unwrap();
        assert_eq!(next().await.unwrap().node.unwrap().data, "new");
        client.close().await.unwrap();
        for _ in 0..2 {
            assert_eq!(next().await.unwrap_err().client_kind(), Some(ErrorKind::Closed));
        }
    });
}

#[test]
fn retry_repeats_a_recipe_after_a_lost_reply_and_not_after_a_lost_lock() {
    Simulation::new().seeds(3).only(&[]).run(async |world| {
        let (_, client) = actor(&world, "writer").await;
        let (counter, mut calls) = (Counter::int64(&client, "/count"), 0);
        world.model(|model| model.lose_next_reply(client.session_id().unwrap().into()));
        let set = || {
            calls += 1;
            counter.set(7)
        };
        Retry::default().idempotent(&client, set).await.unwrap();
        let lose = || {
            calls += 1;
            async { Err::<(), _>(Error::Lost { path: "/lock".into() }) }
        };
        assert!(Retry::default().idempotent(&client, lose).await.unwrap_err().is_interruption());
        assert_eq!((calls, counter.get().await), (3, Ok(7)));
    });
}

/// Each wrapper of a future holds it several times, so nested ones can overflow a debug build's stack.
#[test]
fn the_futures_of_the_recipes_are_small() {
    Simulation::new().seeds(1).only(&[]).run(async |world| {
        let ((_, client), time) = (actor(&world, "user").await, world.session_timeout());
        let (mutex, permits) = (Mutex::new(&client, "/a"), Semaphore::new(&client, "/a", 1));
        let (queue, round) = (Queue::new(&client, "/a"), DoubleBarrier::new(&client, "/a", 1));
        let (counter, barrier) = (Counter::int64(&client, "/a"), Barrier::new(&client, "/a"));
        let sizes = [
            size_of_val(&mutex.lock()),
            size_of_val(&mutex.lock_within(time)),
            size_of_val(&permits.try_acquire()),
            size_of_val(&permits.acquire()),
            size_of_val(&permits.contenders()),
            size_of_val(&queue.take_within(time)),
            size_of_val(&queue.put("")),
            size_of_val(&round.enter_within(time)),
            size_of_val(&counter.compare_and_set(0, 1)),
            size_of_val(&barrier.raise()),
            size_of_val(&Feed::open_or_create(&client, "/a", 1)),
        ];
        assert!(sizes.iter().all(|&bytes| bytes < 8 << 10), "{sizes:?}");
    });
}
