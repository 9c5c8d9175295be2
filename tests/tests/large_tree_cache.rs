//! A large tree cache against a real server. It prints what loading costs.
//!
//! `CACHE_NODES` is the size, and `CACHE_FANOUT` the number of leaves below each branch. By default
//! all share one parent, and are more than a 16-bit counter holds.

use std::time::{Duration, Instant};

use tokio::runtime::Builder;
use zk_recipes::TreeCache;
use zk_tests::{Server, Setup, size_from_env};
use zk_tokio::{Client, Config, Op};

const VALUE_BYTES: usize = 100;

#[test]
fn a_large_tree_is_loaded_whole() {
    let size = size_from_env("CACHE_NODES", 70_000);
    let fanout = size_from_env("CACHE_FANOUT", size);
    let path = |number: usize| match (number / (fanout + 1), number % (fanout + 1)) {
        (branch, 0) => format!("/tree/{branch}"),
        (branch, leaf) => format!("/tree/{branch}/leaf-{leaf}"),
    };
    let setup = Setup::default().jvm_flag("-Xmx1g").jvm_flag("-XX:TieredStopAtLevel=4");
    let server = Server::start_with(&setup);
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let config = Config::new(server.hosts()).session_timeout(Duration::from_secs(40));
    let client = runtime.block_on(zk_tokio::connect(config)).unwrap();
    runtime.block_on(plant(&client, (0..size).map(path)));

    for load in 1..=size_from_env("CACHE_LOADS", 1) {
        let (started, mut cache) = (Instant::now(), None);
        let heap = allocation_counter::measure(|| {
            runtime.block_on(cache.insert(TreeCache::start(&client, "/tree")).loaded()).unwrap();
        });
        let (time, peak, kept) =
            (started.elapsed(), heap.bytes_max >> 20, heap.bytes_current >> 20);
        println!("load {load}: {size} nodes in {time:.2?}, peak heap {peak} MiB, kept {kept} MiB");

        let snapshot = cache.unwrap().snapshot();
        assert_eq!(snapshot.len(), size + 1);
        for path in (0..size).map(path) {
            assert_eq!(snapshot.get(&path).unwrap().data, &value(&path));
        }
        // Lets the cache's task end, so that the next load is measured alone.
        runtime.block_on(client.sync("/")).unwrap();
    }
}

async fn plant(client: &Client, paths: impl Iterator<Item = String>) {
    client.create("/tree", "").await.unwrap();
    let creates: Vec<_> = paths.map(|path| Op::create(&path, value(&path))).collect();
    for batch in creates.chunks(1000) {
        client.multi(batch).await.unwrap();
    }
}

fn value(path: &str) -> String {
    format!("{path:.<VALUE_BYTES$}")
}
