//! Leaving a server on purpose: for a new list, or for one that takes writes.

use std::time::Duration;

use zk_proto::{Cause, Config, ErrorKind, Host, LinkError, Request, SessionId, State};

use crate::support::{
    MS, Peer, SESSION, Seen, body, config,
    request::{Watch, delete, get},
};

#[test]
fn a_new_list_spreads_the_load_evenly_with_the_fewest_moves() {
    const CLIENTS: usize = 1200;
    let list = |ids: &[u8]| ids.iter().map(|id| format!("192.0.2.{id}")).collect::<Vec<_>>();
    // The share of the clients that has to move, in twelfths.
    for (old, new, twelfths) in [
        (&[1, 2, 3][..], &[1, 2, 3][..], 0),
        (&[1, 2, 3], &[1, 2, 3, 4], 3),
        (&[1, 2, 3, 4], &[1, 2, 3], 3),
        (&[1, 2, 3], &[2, 3, 4], 4),
        (&[1, 2, 3, 4], &[1, 2, 5], 6),
        (&[1, 2, 3], &[1, 2, 4, 5], 6),
    ] {
        let hosts: Vec<Host> = list(new).iter().map(|host| host.parse().unwrap()).collect();
        let (mut load, mut moved) = (vec![0; hosts.len()], 0);
        for seed in 0..CLIENTS {
            let mut peer = Peer::seeded(Config::new(list(old).join(",")), seed as u64);
            peer.connect();
            peer.call(|session, now| session.set_servers(now, &hosts)).unwrap();
            moved += usize::from(!peer.has_link());
            let now_at = peer.attempt().host;
            load[hosts.iter().position(|host| *host == now_at).unwrap()] += 1;
        }
        let is_near = |count: usize, fair: usize| count.abs_diff(fair) <= fair / 6;
        assert!(is_near(moved, CLIENTS * twelfths / 12), "{old:?} to {new:?} moved {moved}");
        assert!(load.iter().all(|&n| is_near(n, CLIENTS / new.len())), "{new:?} have {load:?}");
    }
}

#[test]
fn a_list_that_comes_between_connections_is_used_at_once() {
    let mut peer = Peer::connected();
    peer.hang_up();
    peer.call(|session, now| session.set_servers(now, &["192.0.2.9".parse().unwrap()])).unwrap();
    assert_eq!(peer.refuse_a_round(), ["192.0.2.9:2181"]);
}

#[test]
fn writes_fail_unsent_on_a_read_only_server_even_if_they_were_waiting() {
    let mut peer = Peer::new(config(|config| config.allow_read_only = true));
    let (write, _) = (peer.submit(delete("/a")), peer.submit(get("/a")));
    connect_read_only(&mut peer);
    assert_eq!(peer.result(write).unwrap_err().kind(), ErrorKind::ReadOnly);
    for refused in [delete("/a"), Request::Sync { path: "/" }] {
        assert_eq!(peer.try_submit(refused).unwrap_err().kind(), ErrorKind::ReadOnly);
    }
    peer.expect_sent([get("/a")]);
    assert_eq!((peer.session.lease(), peer.session.saved_session()), (None, None));
}

#[test]
fn the_other_servers_are_probed_in_turn_and_ever_less_often() {
    let mut peer = read_only();
    let (here, mut last) = (peer.attempt().host, peer.now);
    let (mut pauses, mut probed) = (Vec::new(), Vec::new());
    while probed.len() < 12 {
        peer.next_timer();
        peer.reply_to_all();
        if let [Seen::Probe(host)] = &peer.seen()[..] {
            pauses.push(peer.now - std::mem::replace(&mut last, peer.now));
            probed.push(host.clone());
        }
    }
    assert_eq!(pauses[..3], [MS * 100, MS * 200, MS * 400]);
    assert_eq!(pauses[10..], [Duration::from_secs(60); 2]);
    assert!(!probed.contains(&here) && probed.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn a_read_only_session_is_replaced_on_the_server_that_takes_writes_and_keeps_its_watches() {
    let mut peer = read_only();
    peer.watch(Watch::Data, "/a");
    peer.advance(MS * 300);
    let [_, Seen::Probe(writable)] = &peer.seen()[..] else { panic!("no second probe") };
    let read = peer.submit(get("/a"));
    peer.sent();
    peer.call(|session, now| session.handle_writable(now, writable));
    peer.reply(&body::node(""));
    assert!(peer.result(read).is_ok() && peer.disconnects == [LinkError::Moving]);

    assert_eq!((&peer.attempt().host, peer.accept().handshake().session_id), (writable, 0));
    peer.grant_with(|grant| grant.session_id += 1);
    peer.finish_restoring();
    let status = peer.session.status();
    assert_eq!((status.state, &status.cause), (State::Connected, &Cause::ReadOnlySessionReplaced));
    assert_eq!(status.session_id, Some(SessionId(SESSION.0 + 1)));
    assert_eq!(peer.session.stats().watches, 1);
}

/// As servers before 3.7 allow.
#[test]
fn a_session_of_the_quorum_survives_a_stay_on_a_read_only_server() {
    let mut peer = Peer::connected_with(config(|config| config.allow_read_only = true));
    peer.hang_up();
    peer.accept();
    peer.grant_with(|grant| grant.read_only = true);
    assert_eq!((peer.state(), &peer.session.status().cause), (State::ReadOnly, &Cause::Resumed));
    peer.hang_up();
    assert_eq!(peer.handshake().handshake().session_id, SESSION.0);
    assert_eq!((peer.state(), &peer.session.status().cause), (State::Connected, &Cause::Resumed));
}

fn read_only() -> Peer {
    let mut peer = Peer::new(config(|config| config.allow_read_only = true));
    connect_read_only(&mut peer);
    peer.seen();
    peer
}

fn connect_read_only(peer: &mut Peer) {
    assert!(peer.accept().handshake().read_only);
    peer.grant_with(|grant| grant.read_only = true);
    peer.sent();
    peer.finish_restoring();
    assert_eq!(peer.state(), State::ReadOnly);
}
