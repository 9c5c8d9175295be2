//! Finding a server: lookups, rotation, deadlines, back-off and the first connection.

use std::{collections::BTreeSet, io, time::Duration};

use zk_proto::{Cause, Config, ErrorKind, FirstConnect, LinkError, State};

use crate::support::{HOSTS, MS, Peer, Seen, T, config, request::get};

const ADDRESSES: [&str; 3] = ["192.0.2.1:2181", "192.0.2.2:2181", "[2001:db8::1]:2181"];

#[test]
fn a_round_tries_every_host_once_and_without_a_pause() {
    let mut peer = Peer::new(config(|_| {}));
    let start = peer.now;
    let tried: BTreeSet<_> = (0..3).map(|_| refuse(&mut peer)).collect();
    assert_eq!((tried.len(), peer.now, peer.has_link()), (3, start, false));
}

#[test]
fn clients_spread_over_the_hosts_and_over_the_addresses_of_a_name() {
    for hosts in [HOSTS, "zk"] {
        let first = (0..300).map(|seed| {
            let mut peer = Peer::seeded(Config::new(hosts), seed);
            peer.resolve(&ADDRESSES);
            refuse(&mut peer)
        });
        let mut first: Vec<_> = first.collect();
        first.sort();
        let shares: Vec<_> = first.chunk_by(PartialEq::eq).map(<[_]>::len).collect();
        assert!(shares.len() == 3 && shares.iter().all(|&share| share > 70), "{shares:?}");
    }
}

#[test]
fn after_a_drop_another_server_is_tried_within_milliseconds() {
    for hosts in [HOSTS, "zk"] {
        let mut peer = Peer::new(Config::new(hosts));
        peer.resolve(&ADDRESSES);
        for _ in 0..20 {
            peer.connect();
            peer.advance(T / 10);
            let (lost, when) = (peer.attempt().address, peer.now);
            peer.hang_up();
            peer.resolve(&ADDRESSES);
            assert_ne!(peer.attempt().address, lost);
            assert!(peer.now - when <= 5 * MS);
        }
    }
}

#[test]
fn a_name_is_looked_up_again_and_stays_the_name_to_verify() {
    let mut peer = Peer::new(Config::new("zk"));
    for address in ADDRESSES {
        assert_eq!(peer.attempt().address, None);
        peer.resolve(&[address]);
        let attempt = peer.attempt();
        assert_eq!((attempt.host.name(), attempt.address), ("zk", address.parse().ok()));
        peer.connect();
        peer.hang_up();
    }
}

#[test]
fn each_address_of_a_name_is_tried_once_a_round() {
    let mut peer = Peer::new(Config::new("zk"));
    peer.resolve(&ADDRESSES.repeat(2));
    let tried: BTreeSet<_> = (0..3).map(|_| refuse(&mut peer)).collect();
    assert_eq!((tried, peer.has_link()), (ADDRESSES.map(String::from).into(), false));
}

#[test]
fn names_that_fail_or_hang_do_not_block_the_one_that_works() {
    for seed in 0..8 {
        let mut peer = Peer::seeded(Config::new("missing,empty,hanging,good"), seed);
        while peer.state() != State::Connected {
            let attempt = peer.attempt();
            match attempt.host.name() {
                "missing" => fail_lookup(&mut peer),
                "empty" => peer.resolve(&[]),
                "hanging" => assert_eq!(peer.next_timer(), 2000 * MS),
                _ => {
                    peer.resolve(&ADDRESSES);
                    peer.connect();
                }
            }
        }
        assert!(peer.disconnects.len() <= 3);
    }
}

#[test]
fn a_session_outlasts_a_while_in_which_no_name_resolves() {
    let mut peer = Peer::new(Config::new("a,b"));
    for failures in [0, 30] {
        (0..failures).for_each(|_| fail_lookup(&mut peer));
        peer.resolve(&ADDRESSES);
        peer.connect();
        peer.hang_up();
    }
    assert_eq!(peer.session.status().connections, 2);
}

#[test]
fn one_deadline_covers_an_attempt_wherever_it_stalls() {
    let stalls = ["the name lookup", "the connection", "the handshake", "a reply"];
    for (reached, awaited) in stalls.into_iter().enumerate() {
        let mut peer = Peer::new(Config::new("zk"));
        let start = peer.now;
        let steps: [fn(&mut Peer); 3] =
            [|peer| peer.resolve(&ADDRESSES), |peer| _ = peer.accept(), |p| p.grant_with(|_| {})];
        for step in &steps[..reached] {
            peer.advance(300 * MS);
            step(&mut peer);
        }
        peer.next_timer();
        assert_eq!(peer.disconnects, [LinkError::TimedOut(awaited)]);
        assert_eq!(peer.now - start, 2000 * MS);
    }
}

#[test]
fn the_deadline_doubles_each_round_up_to_a_third_of_the_timeout() {
    let mut peer = Peer::connected_with(Config::new("192.0.2.1"));
    peer.hang_up();
    for seconds in [2, 4, 8, 10, 10] {
        peer.attempt();
        assert_eq!(peer.next_timer(), Duration::from_secs(seconds));
    }
}

#[test]
fn a_mute_host_cannot_use_up_a_short_session() {
    let mut peer = Peer::new(config(|_| {}));
    peer.accept();
    peer.grant_with(|grant| grant.timeout_millis = 900);
    peer.finish_restoring();
    peer.hang_up();
    peer.attempt();
    assert_eq!(peer.next_timer(), 300 * MS);
}

#[test]
fn back_off_grows_to_its_cap_with_jitter_and_never_overflows() {
    let mut peer = Peer::new(config(|config| config.first_connect = FirstConnect::Forever));
    let pauses: Vec<_> = (0..10_000)
        .map(|_| {
            (0..3).for_each(|_| peer.refuse_connection());
            peer.next_timer()
        })
        .collect();
    assert!((10 * MS..=25 * MS).contains(&pauses[0]));
    assert!(pauses[10..].iter().all(|pause| (500 * MS..=1000 * MS).contains(pause)));
    assert!(BTreeSet::from_iter(pauses).len() > 100);
}

#[test]
fn connections_that_keep_dying_young_are_backed_off_until_one_lasts() {
    let mut peer = Peer::connected();
    let mut pause_after = |lifetime| {
        peer.advance(lifetime);
        peer.hang_up();
        let pause = peer.next_timer();
        peer.connect();
        pause
    };
    let pauses: Vec<_> = (0..100).map(|_| pause_after(MS)).collect();
    assert!(pauses[0] <= 5 * MS && pauses[20..].iter().all(|&pause| pause >= 500 * MS));
    assert!(pause_after(T / 10) <= 5 * MS);
}

#[test]
fn a_first_connection_that_takes_long_is_no_expiry() {
    let mut peer = Peer::new(config(|config| config.first_connect = FirstConnect::Forever));
    peer.advance(T * 3);
    peer.connect();
    assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
}

#[test]
fn a_first_connection_that_fails_says_what_went_wrong_with_each_host() {
    let mut peer = Peer::new(Config::new("192.0.2.9,missing,mute"));
    let (start, waiting) = (peer.now, peer.submit(get("/a")));
    while peer.state() == State::Connecting {
        match peer.has_link().then(|| peer.attempt()) {
            Some(attempt) if attempt.host.name() == "missing" => fail_lookup(&mut peer),
            Some(attempt) if attempt.address.is_none() => peer.resolve(&ADDRESSES[..1]),
            Some(attempt) if attempt.host.name() != "mute" => peer.refuse_connection(),
            _ => _ = peer.next_timer(),
        }
    }
    assert_eq!(peer.now - start, Duration::from_secs(10));
    let error = peer.result(waiting).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectFailed);
    for part in [
        "192.0.2.9:2181: connection refused",
        "missing:2181: the name lookup failed: no such name",
        "mute:2181 (192.0.2.1:2181): timed out waiting for the connection",
    ] {
        assert_eq!(error.to_string().matches(part).count(), 1, "{error}");
    }
}

#[test]
fn one_pass_bounds_the_first_connection_only() {
    let one_pass = || config(|config| config.first_connect = FirstConnect::OnePass);
    let mut peer = Peer::new(one_pass());
    (0..3).for_each(|_| peer.refuse_connection());
    assert!(matches!(&peer.session.status().cause, Cause::ConnectFailed(all) if all.len() == 3));

    let mut peer = Peer::connected_with(one_pass());
    peer.hang_up();
    (0..9).for_each(|_| peer.refuse_connection());
    assert_eq!(peer.state(), State::Disconnected);
}

/// Refuses the attempt, and gives its address.
fn refuse(peer: &mut Peer) -> String {
    let address = peer.attempt().address.unwrap();
    peer.refuse_connection();
    address.to_string()
}

fn fail_lookup(peer: &mut Peer) {
    let link = peer.attempt().link;
    peer.call(|session, now| {
        session.handle_resolved(now, link, Err(io::Error::other("no such name")));
    });
}
