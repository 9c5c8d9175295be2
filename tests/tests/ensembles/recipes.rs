//! What each recipe does on a server that has lost its quorum.

use std::time::Duration;

use zk_client::{Client, ErrorKind, State};
use zk_recipes::{
    Barrier, CacheState, Counter, Discovery, DoubleBarrier, Election, Feed, FeedItem, Group,
    Instance, Mutex, Presence, Queue, Result, RwLock, Semaphore, ServiceType, TreeCache, follow,
};
use zk_tests::{Ensemble, wait_until};

use crate::read_only::{lose_quorum, tolerant};
use crate::rig::*;

#[test]
fn each_recipe_does_as_it_says_on_a_read_only_server() {
    let ensemble = Ensemble::start_with(2, &newest_release().read_only_mode().local_sessions());
    let server = ensemble.member(1);
    let writer = Adapter::Smol.connect(config(server.hosts()));
    let mut stored = Instance::new("search", "one");
    stored.service_type = ServiceType::Static;
    finish(Discovery::new(&writer, "/services").store(&stored)).unwrap();
    finish(finish(Feed::open_or_create(&writer, "/feed", 9)).unwrap().publish("old")).unwrap();
    finish(writer.close()).unwrap();
    lose_quorum(&ensemble);
    let client = Adapter::Tokio.connect(tolerant(server.hosts()));
    assert_eq!(client.state(), State::ReadOnly);

    single_operations_fail(&client, &stored);
    timeouts_of_zero_give_up(&client);

    let (group, discovery) =
        (Group::new(&client, "/services/search"), Discovery::new(&client, "/services"));
    let (members, instances) =
        (finish(group.members()).unwrap(), finish(discovery.instances("search")).unwrap());
    assert_eq!((members.members.len(), members.is_stale), (1, true));
    assert_eq!((instances.members.len(), instances.is_stale), (1, true));
    assert!(finish(group.watch().recv()).unwrap().is_stale);
    let cache = TreeCache::start(&client, "/services");
    finish(cache.loaded()).unwrap();
    assert_eq!((cache.snapshot().len(), cache.state()), (3, CacheState::Stale));
    assert_eq!(outcome(cache.sync()), "ReadOnly");
    let (mut values, mut leaders) =
        (follow(&client, "/feed"), Election::latch(&client, "/e").watch());
    assert!(finish(values.recv()).unwrap().node.is_some());
    assert!(finish(leaders.recv()).unwrap().is_none());
    assert!(values.is_stale() && leaders.is_stale());
    let feed = finish(Feed::open(&client, "/feed")).unwrap();
    let first = finish(feed.subscribe(finish(feed.start()).unwrap()).recv()).unwrap();
    assert!(matches!(first, FeedItem::Value { data, .. } if data == "old"));

    let member = group.join("two", "").unwrap();
    let candidate = Election::latch(&client, "/e").join();
    let (mutex, barrier) = (Mutex::new(&client, "/lock"), Barrier::new(&client, "/down"));
    let (queue, round) = (Queue::new(&client, "/jobs"), DoubleBarrier::new(&client, "/round", 1));
    let jobs = queue.clone();
    let waits = [
        smol::spawn(async move { mutex.lock().await.map(drop) }),
        smol::spawn(async move { barrier.wait().await }),
        smol::spawn(async move { round.enter().await.map(drop) }),
        smol::spawn(async move { jobs.take().await.map(drop) }),
        smol::spawn(async move { feed.publish("new").await.map(drop) }),
        smol::spawn(async move { candidate.elected().await.map(drop) }),
    ];
    let briefly = Duration::from_millis(200);
    assert!(finish(Mutex::new(&client, "/lock").lock_within(briefly)).unwrap().is_none());
    assert!(!waits.iter().any(smol::Task::is_finished));
    assert_eq!(member.presence(), Presence::Pending);

    ensemble.member(2).restart();
    reach(&client, State::Connected);
    finish(queue.put("job")).unwrap();
    assert_eq!(waits.map(finish), [const { Ok(()) }; 6]);
    finish(member.registered()).unwrap();
    wait_until("the cache to be in sync", || cache.state() == CacheState::InSync);
    assert!(!finish(group.members()).unwrap().is_stale);
    assert!(!values.is_stale());
}

fn single_operations_fail(client: &Client, stored: &Instance) {
    let (counter, barrier) = (Counter::int64(client, "/count"), Barrier::new(client, "/up"));
    let (queue, election) = (Queue::new(client, "/jobs"), Election::latch(client, "/e"));
    let discovery = Discovery::new(client, "/services");
    let outcomes = [
        outcome(counter.get()),
        outcome(barrier.is_up()),
        outcome(queue.count()),
        outcome(election.leader()),
        outcome(election.participants()),
        outcome(discovery.services()),
        outcome(counter.add(1)),
        outcome(counter.set(1)),
        outcome(counter.compare_and_set(0, 1)),
        outcome(barrier.raise()),
        outcome(barrier.lift()),
        outcome(queue.put("job")),
        outcome(queue.try_take()),
        outcome(Mutex::new(client, "/lock").try_lock()),
        outcome(RwLock::new(client, "/lock").try_read()),
        outcome(Semaphore::new(client, "/permits", 1).try_acquire()),
        outcome(discovery.store(stored)),
        outcome(discovery.remove("search", "one")),
        outcome(Feed::open_or_create(client, "/new", 1)),
    ];
    assert_eq!(outcomes, ["ReadOnly"; 19]);
}

fn timeouts_of_zero_give_up(client: &Client) {
    let zero = Duration::ZERO;
    assert!(finish(Mutex::new(client, "/lock").lock_within(zero)).unwrap().is_none());
    assert!(finish(Queue::new(client, "/jobs").take_within(zero)).unwrap().is_none());
    assert!(finish(DoubleBarrier::new(client, "/round", 1).enter_within(zero)).unwrap().is_none());
    assert!(!finish(Barrier::new(client, "/down").wait_within(zero)).unwrap());
}

/// How a call ends, in a word.
fn outcome<T>(call: impl Future<Output = Result<T>>) -> &'static str {
    match finish(call).map_err(|error| error.client_kind()) {
        Ok(_) => "Ok",
        Err(Some(ErrorKind::ReadOnly)) => "ReadOnly",
        Err(_) => "another error",
    }
}
