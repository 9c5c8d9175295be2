//! How long calls wait in an outage and what they leave behind, on virtual time.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use zk_client::{Client, ErrorKind, State};
use zk_recipes::{
    Barrier, CacheState, Counter, DoubleBarrier, Election, Group, Mutex, Parents, Presence, Queue,
    Registration, Semaphore, TreeCache, ensure_path, follow,
};
use zk_sim::simulation::{Direction, Process, Simulation, World};

use crate::stage::actor;

const FOR_GOOD: Duration = Duration::from_secs(3600);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

fn scripted(scenario: impl AsyncFn(World)) {
    Simulation::new().seeds(3).only(&[]).run(scenario);
}

async fn disconnect(process: &Process, client: &Client, length: Duration) {
    let mut statuses = client.watch_status();
    process.cut_links();
    while statuses.recv().await.unwrap().state == State::Connected {}
    process.isolate(length);
}

#[test]
fn nothing_claims_to_be_current_during_a_pause() {
    scripted(async |world| {
        let (process, client) = actor(&world, "paused").await;
        let node = Registration::start(&client, "/group/me", "", Parents::Persistent);
        node.registered().await.unwrap();
        let (cache, mut values) = (TreeCache::start(&client, "/group"), follow(&client, "/group"));
        let mut rosters = Group::new(&client, "/group").watch();
        cache.sync().await.unwrap();
        values.recv().await.unwrap();
        assert!(!rosters.recv().await.unwrap().is_stale && !values.is_stale());

        process.pause(3 * world.session_timeout());
        world.eventually("the node is gone", |it| it.tree().get("/group/me").is_none()).await;
        assert_eq!((node.presence(), cache.state()), (Presence::Pending, CacheState::Stale));
        assert!(rosters.recv().await.unwrap().is_stale && values.is_stale());

        node.registered().await.unwrap();
        assert!(world.model(|model| model.tree().get("/group/me").is_some()));
        cache.sync().await.unwrap();
        assert_eq!(cache.state(), CacheState::InSync);
        // Its watch ended with the old session, and it reads only when it is polled.
        assert!(values.is_stale());
        client.set_data("/group", "new").await.unwrap();
        values.recv().await.unwrap();
        assert!(!values.is_stale());
    });
}

#[test]
fn removals_in_an_outage_share_one_bounded_wait_and_fail() {
    scripted(async |world| {
        let (process, client) = actor(&world, "service").await;
        let node = Registration::start(&client, "/me", "", Parents::Persistent);
        node.registered().await.unwrap();
        let guard = Mutex::new(&client, "/lock").lock().await.unwrap();
        let candidate = Election::latch(&client, "/election").join();
        candidate.elected().await.unwrap();
        let queue = Queue::new(&client, "/jobs");
        queue.put("job").await.unwrap();
        let job = queue.take().await.unwrap();
        let entrant = DoubleBarrier::new(&client, "/round", 1).enter().await.unwrap();

        process.isolate(FOR_GOOD);
        let started = world.now();
        let outcomes = [
            node.close().await,
            guard.release().await,
            candidate.leave().await,
            job.release().await,
            entrant.leave().await,
        ];
        assert!(
            outcomes.iter().all(|it| it.as_ref().is_err_and(|it| it.is_interruption())),
            "{outcomes:?}"
        );
        assert!(client.close().await.is_err());
        assert!(world.now() - started < ANSWER_TIMEOUT + Duration::from_millis(500));
    });
}

#[test]
fn a_removal_succeeds_once_its_session_was_closed_on_the_server() {
    scripted(async |world| {
        let (_process, client) = actor(&world, "service").await;
        let node = Registration::start(&client, "/me", "", Parents::Persistent);
        node.registered().await.unwrap();
        let guard = Mutex::new(&client, "/lock").lock().await.unwrap();
        let closed = client.close();
        assert_eq!([guard.release().await, node.close().await], [Ok(()), Ok(())]);
        closed.await.unwrap();
    });
}

#[test]
fn a_timeout_of_zero_never_waits_for_a_connection() {
    scripted(async |world| {
        let (process, client) = actor(&world, "hurried").await;
        let (mutex, zero) = (Mutex::new(&client, "/lock"), Duration::ZERO);
        process.black_hole(Direction::ToClient, FOR_GOOD);
        assert!(mutex.lock_within(zero).await.unwrap().is_none());

        let disconnected_at = world.now();
        assert!(mutex.lock_within(zero).await.unwrap().is_none());
        assert!(Queue::new(&client, "/jobs").take_within(zero).await.unwrap().is_none());
        assert!(DoubleBarrier::new(&client, "/r", 1).enter_within(zero).await.unwrap().is_none());
        assert!(!Barrier::new(&client, "/down").wait_within(zero).await.unwrap());
        assert!(world.now() - disconnected_at < Duration::from_millis(10));
    });
}

#[test]
fn single_operations_end_in_an_outage_even_under_renewal() {
    scripted(async |world| {
        let (process, client) = actor(&world, "cut off").await;
        disconnect(&process, &client, FOR_GOOD).await;
        world.sleep(2 * world.session_timeout()).await;
        let started = world.now();
        let errors = [
            Counter::int64(&client, "/count").add(1).await.unwrap_err(),
            Mutex::new(&client, "/lock").try_lock().await.unwrap_err(),
            Queue::new(&client, "/jobs").put("job").await.unwrap_err(),
            Group::new(&client, "/group").members().await.unwrap_err(),
            ensure_path(&client, "/path", Parents::Persistent).await.unwrap_err().into(),
        ];
        assert_eq!(errors.map(|error| error.client_kind()), [Some(ErrorKind::NotSent); 5]);
        assert!(world.now() - started < 7 * world.session_timeout());
    });
}

#[test]
fn giving_up_again_and_again_leaves_one_attempt_to_clean_up() {
    for is_noticed in [false, true] {
        scripted(async |world| {
            let (process, client) = actor(&world, "impatient").await;
            let outage = world.session_timeout() / 2;
            match is_noticed {
                true => disconnect(&process, &client, outage).await,
                false => process.black_hole(Direction::ToClient, outage),
            }
            let sent = client.stats().bytes_sent;
            for _ in 0..300 {
                let (semaphore, briefly) = (Semaphore::new(&client, "/permits", 1), outage / 4000);
                assert!(Mutex::new(&client, "/lock").lock_within(briefly).await.unwrap().is_none());
                assert!(semaphore.acquire_within(briefly).await.unwrap().is_none());
            }
            world.sleep(world.session_timeout()).await;
            world.assert_released(&client).await;
            let sent = client.stats().bytes_sent - sent;
            assert!(sent < 1000, "{sent} bytes");
        });
    }
}

#[test]
fn an_acquisition_that_is_dropped_at_any_await_leaves_no_watch_or_renewal() {
    scripted(async |world| {
        let (_process, client) = actor(&world, "fickle").await;
        Queue::new(&client, "/jobs").put("job").await.unwrap();
        for recipe in 0..3 {
            for step in 0.. {
                let work = async {
                    match recipe {
                        0 => Mutex::new(&client, "/lock").lock().await?.release().await,
                        1 => Semaphore::new(&client, "/s", 1).acquire().await?.release().await,
                        _ => Queue::new(&client, "/jobs").take().await?.release().await,
                    }
                };
                let outcome = drop_at(step, work).await;
                world.sleep(world.session_timeout()).await;
                world.assert_released(&client).await;
                let end = lease_end(&client);
                world.sleep(world.session_timeout()).await;
                assert_eq!(lease_end(&client), end, "the lease is still being renewed");
                if let Some(outcome) = outcome {
                    outcome.unwrap();
                    break;
                }
            }
        }
    });
}

/// Reads the lease without asking for it to be renewed afterwards.
fn lease_end(client: &Client) -> Option<std::time::Instant> {
    client.hold_lease().end()
}

/// Drops `work` at its `step`th wait, unless it ends before.
async fn drop_at<T>(step: usize, work: impl Future<Output = T>) -> Option<T> {
    let (mut work, mut waits) = (pin!(work), 0..step);
    poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Pending if waits.next().is_some() => Poll::Pending,
        Poll::Pending => Poll::Ready(None),
        Poll::Ready(output) => Poll::Ready(Some(output)),
    })
    .await
}
