//! `TokioEnsemble` in a test whose clock is paused.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::runtime::Builder;
use tokio::time::{Instant, sleep, timeout};
use zk_client::{Client, CreateMode, ErrorKind, EventKind, State, WatchMode, WatchUpdate};
use zk_recipes::{Hold, Mutex};
use zk_sim::{ServerConfig, TokioEnsemble};

const T: Duration = Duration::from_secs(30);
const HOUR: Duration = Duration::from_secs(3600);

async fn reaches(client: &Client, state: State) {
    let mut statuses = client.watch_status();
    while statuses.recv().await.unwrap().state != state {}
}

#[tokio::test(start_paused = true)]
async fn a_session_and_its_lock_last_for_an_hour_of_the_tests_clock() {
    // The client alone keeps the ensemble running.
    let client = TokioEnsemble::start().connect().await.unwrap();
    let guard = Mutex::new(&client, "/lock").lock().await.unwrap();
    assert!(timeout(HOUR, guard.in_doubt()).await.is_err());
    assert_eq!(client.stats().reconnects, 0);
}

#[tokio::test(start_paused = true)]
async fn a_partitioned_holder_doubts_before_its_rival_starts() {
    let zk = TokioEnsemble::start();
    let (first, second) = (zk.connect().await.unwrap(), zk.connect().await.unwrap());
    let guard = Mutex::new(&first, "/lock").lock().await.unwrap();
    let rival = tokio::spawn(async move { Mutex::new(&second, "/lock").lock().await });

    let start = Instant::now();
    zk.partition(&first);
    assert_eq!(guard.in_doubt().await, Hold::InDoubt);
    assert!(start.elapsed() > T / 2 && !rival.is_finished());
    assert!(rival.await.unwrap().unwrap().is_held());
    assert!((T..T * 21 / 20).contains(&start.elapsed()), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn what_a_short_partition_held_up_arrives_afterwards() {
    let zk = TokioEnsemble::start();
    let (client, other) = (zk.connect().await.unwrap(), zk.connect().await.unwrap());
    let (_, watch) = client.watch_exists("/theirs").await.unwrap();
    zk.partition(&client);
    let (create, watch) = (tokio::spawn(client.create("/ours", "")), tokio::spawn(watch));
    other.create("/theirs", "").await.unwrap();
    sleep(T / 3).await;
    assert!(other.exists("/ours").await.unwrap().is_none() && !watch.is_finished());

    zk.heal(&client);
    create.await.unwrap().unwrap();
    assert_eq!(watch.await.unwrap().unwrap().kind(), EventKind::Created);
    assert_eq!(client.stats().reconnects, 0);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_renews_its_session_stays_out_until_it_is_healed() {
    for fault in [TokioEnsemble::isolate, TokioEnsemble::partition] {
        let zk = TokioEnsemble::start();
        let client = zk.connect_with(zk.config().renew_session(true)).await.unwrap();
        fault(&zk, &client.chroot("/view").unwrap());
        sleep(10 * T).await;
        assert_eq!(zk.model(|model| model.sessions().len()), 0);
        zk.heal(&client);
        reaches(&client, State::Connected).await;
        assert_eq!(client.status().generation, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_isolated_client_knows_at_once_and_misses_no_change() {
    let zk = TokioEnsemble::start();
    let (client, other) = (zk.connect().await.unwrap(), zk.connect().await.unwrap());
    let (_, changed) = client.watch_exists("/flag").await.unwrap();
    let start = Instant::now();
    zk.isolate(&client);
    reaches(&client, State::Disconnected).await;
    assert_eq!(start.elapsed(), Duration::ZERO);
    other.create("/flag", "").await.unwrap();
    zk.heal(&client);
    assert_eq!(changed.await.unwrap().kind(), EventKind::Created);
}

#[tokio::test(start_paused = true)]
async fn a_link_can_be_cut_a_reply_lost_and_a_session_expired() {
    let zk = TokioEnsemble::start();
    let client = zk.connect().await.unwrap();
    let mut watch = client.add_watch("/", WatchMode::Recursive).await.unwrap();
    zk.cut_link(&client);
    assert!(matches!(watch.recv().await, Ok(WatchUpdate::Gap)));

    zk.lose_next_reply(&client);
    let lost = client.create_with("/member", "", CreateMode::Ephemeral).await;
    assert_eq!(lost.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert!(client.exists("/member").await.unwrap().is_some());

    zk.expire_session(&client);
    assert!(zk.model(|model| model.tree().get("/member").is_none()));
    reaches(&client, State::Expired).await;
}

#[tokio::test(start_paused = true)]
async fn any_connect_string_leads_to_the_ensemble_and_a_servers_name_to_that_server() {
    let zk = TokioEnsemble::start();
    zk.connect().await.unwrap().create("/app", "rooted").await.unwrap();
    for hosts in ["a.example:2181,b.example:2281/app", "127.0.0.1:2181/app", "[::1]:2181/app"] {
        let client = zk.connect_with(hosts).await.unwrap();
        assert_eq!(client.get_data("/").await.unwrap().data, "rooted");
    }
    for server in [2, 1, 0] {
        let client = zk.connect_with(format!("zk{server}")).await.unwrap();
        let session = client.session_id().unwrap().into();
        assert_eq!(zk.model(|model| model.owner_of(session)), Some(server));
        assert_eq!(zk.model(|model| model.sessions().last()), Some(session));
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_is_cut_off_from_the_others_puts_its_holder_in_doubt() {
    let config = ServerConfig { servers: 3, sync_limit: 1000, ..ServerConfig::default() };
    let zk = TokioEnsemble::with_config(config);
    let client = zk.connect_with("zk1").await.unwrap();
    let guard = Mutex::new(&client, "/lock").lock().await.unwrap();
    zk.model(|model| model.set_partitioned(1, true));
    guard.in_doubt().await;
    assert_eq!((client.state(), zk.model(|it| it.sessions().len())), (State::Connected, 1));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_never_stops_making_requests_does_not_stop_the_clock() {
    let client = TokioEnsemble::start().connect().await.unwrap();
    let reads = async { while client.exists("/").await.is_ok() {} };
    assert!(timeout(Duration::from_secs(1), reads).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn the_calendar_time_follows_the_tests_clock() {
    let client = TokioEnsemble::start().connect().await.unwrap();
    sleep(HOUR).await;
    let (_, stat) = client.create_with_stat("/now", "", CreateMode::Persistent).await.unwrap();
    let now = client.runtime().system_time().duration_since(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(now.as_millis(), stat.ctime as u128);
    assert_eq!(now.as_secs(), (ServerConfig::default().epoch + HOUR).as_secs());
}

#[tokio::test(start_paused = true)]
async fn the_last_handle_takes_its_session_and_every_task_along() {
    let zk = TokioEnsemble::start();
    drop(zk.connect().await.unwrap());
    sleep(Duration::from_millis(10)).await;
    assert_eq!(zk.model(|model| model.sessions().len()), 0);
    drop(zk);
    tokio::task::yield_now().await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}

#[tokio::test(start_paused = true)]
#[should_panic = "not made by this TokioEnsemble"]
async fn a_fault_for_another_ensembles_client_is_refused() {
    let (zk, other) = (TokioEnsemble::start(), TokioEnsemble::start());
    let (_own, foreign) = (zk.connect().await.unwrap(), other.connect().await.unwrap());
    zk.expire_session(&foreign);
}

#[tokio::test(start_paused = true)]
#[should_panic = "no live session"]
async fn a_fault_for_a_session_that_has_ended_is_refused() {
    let zk = TokioEnsemble::start();
    let client = zk.connect().await.unwrap();
    zk.expire_session(&client);
    zk.cut_link(&client);
}

/// A client that outlived the runtime would hold the test's thread up at its end.
#[test]
fn a_client_that_is_still_open_ends_with_the_runtime() {
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let adapter = runtime.block_on(async {
        let client = TokioEnsemble::start().connect().await.unwrap();
        let adapter = Arc::downgrade(client.runtime());
        tokio::spawn(async move { while client.exists("/").await.is_ok() {} });
        adapter
    });
    drop(runtime);
    assert_eq!(adapter.strong_count(), 0);
}
