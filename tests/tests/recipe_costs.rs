//! What the recipes cost at size, counted in bytes, allocations and transactions on a real server.
//!
//! The sizes are a fifth of the full ones. For those:
//!
//! ```text
//! COST_PERCENT=100 cargo test -p zk-tests --test recipe_costs -- --nocapture
//! ```

use std::sync::{Mutex as StdMutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_lite::future::or;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio::task::{JoinSet, yield_now};
use zk_recipes::{Discovery, Instance, MemberChange, Mutex, Queue, ServiceType, write_many};
use zk_tests::{PATIENCE, Server, SlowLink, size_from_env};
use zk_tokio::{Client, Op};

/// Clients on the calling thread, whose allocations are counted, and the server for them alone.
struct Rig {
    runtime: Runtime,
    root: String,
    client: Client,
    _turn: MutexGuard<'static, ()>,
}

impl Rig {
    fn new() -> Self {
        static ONE_AT_A_TIME: StdMutex<()> = StdMutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let (server, root) = (Server::shared(), Server::shared().subtree("costs"));
        let client = runtime.block_on(zk_tokio::connect(server.hosts() + &root)).unwrap();
        Self { runtime, root, client, _turn }
    }

    fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE * 4, work).await.unwrap() })
    }

    fn connect(&self, hosts: String) -> Client {
        self.run(zk_tokio::connect(hosts + &self.root)).unwrap()
    }

    /// The number of transactions so far, this one included. A failed one counts too.
    fn transactions(&self) -> usize {
        self.run(self.client.set_data("/", "")).unwrap().mzxid as usize
    }

    fn fill_queue(&self, items: usize) -> Queue {
        let (queue, items) = (Queue::new(&self.client, "/jobs"), Vec::from_iter(0..items));
        for items in items.chunks(1000) {
            let items = items.iter().map(usize::to_string);
            self.run(queue.put_all(items, Queue::DEFAULT_PRIORITY)).unwrap();
        }
        queue
    }
}

fn size(full: usize) -> usize {
    full * size_from_env("COST_PERCENT", 20) / 100
}

async fn consume_one(queue: &Queue) -> String {
    let delivery = queue.take().await.unwrap();
    let item = delivery.data().to_str().unwrap().to_owned();
    delivery.consume().await.unwrap();
    item
}

#[test]
fn tasks_that_wait_for_one_lock_take_memory_in_proportion() {
    let (rig, tasks) = (Rig::new(), size(3000));
    let mutex = Mutex::new(&rig.client, "/lock");
    let first = rig.run(mutex.lock()).unwrap();
    let heap = allocation_counter::measure(|| {
        rig.run(async {
            let mut waiters = JoinSet::new();
            for mutex in vec![mutex.clone(); tasks] {
                waiters.spawn(async move { mutex.lock().await.unwrap().release().await.unwrap() });
            }
            // Each watches its own node and two ahead, but the first has only one ahead.
            while rig.client.stats().watches < 3 * tasks {
                yield_now().await;
            }
            drop(first);
            waiters.join_all().await;
        })
    });
    println!("{tasks} waiters: {} kB of heap at the peak", heap.bytes_max / 1000);
    // That is 30 MB at the full size. The fixed part is for the connection's buffers.
    assert!(heap.bytes_max < 9_600 * tasks as u64 + 1_200_000);
}

#[test]
fn a_take_from_a_long_queue_receives_little_and_respects_priorities() {
    let (rig, items, takes) = (Rig::new(), size(100_000), size(1000));
    let (queue, other) = (rig.fill_queue(items), rig.connect(Server::shared().hosts()));
    let (before, started) = (rig.client.stats().bytes_received, Instant::now());
    rig.run(async {
        let other = Queue::new(&other, "/jobs");
        for number in 0..takes / 2 {
            assert_eq!(consume_one(&queue).await, number.to_string());
            other.put_with_priority("urgent", (number % 100) as u16).await.unwrap();
            assert_eq!(consume_one(&queue).await, "urgent");
        }
    });
    let each = (rig.client.stats().bytes_received - before) / takes as u64;
    println!("{takes} takes of {items} items: {each} bytes each, in {:.2?}", started.elapsed());
    assert!(each < 20_000);
}

#[test]
fn a_distant_worker_does_not_go_through_what_another_has_drained() {
    let (rig, items) = (Rig::new(), size(1000));
    let link = SlowLink::new(Server::shared().addr(), u32::MAX, Duration::from_millis(50));
    let (distant, near) = (Queue::new(&rig.connect(link.hosts()), "/jobs"), rig.fill_queue(0));
    assert!(rig.run(distant.try_take()).unwrap().is_none());
    let (taken, mut taken_at) = mpsc::unbounded_channel();
    rig.runtime.spawn(async move {
        loop {
            let delivery = distant.take().await.unwrap();
            if *delivery.data() == "last" {
                taken.send(Instant::now()).unwrap();
            }
            delivery.consume().await.unwrap();
        }
    });
    rig.fill_queue(items);
    rig.run(async {
        while near.count().await.unwrap() > 0 {
            if let Some(delivery) = near.try_take().await.unwrap() {
                delivery.consume().await.unwrap();
            }
        }
    });
    let (before, put_at) = (rig.transactions(), Instant::now());
    rig.run(near.put("last")).unwrap();
    let took = rig.run(taken_at.recv()).unwrap() - put_at;
    let transactions = rig.transactions() - before - 1;
    println!("after {items} items, the next took {took:.0?} and {transactions} transactions");
    assert!(transactions < 10);
}

#[test]
fn fifty_workers_take_few_transactions_for_each_item() {
    // Idle workers keep out of each other's way by pausing, which works less well on a busy machine.
    for (arrival, at_once, most) in [("waiting", true, 5.0), ("put one by one", false, 20.0)] {
        let (rig, items) = (Rig::new(), size(2500));
        let clients = [(); 50].map(|()| rig.connect(Server::shared().hosts()));
        let (before, started) = (rig.transactions(), Instant::now());
        let queue = rig.fill_queue(if at_once { items } else { 0 });
        let (done, mut consumed) = mpsc::unbounded_channel();
        let mut workers = JoinSet::new();
        for client in &clients {
            let (queue, done) = (Queue::new(client, "/jobs"), done.clone());
            let work = async move { while done.send(consume_one(&queue).await).is_ok() {} };
            workers.spawn_on(work, rig.runtime.handle());
        }
        let mut all = Vec::new();
        for number in 0..items {
            if !at_once {
                rig.run(queue.put(number.to_string())).unwrap();
            }
            all.push(rig.run(consumed.recv()).unwrap().parse::<usize>().unwrap());
        }
        let each = (rig.transactions() - before) as f64 / items as f64;
        println!(
            "{items} items {arrival}: {each:.2} transactions each, in {:.2?}",
            started.elapsed()
        );
        all.sort_unstable();
        assert!(all.into_iter().eq(0..items) && each < most);
        drop(workers);
        clients.iter().for_each(|client| rig.run(client.close()).unwrap());
    }
}

#[test]
fn a_departure_from_a_large_roster_costs_little() {
    let (rig, instances) = (Rig::new(), size(3000));
    let discovery = Discovery::new(&rig.client, "/");
    let mut instance = Instance::new("search", "0").at("192.0.2.1", 80);
    instance.service_type = ServiceType::Permanent;
    rig.run(discovery.store(&instance)).unwrap();
    let json = rig.run(rig.client.get_data("/search/0")).unwrap().data;
    let others: Vec<_> =
        (1..instances).map(|n| Op::create(format!("/search/{n}"), &json)).collect();
    rig.run(write_many(&rig.client, &others)).unwrap();

    let mut rosters = discovery.watch("search").unwrap();
    let earlier = rig.run(rosters.recv()).unwrap();
    let heap = allocation_counter::measure(|| {
        let delete =
            async { (rig.client.delete("/search/7").await, std::future::pending().await).1 };
        let roster = rig.run(or(delete, rosters.recv())).unwrap();
        assert!(matches!(roster.changes(), [MemberChange::Left(left)] if left.name == "7"));
        assert_eq!((earlier.members.len(), roster.members.len()), (instances, instances - 1));
    });
    println!("one of {instances} instances leaves: {} allocations", heap.count_total);
    assert!(heap.count_total < 100);
}
