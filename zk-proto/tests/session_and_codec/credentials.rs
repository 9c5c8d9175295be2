//! Auth packets, which belong to a connection and so are sent on each.

use zk_proto::{
    Cause, Config, Credential, ErrorKind, State,
    wire::{OpCode, xid},
};

use crate::support::{
    Peer, Seen, config,
    request::{Watch, add_auth, get},
};

#[test]
fn credentials_go_before_the_watches_and_those_before_the_requests() {
    let mut peer = Peer::connected_with(with_credential());
    peer.submit(add_auth("added", "later"));
    peer.reply_to_all();
    peer.watch(Watch::Data, "/a");
    peer.hang_up();
    peer.submit(get("/a"));
    peer.connect();
    assert_eq!(peer.sent_ops(), [OpCode::Auth, OpCode::Auth, OpCode::SetWatches, OpCode::GetData]);
}

#[test]
fn a_credential_that_is_added_again_is_presented_once() {
    let mut peer = Peer::connected_with(with_credential());
    for user in ["user", "other", "other"] {
        peer.submit(add_auth(user, "password"));
    }
    assert!(peer.sent().iter().all(|frame| frame.xid() == xid::AUTH));
    peer.reply_to_all();
    peer.reconnect();
    peer.expect_sent([add_auth("user", "password"), add_auth("other", "password")]);
}

#[test]
fn a_credential_is_kept_exactly_if_its_request_succeeded() {
    let mut peer = Peer::connected();
    peer.submit(get("/overtaken"));
    let [accepted, lost] = ["accepted", "lost"].map(|user| peer.submit(add_auth(user, "")));
    peer.sent();
    peer.frame(xid::AUTH, 0, 0, &[]);
    peer.reconnect();
    assert!(peer.result(accepted).is_ok() && peer.result(lost).is_err());
    peer.expect_sent([add_auth("accepted", "")]);
}

#[test]
fn a_link_that_drops_during_auth_is_retried() {
    let mut peer = Peer::new(with_credential());
    peer.handshake();
    peer.hang_up();
    peer.connect();
    assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
}

#[test]
fn a_rejected_credential_is_final_and_no_request_runs_without_it() {
    let mut peer = Peer::new(with_credential());
    let waiting = peer.submit(get("/a"));
    peer.handshake();
    assert!(!peer.sent_ops().contains(&OpCode::GetData));
    peer.fail(ErrorKind::AuthFailed);
    let expected = [Seen::State(State::AuthFailed), Seen::Failed(waiting, ErrorKind::AuthFailed)];
    assert_eq!((peer.seen(), peer.session.poll_timeout()), (expected.into(), None));
}

#[test]
fn a_rejection_at_run_time_is_final_even_with_renewal() {
    let mut peer = Peer::connected_with(config(|config| config.renew_session = true));
    let token = peer.submit(add_auth("user", "password"));
    peer.fail(ErrorKind::AuthFailed);
    let expected = [Seen::State(State::AuthFailed), Seen::Failed(token, ErrorKind::AuthFailed)];
    assert_eq!((peer.seen(), peer.session.poll_timeout()), (expected.into(), None));
}

#[test]
fn a_server_that_demands_sasl_fails_the_connect_and_says_so() {
    let mut peer = Peer::new(config(|_| {}));
    peer.handshake();
    peer.answer(-124, &[]);
    assert_eq!(peer.seen(), [Seen::State(State::AuthFailed)]);
    let cause = &peer.session.status().cause;
    assert!(matches!(cause, Cause::AuthRejected(why) if why.contains("demands SASL")));
}

fn with_credential() -> Config {
    config(|config| config.credentials.push(Credential::digest("user", "password")))
}
