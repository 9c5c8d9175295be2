//! What follows an expiry: the end, or with renewal a new session.

use zk_proto::{
    Cause, Credential, ErrorKind, EventKind, Session, SessionId, State,
    wire::{OpCode, Packet, SetWatches},
};

use crate::support::{
    Peer, SESSION, Seen, T, config,
    request::{Watch, delete, get},
};

#[test]
fn an_expiry_is_final_by_default_and_ends_every_watch() {
    let mut peer = Peer::connected();
    let watches = Watch::ALL.map(|kind| peer.watch(kind, &format!("/{kind:?}")));
    peer.hang_up();
    peer.deny_session();
    assert_eq!(peer.seen()[2..], watches.map(|w| Seen::Ended(w, ErrorKind::SessionExpired)));
    let refusal = peer.try_submit(get("/a")).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::SessionExpired);
    assert_eq!(refusal.cause(), Some(&Cause::ExpiredByServer));
    assert_eq!((peer.session.poll_timeout(), peer.session.saved_session()), (None, None));
}

#[test]
fn nothing_that_was_meant_for_a_session_runs_on_one_swapped_in() {
    let mut peer = Peer::connected();
    peer.hang_up();
    let write = peer.submit(delete("/lock"));
    peer.accept();
    peer.grant_with(|grant| grant.session_id += 1);
    assert_eq!((&peer.session.status().cause, peer.has_link()), (&Cause::NotResumable, false));
    assert_eq!(peer.result(write).unwrap_err().kind(), ErrorKind::SessionExpired);
}

#[test]
fn renewal_says_so_and_fails_what_was_meant_for_the_old_session() {
    let mut peer = renewing();
    let watch = peer.watch(Watch::Data, "/a");
    peer.hang_up();
    let write = peer.submit(delete("/lock"));
    peer.deny_session();
    peer.connect();
    let expected = [
        Seen::State(State::Disconnected),
        Seen::State(State::Expired),
        Seen::Failed(write, ErrorKind::SessionExpired),
        Seen::Ended(watch, ErrorKind::SessionExpired),
        Seen::State(State::Connecting),
        Seen::State(State::Connected),
    ];
    assert_eq!((peer.seen(), peer.sent()), (expected.into(), vec![]));
}

#[test]
fn a_renewed_session_starts_from_nothing_so_that_a_wiped_ensemble_takes_it() {
    let mut peer = renewing();
    peer.advance(T * 3);
    let sent = peer.accept();
    let asked = sent.handshake();
    assert_eq!((asked.session_id, asked.password, asked.last_zxid), (0, &[0; 16][..], 0));
}

#[test]
fn renewal_presents_the_credentials_and_adds_persistent_watches_with_a_gap() {
    let mut peer = Peer::connected_with(config(|config| {
        config.renew_session = true;
        config.credentials.push(Credential::digest("user", "password"));
    }));
    let watch = peer.watch(Watch::Recursive, "/a");
    peer.hang_up();
    peer.deny_session();
    peer.seen();
    peer.connect();
    let [auth, restore] = peer.sent().try_into().unwrap();
    let watches = SetWatches { recursive: vec!["/a"], ..SetWatches::default() };
    assert_eq!((auth.op(), restore.packet()), (OpCode::Auth, Packet::SetWatches(watches)));
    peer.notify(EventKind::Created, "/a/b");
    let fired = Seen::Fired(watch, EventKind::Created, "/a/b".into());
    assert_eq!(peer.seen(), [Seen::State(State::Connected), Seen::Gap(watch), fired]);
}

#[test]
fn a_renewal_waits_out_an_outage_of_any_length() {
    let mut peer = renewing();
    peer.advance(T * 2);
    peer.submit_within(T * 1000, get("/a"));
    peer.advance(T * 100);
    peer.connect();
    peer.expect_sent([get("/a")]);
    assert_eq!(peer.session.status().generation, 1);
}

#[test]
fn one_look_at_the_status_tells_what_was_missed() {
    let mut peer = renewing();
    (0..20).for_each(|_| peer.reconnect());
    peer.hang_up();
    peer.deny_session();
    peer.connect();
    let status = peer.session.status();
    assert_eq!((status.generation, status.connections), (1, 22));
    assert_eq!(status.session_id, Some(SessionId(SESSION.0 + 1)));
}

#[test]
fn a_close_stops_a_renewal() {
    let mut peer = renewing();
    peer.advance(T * 2);
    peer.call(Session::close);
    assert_eq!((&peer.session.status().cause, peer.has_link()), (&Cause::CloseUnconfirmed, false));
}

fn renewing() -> Peer {
    Peer::connected_with(config(|config| config.renew_session = true))
}
