//! A server that survives some reads singly, with 128 MiB to spare, survives them batched.

use zk_recipes::{TreeCache, read_many};
use zk_smol::{Client, Config, Op, Wait};
use zk_tests::{PATIENCE, Server, Setup};

/// What the server needs for the tree and for single reads of it, as the first test shows.
const HEAP_FOR_SINGLE_READS: usize = 64;
const LARGEST: usize = 1_048_000;
/// The server's buffer starts at the size of the first result and doubles. This one leaves it at
/// almost twice the size of a full batch.
const MIDDLING: usize = 620_000;
const LARGE_NODES: usize = 8;

#[test]
fn the_reads_fit_a_small_heap_singly() {
    read_everything(HEAP_FOR_SINGLE_READS, false);
}

#[test]
fn batched_they_need_less_than_128_mib_more() {
    read_everything(HEAP_FOR_SINGLE_READS + 128, true);
}

fn read_everything(heap_mib: usize, coalesce: bool) {
    let setup = Setup::default().jvm_flag(format!("-Xmx{heap_mib}m"));
    let server = Server::start_with(&setup.jvm_flag("-XX:+ExitOnOutOfMemoryError"));
    let config = Config::new(server.hosts()).session_timeout(PATIENCE).coalesce_reads(coalesce);
    let client = zk_smol::connect(config).wait().unwrap();
    client.create("/small", "").wait().unwrap();
    client.create("/middling", vec![1; MIDDLING]).wait().unwrap();
    for n in 0..LARGE_NODES {
        client.create(&format!("/large-{n}"), vec![2; LARGEST]).wait().unwrap();
    }
    client.create("/wide", "").wait().unwrap();
    let children: Vec<_> = (0..2000).map(|n| Op::create(format!("/wide/{n:0200}"), "")).collect();
    client.multi(&children).wait().unwrap();

    let hot = |_| ("/large-0".to_owned(), LARGEST);
    let mixed = |n: usize| match n % 20 {
        0 => ("/middling".to_owned(), MIDDLING),
        _ => (format!("/large-{}", n % LARGE_NODES), LARGEST),
    };
    for pattern in [hot, mixed] {
        read_after_small_ones(&client, (0..200).map(pattern));
    }
    let listings: Vec<_> = (0..100).map(|_| client.get_children("/wide")).collect();
    listings.into_iter().for_each(|listing| assert_eq!(listing.wait().unwrap().len(), 2000));
    let paths = (0..1200).map(|n| if n < 1100 { "/small" } else { "/large-0" });
    assert!(read_many(&client, paths).wait().unwrap().iter().all(Result::is_ok));
    let cache = TreeCache::start(&client, "/");
    cache.loaded().wait().unwrap();
    assert!(cache.snapshot().iter().count() > 2000 + LARGE_NODES);
    assert!(server.is_running() && client.stats().reconnects == 0);
}

/// The small reads make the client send the largest batches that it ever does.
fn read_after_small_ones(client: &Client, nodes: impl Iterator<Item = (String, usize)>) {
    let small = (0..300).map(|_| ("/small".to_owned(), 0));
    for burst in [Vec::from_iter(small), Vec::from_iter(nodes)] {
        let calls: Vec<_> = burst.iter().map(|(path, _)| client.get_data(path)).collect();
        for (call, (_, size)) in calls.into_iter().zip(burst) {
            assert_eq!(call.wait().unwrap().data.len(), size);
        }
    }
}
