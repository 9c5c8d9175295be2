//! Exact situations, on virtual time, in which a holder's knowledge is at stake.

use std::time::Duration;

use futures_lite::future::{poll_once, zip};
use zk_client::{Client, ErrorKind, Op, State};
use zk_recipes::{Election, EphemeralNode, Guard, Hold, Mutex, NodeName, Role};
use zk_sim::simulation::{Direction, Process, Simulation, World};

use crate::stage::actor;

fn scripted(scenario: impl AsyncFn(World)) {
    Simulation::new().seeds(5).only(&[]).run(scenario);
}

async fn holder(world: &World) -> (Process, Client, Guard) {
    let (process, client) = actor(world, "holder").await;
    let guard = Mutex::new(&client, "/lock").lock().await.unwrap();
    (process, client, guard)
}

#[test]
fn a_paused_holder_is_in_doubt_before_its_client_has_noticed() {
    scripted(async |world| {
        let (process, client, guard) = holder(&world).await;
        process.pause(2 * world.session_timeout());
        let rival = actor(&world, "rival").await.1;
        let next = Mutex::new(&rival, "/lock").lock().await.unwrap();
        assert_eq!(guard.state(), Hold::InDoubt);
        // Asking for the state makes the client notice, although its driver is still paused.
        assert_ne!(client.state(), State::Connected);
        assert!(next.token() > guard.token());
        guard.lost().await;
    });
}

#[test]
fn doubt_comes_a_third_of_the_timeout_before_the_next_holder() {
    for direction in [Direction::ToServer, Direction::ToClient] {
        scripted(async |world| {
            let (process, _client, guard) = holder(&world).await;
            let rival = Mutex::new(&actor(&world, "rival").await.1, "/lock");
            process.black_hole(direction, 4 * world.session_timeout());
            let doubted = async { (guard.in_doubt().await, world.now()) };
            let acquired = async { rival.lock().await.map(|_| world.now()).unwrap() };
            let ((state, doubted), acquired) = zip(doubted, acquired).await;
            assert_eq!(state, Hold::InDoubt);
            assert!(acquired >= doubted + world.session_timeout() / 3);
        });
    }
}

#[test]
fn slow_replies_end_the_lease_and_renew_it_without_a_disconnect() {
    scripted(async |world| {
        let (process, client, guard) = holder(&world).await;
        let timeout = world.session_timeout();
        // This reply comes late, so it shows that the link lives, but only that the session did.
        process.black_hole(Direction::ToClient, timeout * 3 / 10);
        client.exists("/").await.unwrap();
        process.black_hole(Direction::ToClient, timeout / 2);
        let end = guard.held_until().unwrap();
        assert_eq!(guard.in_doubt().await, Hold::InDoubt);
        // The simulator's timers fire a little late, as real ones do.
        assert!((end..end + Duration::from_millis(1)).contains(&world.now()));
        assert_eq!((guard.settled().await, client.status().connections), (Hold::Held, 1));
    });
}

#[test]
fn a_disconnect_is_reported_even_if_it_is_over_when_the_holder_looks() {
    scripted(async |world| {
        let (process, _client, guard) = holder(&world).await;
        let mut doubt = Box::pin(guard.in_doubt());
        assert_eq!(poll_once(&mut doubt).await, None);
        process.cut_links();
        world.sleep(world.session_timeout()).await;
        assert_eq!((doubt.await, guard.state()), (Hold::InDoubt, Hold::Held));
    });
}

#[test]
fn nothing_is_held_once_a_close_has_begun() {
    scripted(async |world| {
        let (_process, client, guard) = holder(&world).await;
        let closed = client.close();
        assert!(!guard.is_held());
        closed.await.unwrap();
        assert_eq!(guard.state(), Hold::Lost);
    });
}

#[test]
fn a_release_that_cannot_be_sent_does_not_keep_the_client_alive() {
    scripted(async |world| {
        let (process, client, guard) = holder(&world).await;
        process.isolate(Duration::from_secs(3600));
        guard.in_doubt().await;
        let weak = client.downgrade();
        drop((guard, client));
        world.sleep(Duration::from_millis(1)).await;
        assert!(weak.upgrade().is_none());
    });
}

#[test]
fn without_renewal_an_expiry_fails_waiters_and_candidates() {
    scripted(async |world| {
        let (_process, _client, _guard) = holder(&world).await;
        let process = world.process("waiter");
        let client = process.connect(world.config()).await.unwrap();
        let mut candidate = Election::latch(&client, "/election").join();
        assert!(matches!(candidate.changed().await, Ok(Role::Leader { .. })));
        let mutex = Mutex::new(&client, "/lock");
        let waiter = process.spawn(async move { mutex.lock().await });
        world.idle().await;

        process.isolate(2 * world.session_timeout());
        assert_eq!(candidate.changed().await, Ok(Role::InDoubt));
        assert_eq!(candidate.changed().await, Ok(Role::Follower));
        for error in [candidate.changed().await.unwrap_err(), waiter.await.unwrap_err()] {
            assert_eq!(error.client_kind(), Some(ErrorKind::SessionExpired));
        }
    });
}

#[test]
fn a_holder_hears_that_its_runtime_has_stopped() {
    scripted(async |world| {
        let (process, _client, guard) = holder(&world).await;
        process.kill();
        guard.lost().await;
        assert_eq!(guard.state(), Hold::Lost);
    });
}

#[test]
fn a_loop_around_a_fenced_write_waits_the_doubt_out() {
    scripted(async |world| {
        let (process, client) = actor(&world, "member").await;
        let node = EphemeralNode::create(&client, NodeName::exact("/member"), "").await.unwrap();
        let tenure = node.tenure().await.unwrap();
        process.cut_links();
        tenure.in_doubt().await;
        let mut attempts = 0;
        while let Err(error) = tenure.multi(&[Op::set_data("/member", "ready")]).await {
            attempts += 1;
            assert!(attempts < 1_000, "the loop spins");
            node.retrying().recover(error).await.unwrap();
        }
        assert_ne!(attempts, 0);
    });
}
