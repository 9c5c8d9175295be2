//! Finding a server: connect strings, names, and hosts that are dead or mute.

use std::future::{pending, ready};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use zk_client::{Cause, ErrorKind, FirstConnect, LinkError, State};
use zk_tests::{Fault, Frame, Port, Proxy, wait_until};

use crate::rig::{ExpectResult, Fixture, cases, status_where};

cases![
    a_connect_string_works_as_people_type_it,
    a_bad_connect_string_fails_at_the_start,
    a_failed_first_connect_says_what_went_wrong_with_each_host,
    a_first_connect_gives_up_at_its_deadline,
    a_mute_host_is_given_up_for_a_healthy_one,
    a_name_is_looked_up_again_for_each_attempt: Resume,
    names_that_fail_or_hang_do_not_block_the_others,
    all_addresses_of_a_name_are_tried_in_one_pass,
    a_new_server_list_moves_the_session_without_failing_a_request: Resume,
];

/// For attempts that are meant to run out. A slow machine only needs more rounds.
const SHORT: Duration = Duration::from_millis(200);

fn a_connect_string_works_as_people_type_it(t: &Fixture) {
    let (dead, port) = (Port::reserve(), t.proxy.addr().port());
    let client =
        t.connect(t.config_for(format!(" {} , ,localhost:{port},{} ", dead.addr(), t.root)));
    client.create("/a", "").ok();
    assert!(t.exists("/a"));
}

fn a_bad_connect_string_fails_at_the_start(t: &Fixture) {
    for text in ["", " , ", "127.0.0.1:port", "127.0.0.1:99999", "[::1"] {
        let error = t.new_executor().start(t.config_for(text)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidConfig, "{text:?}");
    }
}

fn a_failed_first_connect_says_what_went_wrong_with_each_host(t: &Fixture) {
    let dead = Port::reserve();
    t.proxy.on(Frame::is_handshake, Fault::CutBefore);
    let config = t.config_for(format!("{},{},nowhere.test", dead.addr(), t.proxy.addr()));
    let config = config.resolver(|_| ready(Err(io::Error::other("no such name"))));
    let client = t.start(config.first_connect(FirstConnect::OnePass));
    let (read, error) = (client.get_data("/"), client.connected().error());
    assert_eq!((error.kind(), read.fails()), (ErrorKind::ConnectFailed, ErrorKind::ConnectFailed));

    let Some(Cause::ConnectFailed(failures)) = error.cause() else { panic!("{error}") };
    let at = |address| &failures.iter().find(|failure| failure.address == address).unwrap().error;
    assert!(
        matches!(at(Some(dead.addr())), LinkError::Io(why) if why.to_string().contains("refused")),
        "{error}"
    );
    assert_eq!(at(Some(t.proxy.addr())), &LinkError::Refused);
    assert!(error.to_string().contains("nowhere.test:2181: the name lookup failed: no such name"));
}

fn a_first_connect_gives_up_at_its_deadline(t: &Fixture) {
    t.proxy.partition();
    let client = t.start(t.config().first_connect(FirstConnect::Within(SHORT)));
    let error = client.connected().error();
    assert_eq!(error.kind(), ErrorKind::ConnectFailed);
    assert!(error.to_string().contains("timed out"), "{error}");
}

fn a_mute_host_is_given_up_for_a_healthy_one(t: &Fixture) {
    let mute = Proxy::new(t.server);
    mute.partition();
    t.proxy.refuse();
    let config = t.config_for(format!("{},{}", mute.addr(), t.proxy.addr()));
    let client = t.start(config.attempt_timeout(SHORT));
    wait_until("the mute host to be tried", || mute.links_accepted() > 0);
    t.proxy.heal();
    client.connected().ok();
    assert_eq!(client.status().server, Some(t.proxy.addr()));
    wait_until("its socket to close", || mute.links_open() == 0);
}

fn a_name_is_looked_up_again_for_each_attempt(t: &Fixture) {
    let (moved, record) = (Proxy::new(t.server), Arc::new(Mutex::new(t.proxy.addr())));
    let answer = record.clone();
    let config =
        t.config_for("zk.test").resolver(move |_| ready(Ok(vec![*answer.lock().unwrap()])));
    let client = t.connect(config);
    *record.lock().unwrap() = moved.addr();
    t.proxy.sever();
    let status = status_where(&client, "the new address", |it| it.server == Some(moved.addr()));
    assert_eq!(status.cause, Cause::Resumed);
}

fn names_that_fail_or_hang_do_not_block_the_others(t: &Fixture) {
    let working = t.proxy.addr();
    let config =
        t.config_for("missing.test,hangs.test,works.test").resolver(move |host| async move {
            match host.name() {
                "missing.test" => Err(io::Error::other("no such name")),
                "hangs.test" => pending().await,
                _ => Ok(vec![working]),
            }
        });
    // Each client shuffles the names anew.
    let clients = [(); 6].map(|()| t.start(config.clone().attempt_timeout(SHORT)));
    clients.iter().for_each(|client| client.connected().ok());
}

fn all_addresses_of_a_name_are_tried_in_one_pass(t: &Fixture) {
    let dead = [(); 5].map(|()| Port::reserve());
    let addresses: Vec<_> = dead.iter().map(Port::addr).chain([t.proxy.addr()]).collect();
    let config = t.config_for("zk.test").resolver(move |_| ready(Ok(addresses.clone())));
    let client = t.connect(config.first_connect(FirstConnect::OnePass));
    assert_eq!(client.status().server, Some(t.proxy.addr()));
}

fn a_new_server_list_moves_the_session_without_failing_a_request(t: &Fixture) {
    let next = Proxy::new(t.server);
    let write = |version| t.client.set_data_if("/", "", version);
    let mut writes: Vec<_> = (0..50).map(write).collect();
    t.client.set_servers(&next.hosts()).unwrap();
    writes.extend((50..100).map(write));
    assert!(writes.into_iter().map(|write| write.ok().version).eq(1..=100));
    let status = t.client.status();
    assert_eq!((status.state, status.server), (State::Connected, Some(next.addr())));
}
