//! Dropping futures and handles, closing, and losing the driver.

use std::future::pending;
use std::sync::mpsc;
use std::time::Duration;

use zk_client::{Cause, CreateMode, Credential, ErrorKind, State};
use zk_tests::{Direction, Fault, Frame, Port, Proxy, opcode, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, cases, state_of};

cases![
    a_dropped_future_still_runs_and_its_answer_goes_to_nobody_else,
    close_drains_the_queue_and_takes_the_ephemeral_nodes_along,
    close_may_be_repeated_and_ends_all_handles_and_watches,
    close_is_bounded_when_the_server_stalls,
    close_while_disconnected_makes_no_new_connection,
    dropping_the_last_handle_closes_the_session_behind_its_requests,
    a_client_dropped_in_any_state_leaves_no_task_and_no_socket,
    everything_ends_when_the_runtime_drops_the_driver,
];

fn a_dropped_future_still_runs_and_its_answer_goes_to_nobody_else(t: &Fixture) {
    let round = |n: i32| {
        drop((t.client.set_data("/", n.to_string()), t.client.get_data("/missing")));
        t.client.get_data("/")
    };
    let reads: Vec<_> = (0..100).map(round).collect();
    for (n, read) in reads.into_iter().enumerate() {
        assert_eq!(read.ok().data, &n.to_string());
    }
    assert_eq!(t.client.stats().outstanding_requests, 0);
}

fn close_drains_the_queue_and_takes_the_ephemeral_nodes_along(t: &Fixture) {
    t.client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let writes = [(); 100].map(|()| t.client.set_data("/", ""));
    t.client.close().ok();
    let stat = t.other.exists("/").ok().unwrap();
    assert_eq!((stat.version, stat.num_children), (100, 0));
    assert!(writes.into_iter().map(|write| write.ok().version).eq(1..=100));
}

fn close_may_be_repeated_and_ends_all_handles_and_watches(t: &Fixture) {
    let (view, (_, watch)) = (t.client.chroot("/a").unwrap(), t.client.watch_exists("/a").ok());
    let (first, late, second) = (t.client.close(), view.get_data("/"), view.close());
    assert_eq!((late.fails(), watch.fails()), (ErrorKind::Closed, ErrorKind::Closed));
    [second, first, t.client.close()].into_iter().for_each(ExpectResult::ok);
    let status = view.status();
    assert_eq!((status.state, status.cause, status.is_final), (State::Closed, Cause::Closed, true));
    assert_eq!(t.sent(opcode::CLOSE_SESSION).len(), 1);
}

fn close_is_bounded_when_the_server_stalls(t: &Fixture) {
    let client = t.connect(t.config().close_timeout(Duration::from_millis(200)));
    t.proxy.partition();
    let write = client.create("/a", "");
    t.proxy.wait_for_frame(|frame| frame.is_request(opcode::CREATE));
    for error in [client.close(), client.close()].map(ExpectResult::error) {
        assert_eq!(error.cause(), Some(&Cause::CloseUnconfirmed));
    }
    assert_eq!(write.fails(), ErrorKind::OutcomeUnknown);
    assert_eq!(client.get_data("/").fails(), ErrorKind::Closed);
}

fn close_while_disconnected_makes_no_new_connection(t: &Fixture) {
    t.proxy.sever();
    state_of(&t.client, State::Disconnected);
    let waiting = t.client.create("/a", "");
    assert_eq!(t.client.close().error().cause(), Some(&Cause::CloseUnconfirmed));
    assert_eq!(waiting.fails(), ErrorKind::Closed);
}

fn dropping_the_last_handle_closes_the_session_behind_its_requests(t: &Fixture) {
    let client = t.connect(t.config());
    let (clone, weak) = (client.clone(), client.downgrade());
    drop(client);
    clone.create_with("/e", "", CreateMode::Ephemeral).ok();
    let (_, watch) = clone.watch_exists("/missing").ok();
    let queued = clone.create("/kept", "");
    drop(clone);
    assert_eq!((queued.ok(), watch.fails()), ("/kept".into(), ErrorKind::Closed));
    assert!(weak.upgrade().is_none() && !t.exists("/e"));
}

fn a_client_dropped_in_any_state_leaves_no_task_and_no_socket(t: &Fixture) {
    let executor = t.new_executor();
    let drop_at = |proxy: &Proxy, config, reached: &dyn Fn() -> bool| {
        let client = executor.start(config).unwrap();
        let waiting = client.get_data("/");
        wait_until("the state", reached);
        drop(client);
        wait_until("its task and socket to go", || executor.is_idle() && proxy.links_open() == 0);
        assert_eq!(waiting.fails(), ErrorKind::Closed);
    };
    let config = |proxy: &Proxy| {
        let config = t.config_for(proxy.hosts()).auth(Credential::digest("bob", "secret"));
        config.close_timeout(Duration::from_millis(200))
    };
    let stalls: [fn(&Frame) -> bool; 2] =
        [Frame::is_handshake, |frame| frame.is_reply(opcode::AUTH)];
    for stall in stalls {
        let proxy = Proxy::new(t.server);
        let stalled = proxy.on(stall, Fault::BlackHole);
        drop_at(&proxy, config(&proxy), &|| stalled.fired());
    }

    let proxy = Proxy::new(t.server);
    let (asked, lookups) = mpsc::channel();
    let resolving = t.config_for("zk.test").resolver(move |_| (asked.send(()), pending()).1);
    drop_at(&proxy, resolving, &|| lookups.try_recv().is_ok());

    let dead = Port::reserve();
    proxy.set_upstream(dead.addr());
    drop_at(&proxy, config(&proxy), &|| proxy.links_accepted() >= 2);
}

fn everything_ends_when_the_runtime_drops_the_driver(t: &Fixture) {
    let executor = t.new_executor();
    let client = executor.start(t.config()).unwrap();
    let (_, one_shot) = client.watch_exists("/missing").ok();
    let persistent = t.persistent_watch(&client, "/quiet");
    t.proxy.black_hole(Direction::ToClient);
    let in_flight = client.create("/a", "");
    t.proxy.wait_for_frame(|frame| frame.is_reply(opcode::CREATE));
    drop(executor);

    assert_eq!(in_flight.fails(), ErrorKind::OutcomeUnknown);
    let later = [client.get_data("/").error(), client.close().error()];
    let persistent = persistent.map(|mut watch| watch.recv().error());
    for error in [one_shot.error()].into_iter().chain(persistent).chain(later) {
        assert_eq!((error.kind(), error.cause()), (ErrorKind::Closed, Some(&Cause::DriverStopped)));
    }
    client.ready().resolves();
    assert!(client.status().is_final);
}
