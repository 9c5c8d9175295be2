//! Timeouts on the real clock. These check what happens and in which order; how soon is checked on
//! virtual time, where no load can disturb it.

use std::time::{Duration, Instant};

use zk_client::{Cause, CreateMode, ErrorKind, FirstConnect, LinkError, State, WatchMode};
use zk_tests::{Direction, Proxy, opcode, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, cases, state_of, status_where};

cases![
    the_timeout_is_the_one_that_the_server_granted,
    pings_keep_an_idle_session_alive,
    pings_go_out_while_notifications_keep_coming: PersistentWatches,
    a_partition_disconnects_and_then_expires_by_the_local_clock,
    a_link_that_falls_silent_one_way_is_left_for_another_host: Resume,
    a_server_that_starts_late_is_waited_for_and_no_expiry,
];

/// Long enough that a loaded machine does not end a session by itself.
const TIMEOUT: Duration = Duration::from_secs(6);

fn the_timeout_is_the_one_that_the_server_granted(t: &Fixture) {
    let asked = Duration::from_secs(24 * 3600);
    let granted = t.connect(t.config().session_timeout(asked)).status().timeout;
    let hello = t.proxy.frames().into_iter().rfind(|frame| frame.is_handshake()).unwrap();
    assert_eq!(hello.int_at(4), Some(granted.as_millis() as i32));
    assert!(granted < asked);
}

fn pings_keep_an_idle_session_alive(t: &Fixture) {
    let client = t.connect(t.config().session_timeout(TIMEOUT));
    client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let link = t.sent(opcode::CREATE)[0].link;
    // Four intervals are more than the timeout.
    wait_until("four pings", || {
        t.sent(opcode::PING).iter().filter(|f| f.link == link).count() >= 4
    });
    assert_eq!((client.state(), client.stats().reconnects), (State::Connected, 0));
    assert!(t.exists("/e") && client.stats().ping_round_trip.is_some());
}

fn pings_go_out_while_notifications_keep_coming(t: &Fixture) {
    let client = t.connect(t.config().session_timeout(TIMEOUT));
    let mut watch = client.add_watch("/", WatchMode::Persistent).ok();
    let link = t.sent(opcode::ADD_WATCH)[0].link;
    // The first ping is part of connecting.
    wait_until("a second ping", || {
        t.other.set_data("/", "").ok();
        watch.recv().ok();
        t.sent(opcode::PING).iter().filter(|f| f.link == link).count() >= 2
    });
    assert_eq!(client.stats().reconnects, 0);
}

fn a_partition_disconnects_and_then_expires_by_the_local_clock(t: &Fixture) {
    let client = t.connect(t.config().session_timeout(TIMEOUT));
    let (_, watch) = client.watch_exists("/missing").ok();
    let last_request = Instant::now();
    client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let mut statuses = client.watch_status();
    t.proxy.partition();
    let in_flight = client.create("/a", "");
    assert_eq!(in_flight.fails(), ErrorKind::OutcomeUnknown);
    let waiting = client.create("/b", "");

    let [_, lost, expired] = [(); 3].map(|()| statuses.recv().resolves().unwrap());
    assert!(matches!(lost.cause, Cause::LinkLost(LinkError::TimedOut(_))), "{lost:?}");
    assert_eq!((expired.state, expired.cause), (State::Expired, Cause::ExpiredLocally));
    assert!(last_request.elapsed() > TIMEOUT);
    assert_eq!([waiting.fails(), watch.fails()], [ErrorKind::SessionExpired; 2]);
    wait_until("the server to expire it too", || !t.exists("/e"));
}

fn a_link_that_falls_silent_one_way_is_left_for_another_host(t: &Fixture) {
    let spare = Proxy::new(t.server);
    spare.refuse();
    let config = t.config_for(format!("{},{}", t.proxy.addr(), spare.addr()));
    let client = t.connect(config.session_timeout(TIMEOUT));
    spare.heal();
    t.proxy.black_hole(Direction::ToClient);
    let status = status_where(&client, "the move", |it| it.server == Some(spare.addr()));
    assert_eq!(status.cause, Cause::Resumed);
}

fn a_server_that_starts_late_is_waited_for_and_no_expiry(t: &Fixture) {
    t.proxy.refuse();
    let config = t.config().session_timeout(TIMEOUT).first_connect(FirstConnect::Forever);
    let (client, started) = (t.start(config), Instant::now());
    let waiting = client.create("/a", "");
    wait_until("the time of an expiry to pass", || started.elapsed() > TIMEOUT * 3 / 2);
    assert_eq!(client.state(), State::Connecting);
    t.proxy.heal();
    waiting.ok();
    assert_eq!(state_of(&client, State::Connected).cause, Cause::Established);
}
