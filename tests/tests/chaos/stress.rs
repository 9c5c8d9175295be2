//! Many threads on one client, since the simulator runs on one thread and sees no races.
//!
//! `STRESS_ROUNDS` is the number of rounds that each thread does.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use zk_tests::{PATIENCE, Proxy, Server, size_from_env, wait_until};
use zk_tokio::{Client, Config, ErrorKind, Result, Wait, WatchMode};

use crate::adapters::Adapters;
use crate::context::{ensure, retry_interrupted, within};

const THREADS: usize = 8;
const BURST: usize = 4;

#[test]
fn threads_that_share_a_client_get_their_own_answers_and_leave_nothing_behind() {
    let (server, adapters) = (Server::shared(), Adapters::new());
    for adapter in 0..2 {
        let proxy = Proxy::new(server.addr());
        let config = Config::new(proxy.hosts() + &server.subtree("stress"));
        // So low that threads often wait for room.
        let client =
            adapters.connect(adapter, config.max_outstanding_requests(2 * THREADS * BURST));
        let done = AtomicUsize::new(0);
        thread::scope(|scope| {
            for index in 0..THREADS {
                let (client, proxy, done) = (client.clone(), &proxy, &done);
                scope.spawn(move || {
                    let own = format!("/{index}");
                    ensure(&client, &own);
                    for _ in 0..rounds() {
                        match finish(round(&client, &own)) {
                            Ok(()) => _ = done.fetch_add(1, Ordering::Relaxed),
                            Err(error) if error.kind() == ErrorKind::QueueFull => {}
                            Err(error) => assert!(error.kind().is_connection_loss(), "{error}"),
                        }
                        if fastrand::usize(..400) == 0 {
                            proxy.cut();
                        }
                    }
                });
            }
        });

        let (done, status) = (done.into_inner(), client.status());
        println!("{done} whole rounds over {} connections", status.connections);
        assert!(done > THREADS * rounds() / 2, "only {done} rounds went through");
        wait_until("the client to hold nothing", || {
            let stats = client.stats();
            (stats.outstanding_requests, stats.outstanding_bytes, stats.watches) == (0, 0, 0)
        });
        retry_interrupted(|| client.sync("/"));
        let session = status.session_id.unwrap().into();
        wait_until("the server's watches to go", || server.watched_paths(session).is_empty());
    }
}

#[test]
fn every_request_and_watch_ends_when_the_session_is_closed_under_it() {
    let adapters = Adapters::new();
    for attempt in 0..rounds() / 10 {
        let client = adapters.connect(attempt, Config::new(Server::shared().hosts()));
        race_with_callers(&client, || finish(client.close()).unwrap());
    }
}

#[test]
fn every_request_and_watch_ends_when_the_runtime_is_dropped_under_it() {
    for _ in 0..rounds() / 10 {
        let adapters = Adapters::new();
        let client = adapters.connect(0, Config::new(Server::shared().hosts()));
        race_with_callers(&client, || drop(adapters));
    }
}

/// One use of the client, picked at random. Only this thread writes to `own`.
async fn round(client: &Client, own: &str) -> Result<()> {
    client.ready().await;
    match fastrand::u8(..6) {
        0 => {
            let calls: Vec<_> = (0..BURST).map(|_| client.set_data(own, own)).collect();
            let mut versions = Vec::new();
            for call in calls.into_iter().rev() {
                versions.push(call.await?.version);
            }
            assert!(versions.is_sorted_by(|later, earlier| later > earlier), "{versions:?}");
        }
        1 => {
            let (_, watch) = client.watch_data(own).await?;
            client.set_data(own, own).await?;
            let event = watch.try_recv().expect("the event comes before the reply")?;
            assert_eq!(event.path(), own);
        }
        2 => {
            let mode = fastrand::choice([WatchMode::Persistent, WatchMode::Recursive]).unwrap();
            let mut watch = client.add_watch("/", mode).await?;
            let _also_on_the_shared_node = client.watch_data("/").await?;
            client.set_data("/", "").await?;
            watch.try_recv().expect("the event or a gap comes before the reply")?;
        }
        3 => {
            // The watch is fired, and so woken, by whichever thread writes next.
            let (_, watch) = client.watch_exists("/").await?;
            let write = client.set_data("/", "");
            futures_lite::future::try_zip(watch, write).await?;
        }
        4 => {
            drop((client.watch_data("/"), client.add_watch(own, WatchMode::Persistent)));
            _ = futures_lite::future::poll_once(client.watch_exists(own)).await;
            client.events().recv().await.expect("the current status");
        }
        _ => {
            let (write, read) = (client.set_data(own, own), client.pinned().get_data(own));
            let (node, stat) = (read.await?, write.await?);
            assert_eq!((node.stat, node.data.to_str()), (stat, Ok(own)));
        }
    }
    Ok(())
}

/// Calls `end` while other threads are in the middle of requests.
fn race_with_callers(client: &Client, end: impl FnOnce()) {
    let start = Barrier::new(THREADS + 1);
    let keep_calling = || {
        let (_, watch) = finish(client.watch_exists("/never")).unwrap();
        start.wait();
        let error = loop {
            if let Err(error) = finish(client.exists("/")) {
                break error;
            }
        };
        assert!(matches!(error.kind(), ErrorKind::Closed | ErrorKind::OutcomeUnknown), "{error}");
        assert_eq!(finish(watch).unwrap_err().kind(), ErrorKind::Closed);
    };
    thread::scope(|scope| {
        (0..THREADS).for_each(|_| _ = scope.spawn(keep_calling));
        start.wait();
        (0..fastrand::u8(..4)).for_each(|_| _ = client.exists("/").wait());
        end();
    });
    assert!(client.status().is_final);
}

#[track_caller]
fn finish<T>(future: impl Future<Output = T>) -> T {
    within(PATIENCE, future).expect("a future was never woken")
}

fn rounds() -> usize {
    size_from_env("STRESS_ROUNDS", 300)
}
