//! Large sizes against a real server. Each scenario runs at a tenth of its size and at the whole:
//! time and memory must grow in proportion, and the memory must come back while the client lives.
//!
//! `SCALE_PERCENT` scales all sizes; 100 is the full run.

mod measure;

use std::sync::LazyLock;
use std::time::Duration;

use zk_sim::model::Ensemble;
use zk_test_support::frames;
use zk_tests::{Proxy, Server, Setup};
use zk_tokio::{Client, Config, EventKind, Op};

use crate::measure::{Meter, grows_linearly};

static SERVER: LazyLock<Server> =
    LazyLock::new(|| Server::start_with(&Setup::default().jvm_flag("-Xmx1g")));

#[test]
fn watches_are_restored_after_a_cut() {
    grows_linearly("watches", 100_000, |meter, size| {
        let (root, proxy) = (SERVER.subtree("watches"), Proxy::new(SERVER.addr()));
        let (other, client) =
            (connect(meter, &SERVER.hosts(), &root), connect(meter, &proxy.hosts(), &root));
        meter.block_on(in_batches(&other, (0..size).map(|n| Op::create(child(n), ""))));
        let change = |from| (from..size).step_by(2).map(|n| Op::set_data(child(n), "new"));

        meter.measure(async {
            let calls: Vec<_> = (0..size).map(|n| client.watch_data(&child(n))).collect();
            let mut watches = Vec::with_capacity(size);
            for call in calls {
                watches.push(call.await.unwrap().1);
            }
            // Half are replayed by the restore, and half must be armed again.
            proxy.sever();
            in_batches(&other, change(0)).await;
            proxy.heal();
            let mut statuses = client.watch_status();
            while statuses.recv().await.unwrap().connections < 2 {}
            client.sync("/").await.unwrap();
            let fired = watches.iter().map(|watch| watch.try_recv().is_some());
            assert!(fired.eq((0..size).map(|n| n % 2 == 0)));

            in_batches(&other, change(1)).await;
            for (n, watch) in watches.into_iter().enumerate() {
                let event = watch.await.unwrap();
                assert_eq!((event.kind(), event.path()), (EventKind::DataChanged, &*child(n)));
            }
            client.sync("/").await.unwrap();
        });
        assert_eq!((client.stats().watches, SERVER.watch_count()), (0, 0));
    });
}

#[test]
fn pipelined_requests_keep_their_order_and_the_session() {
    grows_linearly("requests", 1_000_000, |meter, size| {
        let client = connect(meter, &SERVER.hosts(), &SERVER.subtree("requests"));
        meter.measure(async {
            let group = |_| (client.set_data("/", "x"), [(); 9].map(|()| client.get_data("/")));
            let groups: Vec<_> = (0..size / 10).map(group).collect();
            for (version, (write, reads)) in (1..).zip(groups) {
                assert_eq!(write.await.unwrap().version, version);
                for read in reads {
                    assert_eq!(read.await.unwrap().stat.version, version);
                }
            }
            client.sync("/").await.unwrap();
        });
        assert_eq!(client.status().connections, 1);
    });
}

#[test]
fn a_huge_listing_arrives_whole() {
    grows_linearly("children", 200_000, |meter, size| {
        let client = connect(meter, &SERVER.hosts(), &SERVER.subtree("children"));
        meter.block_on(in_batches(&client, (0..size).map(|n| Op::create(child(n), ""))));
        meter.measure(async {
            let children = client.get_children("/").await.unwrap();
            let numbers =
                children.iter().map(|name| name["node-".len()..].parse::<usize>().unwrap());
            assert_eq!((children.len(), numbers.sum()), (size, (0..size).sum::<usize>()));
            drop(children);
            client.sync("/").await.unwrap();
        });
    });
}

#[test]
fn one_process_holds_many_sessions() {
    grows_linearly("sessions", 1000, |meter, size| {
        let root = SERVER.subtree("sessions");
        let observer = connect(meter, &SERVER.hosts(), &root);
        meter.measure(async {
            let mut clients = Vec::with_capacity(size);
            for n in 0..size {
                let client = zk_tokio::connect(SERVER.hosts() + &root).await.unwrap();
                client.create_with(&child(n), "", zk_tokio::CreateMode::Ephemeral).await.unwrap();
                clients.push(client);
            }
            assert_eq!(observer.count_descendants("/").await.unwrap(), size);
            assert!(clients.iter().all(|client| client.status().connections == 1));
            for closed in clients.into_iter().map(|client| client.close()).collect::<Vec<_>>() {
                closed.await.unwrap();
            }
            assert_eq!(observer.count_descendants("/").await.unwrap(), 0);
        });
    });
}

#[test]
fn the_model_holds_a_large_tree() {
    grows_linearly("model nodes", 500_000, |meter, size| {
        meter.measure(async {
            let mut model = Ensemble::new(zk_sim::ServerConfig::default());
            let link = model.connect(0).unwrap();
            model.receive(link, &frames::Handshake::default().request(0));
            for n in 0..size {
                let (path, acl) = (child(n), vec![(31, "world", "anyone")]);
                let create =
                    frames::Op::Create { opcode: 1, path, data: None, acl, flags: 0, ttl: 0 };
                model.receive(link, &create.frame(1));
                while model.poll_output().is_some() {}
            }
            assert_eq!(model.tree().get("/").unwrap().children().len(), size + 1);
        });
    });
}

fn connect(meter: &Meter, hosts: &str, root: &str) -> Client {
    let config = Config::new(format!("{hosts}{root}")).session_timeout(Duration::from_secs(20));
    meter.block_on(zk_tokio::connect(config)).unwrap()
}

async fn in_batches(client: &Client, mut ops: impl Iterator<Item = Op>) {
    loop {
        let batch: Vec<_> = ops.by_ref().take(500).collect();
        if batch.is_empty() {
            return;
        }
        client.multi(&batch).await.unwrap();
    }
}

fn child(number: usize) -> String {
    format!("/node-{number:07}")
}
