//! An error keeps the I/O error that caused it.

use std::{error::Error, io};

use zk_proto::{Cause, Config, ErrorKind, FirstConnect};

use crate::support::{Peer, config, request::get};

#[test]
fn every_request_that_fails_with_a_link_leads_to_its_io_error() {
    let mut peer = Peer::connected();
    let sent = peer.submit(get("/a"));
    peer.sent();
    let (unsent, link) = (peer.submit(get("/b")), peer.attempt().link);
    let broken = io::Error::from_raw_os_error(32);
    peer.call(|session, now| session.handle_disconnected(now, link, Some(broken)));
    for token in [sent, unsent] {
        assert_eq!(io_source(&peer.result(token).unwrap_err()).raw_os_error(), Some(32));
    }
}

#[test]
fn a_link_that_fails_during_a_close_is_the_source_too() {
    let mut peer = Peer::connected();
    let (token, link) = (peer.submit(get("/a")), peer.attempt().link);
    peer.call(zk_proto::Session::close);
    peer.sent();
    peer.call(|session, now| {
        session.handle_disconnected(now, link, Some(io::ErrorKind::BrokenPipe.into()))
    });
    assert_eq!(io_source(&peer.result(token).unwrap_err()).kind(), io::ErrorKind::BrokenPipe);
    assert_eq!(peer.session.status().cause, Cause::CloseUnconfirmed);
}

#[test]
fn an_error_with_a_source_can_cross_a_catch_unwind() {
    let error =
        zk_proto::Error::new(ErrorKind::InvalidConfig).with_source(io::ErrorKind::NotFound.into());
    let kind = std::panic::catch_unwind(|| io_source(&error).kind());
    assert_eq!(kind.unwrap(), io::ErrorKind::NotFound);
}

#[test]
fn a_failed_first_connection_leads_to_a_refusal_or_a_failed_lookup() {
    let mut peer = Peer::new(config(|config| config.first_connect = FirstConnect::OnePass));
    peer.refuse_a_round();
    let error = peer.try_submit(get("/a")).unwrap_err();
    assert_eq!(io_source(&error).kind(), io::ErrorKind::ConnectionRefused);

    let mut by_name = Config::new("zk");
    by_name.first_connect = FirstConnect::OnePass;
    let mut peer = Peer::new(by_name);
    peer.resolve(&[]);
    let error = peer.try_submit(get("/a")).unwrap_err();
    assert_eq!(io_source(&error).kind(), io::ErrorKind::NotFound);
}

#[test]
fn an_answer_from_the_server_has_no_source_and_established_is_no_cause() {
    let mut peer = Peer::connected();
    let token = peer.submit(get("/a"));
    peer.fail(ErrorKind::NoNode);
    assert!(peer.result(token).unwrap_err().source().is_none());
    assert_eq!(zk_proto::Error::from(Cause::Established).cause(), None);
}

fn io_source(error: &zk_proto::Error) -> &io::Error {
    error.source().and_then(|source| source.downcast_ref()).expect("an I/O error")
}
