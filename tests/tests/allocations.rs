//! How often the client allocates in a steady state, against a real server.
//!
//! The counter sees one thread, so the driver and the caller share it.

use std::sync::Arc;

use zk_client::{Client, Config, Op, WatchMode, WatchUpdate};
use zk_tests::Server;

const REQUESTS: u64 = 1000;
/// For what does not grow with the requests: a list of futures, a timer, a fresh read buffer.
const FIXED: u64 = REQUESTS / 10;

#[test]
fn a_pipelined_read_allocates_only_its_data() {
    for coalesce in [false, true] {
        on_both_adapters(coalesce, |rig| {
            rig.run(rig.client.set_data("/", [7; 100])).unwrap();
            let count = rig.count(async |client| {
                for read in (0..REQUESTS).map(|_| client.get_data("/")).collect::<Vec<_>>() {
                    assert_eq!(read.await.unwrap().data.len(), 100);
                }
            });
            assert!((REQUESTS..=REQUESTS + FIXED).contains(&count), "{count}");
        });
    }
}

#[test]
fn a_write_and_its_event_allocate_nothing() {
    on_both_adapters(false, |rig| {
        // At the server's root, since a chroot makes a copy of each event's path.
        let (client, path) = (&rig.unrooted, rig.client.root());
        let mut watch = rig.run(client.add_watch(path, WatchMode::Persistent)).unwrap();
        let count = rig.count(async |_| {
            for write in (0..REQUESTS).map(|_| client.set_data(path, "x")).collect::<Vec<_>>() {
                write.await.unwrap();
                assert!(matches!(watch.recv().await, Ok(WatchUpdate::Event(_))));
            }
        });
        assert!(count <= FIXED, "{count}");
    });
}

#[test]
fn a_list_of_ten_thousand_children_takes_at_most_five_allocations() {
    const LISTS: u64 = 20;
    on_both_adapters(false, |rig| {
        let creates: Vec<_> = (0..10_000).map(|n| Op::create(format!("/{n:016}"), "")).collect();
        for batch in creates.chunks(1000) {
            rig.run(rig.client.multi(batch)).unwrap();
        }
        let count = rig.count(async |client| {
            for _ in 0..LISTS {
                assert_eq!(client.get_children("/").await.unwrap().iter().count(), 10_000);
            }
        });
        assert!((LISTS..=5 * LISTS).contains(&count), "{count}");
    });
}

enum Executor {
    Tokio(tokio::runtime::Runtime),
    Smol(Arc<smol::Executor<'static>>),
}

struct Rig {
    /// Under a node of the test's own.
    client: Client,
    unrooted: Client,
    executor: Executor,
}

impl Rig {
    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        match &self.executor {
            Executor::Tokio(runtime) => runtime.block_on(work),
            // This leaves the reactor, which allocates for each wake-up, to a thread of its own.
            Executor::Smol(executor) => futures_lite::future::block_on(executor.run(work)),
        }
    }

    /// The allocations of `work`, once a first run has grown the buffers.
    fn count(&self, mut work: impl AsyncFnMut(&Client)) -> u64 {
        self.run(work(&self.client));
        allocation_counter::measure(|| self.run(work(&self.client))).count_total
    }
}

fn on_both_adapters(coalesce: bool, test: impl Fn(&Rig)) {
    let server = Server::shared();
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for executor in [Executor::Tokio(tokio), Executor::Smol(Arc::default())] {
        let config = Config::new(server.hosts()).coalesce_reads(coalesce);
        let unrooted = match &executor {
            Executor::Tokio(runtime) => {
                Client::start(zk_tokio::Tokio::from(runtime.handle().clone()), config)
            }
            Executor::Smol(executor) => Client::start(zk_smol::Smol::from(executor), config),
        }
        .unwrap();
        let client = unrooted.chroot(&server.subtree("allocations")).unwrap();
        test(&Rig { client, unrooted, executor });
    }
}
