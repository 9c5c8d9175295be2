//! Locks on an observer, where a lease that has lapsed takes a quarter of the timeout to come back.

use std::time::Duration;

use zk_client::{Client, Config};
use zk_recipes::Mutex;
use zk_sim::ServerConfig;
use zk_sim::simulation::{Process, Simulation, World};

const T: Duration = Duration::from_secs(30);

fn with_an_observer(scenario: impl AsyncFn(World)) {
    let (servers, observers, tick) = (4, 1, Duration::from_secs(2));
    let servers = ServerConfig { servers, observers, tick, ..ServerConfig::default() };
    Simulation::new().servers(servers).session_timeout(T).only(&[]).seeds(5).run(scenario);
}

async fn on_the_observer(process: &Process) -> Client {
    process.connect(Config::new("zk3")).await.unwrap()
}

#[test]
fn a_timeout_of_zero_gets_a_free_lock_although_the_lease_takes_long() {
    with_an_observer(async |world| {
        let client = on_the_observer(&world.process("idle")).await;
        world.sleep(2 * T).await;
        assert!(Mutex::new(&client, "/lock").lock_within(Duration::ZERO).await.unwrap().is_some());
    });
}

#[test]
fn a_timeout_of_zero_ends_although_the_lease_never_comes() {
    with_an_observer(async |world| {
        let process = world.process("idle");
        let client = on_the_observer(&process).await;
        world.sleep(2 * T).await;
        let (start, mutex) = (world.now(), Mutex::new(&client, "/lock"));
        let cut_off = async {
            world.sleep(Duration::from_secs(1)).await;
            process.isolate(2 * T);
        };
        let (guard, ()) =
            futures_lite::future::zip(mutex.lock_within(Duration::ZERO), cut_off).await;
        assert!(guard.unwrap().is_none());
        assert!(world.now() - start < T / 2, "{:?}", world.now() - start);
    });
}

#[test]
fn waiters_are_ready_for_their_turn_however_long_they_have_waited() {
    with_an_observer(async |world| {
        let first = on_the_observer(&world.process("first")).await;
        let guard = Mutex::new(&first, "/lock").lock().await.unwrap();
        let waiters = [(); 10].map(|()| {
            world.spawn("waiter", async |process| {
                let client = on_the_observer(&process).await;
                Mutex::new(&client, "/lock").lock().await.unwrap().release().await.unwrap();
            })
        });
        world.sleep(3 * T).await;
        let start = world.now();
        guard.release().await.unwrap();
        for waiter in waiters {
            waiter.await;
        }
        assert!(world.now() - start < T / 4, "{:?}", world.now() - start);
    });
}
