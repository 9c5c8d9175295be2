//! A holder's own requests on a slow link do not put its guard in doubt.
//!
//! Each load takes longer than a whole lease, which is 20 s. For larger ones:
//!
//! ```text
//! LOAD_LARGE_READS=40 LOAD_SMALL_READS=100000 LOAD_CACHED_NODES=30 \
//!     cargo test -p zk-tests --test recipes load:: -- --nocapture
//! ```

use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::or;
use zk_recipes::{Error, Mutex, TreeCache, delete_tree};
use zk_smol::{Client, Config, FirstConnect, Wait};
use zk_tests::{PATIENCE, Server, SlowLink, needs, size_from_env, wait_until};

use crate::site::{Done, SHORT_SESSION, Site, connect};

const MEGABYTE: usize = 1_000_000;

#[test]
fn a_contender_whose_lease_can_never_be_valid_gives_up_its_place() {
    let site = Site::persistent();
    let link = SlowLink::new(Server::shared().addr(), 10_000_000, Duration::from_millis(1_800));
    let config = Config::new(link.hosts()).session_timeout(2 * SHORT_SESSION);
    let client =
        connect(config.attempt_timeout(PATIENCE).first_connect(FirstConnect::Within(PATIENCE)));
    // The lease of a new session is good for a while.
    wait_until("the lease to run out", || client.lease().is_some_and(|end| end < Instant::now()));
    let error = Mutex::new(&client, &site.path).lock().done().unwrap_err();
    assert!(matches!(error, Error::LeaseTooShort { .. }), "{error}");
    site.await_children(0);
}

/// The loads mostly wait, so they run side by side.
#[test]
fn a_guard_stays_held_behind_its_own_reads() {
    thread::scope(|scope| {
        scope.spawn(large_pipelined_reads);
        scope.spawn(small_reads_that_await_room);
        scope.spawn(|| needs([3, 6], a_cache_of_large_nodes));
    });
}

fn large_pipelined_reads() {
    let site = Site::new();
    site.client.create(&site.path, vec![0; MEGABYTE]).done().unwrap();
    hold_during(&site, 10_000_000, async |client| {
        let reads = 0..size_from_env("LOAD_LARGE_READS", 26);
        for read in reads.map(|_| client.get_data(&site.path)).collect::<Vec<_>>() {
            assert_eq!(read.await.unwrap().data.len(), MEGABYTE);
        }
    });
}

fn small_reads_that_await_room() {
    let site = Site::new();
    site.client.create(&site.path, [0; 100]).done().unwrap();
    hold_during(&site, 2_000_000, async |client| {
        let mut reads = Vec::new();
        for _ in 0..size_from_env("LOAD_SMALL_READS", 27_000) {
            client.ready().await;
            reads.push(client.get_data(&site.path));
        }
        for read in reads {
            assert_eq!(read.await.unwrap().data.len(), 100);
        }
    });
}

fn a_cache_of_large_nodes() {
    let (site, nodes) = (Site::persistent(), size_from_env("LOAD_CACHED_NODES", 26));
    for index in 0..nodes {
        site.client.create(&site.below(&format!("/{index}")), vec![0; MEGABYTE]).done().unwrap();
    }
    hold_during(&site, 10_000_000, async |client| {
        let cache = TreeCache::start(client, &site.path);
        cache.loaded().await.unwrap();
        assert_eq!(cache.snapshot().len(), 1 + nodes);
    });
    delete_tree(&site.client, &site.path).done().unwrap();
}

fn hold_during(site: &Site, bits_per_second: u32, load: impl AsyncFnOnce(&Client)) {
    let link = SlowLink::new(Server::shared().addr(), bits_per_second, Duration::from_millis(100));
    let client = connect(link.hosts());
    let guard = Mutex::new(&client, &site.below("-lock")).lock().done().unwrap();
    let started = Instant::now();
    let doubt = or(async { Some(guard.in_doubt().await) }, async { (load(&client).await, None).1 });
    let (doubt, took) = (doubt.wait(), started.elapsed());
    println!("{} bytes at {bits_per_second} bit/s took {took:?}", client.stats().bytes_received);
    assert_eq!(doubt, None, "after {took:?}");
    assert!(took > client.status().timeout * 2 / 3, "the lease needed no renewal");
}
