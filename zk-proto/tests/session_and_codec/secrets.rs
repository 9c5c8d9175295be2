//! No secret shows in `Debug` or in an error.

use std::fmt::Debug;

use zk_proto::{
    Acl, ConnectString, Credential, Perms, SavedSession,
    sasl::Step,
    wire::{ConnectRequest, ConnectResponse, Packet},
};

use crate::support::{Peer, SESSION, config, request::add_auth};

const SECRET: &str = "hunter2";

#[test]
fn debug_output_hides_passwords_and_tokens() {
    let password = SECRET.as_bytes();
    let config = config(|config| {
        config.credentials.push(Credential::digest("user", SECRET));
        config.resume = Some(SavedSession {
            id: SESSION,
            password: password.into(),
            last_zxid: 0,
            timeout: config.session_timeout,
        });
    });
    let (timeout_millis, session_id, read_only) = (1, 1, false);
    let values: [&dyn Debug; 9] = [
        &config,
        &Peer::new(config.clone()).session,
        &Packet::Request(add_auth("user", SECRET)),
        &Packet::Sasl(password),
        &Step::Send(password.into()),
        &ConnectRequest { last_zxid: 0, timeout_millis, session_id, password, read_only },
        &ConnectResponse { protocol_version: 0, timeout_millis, session_id, password, read_only },
        &Acl::new(Perms::ALL, "digest", format!("user:{SECRET}")),
        &Acl::new(Perms::ALL, "auth", format!("user:{SECRET}")),
    ];
    values.into_iter().for_each(assert_hidden);
}

#[test]
fn a_password_in_the_wrong_place_is_not_quoted_by_the_error() {
    for text in ["user:hunter2@zk:2181", "zk://user:hunter2@zk", "user:hunter2"] {
        assert_hidden(&text.parse::<ConnectString>().unwrap_err());
        assert_hidden(&zk_proto::Config::new(text));
    }
    assert_hidden(&Acl::validate(&[Acl::new(Perms::ALL, "digest", "user:hunter2")]).unwrap_err());
}

#[test]
fn a_failed_add_auth_does_not_quote_its_credential() {
    let mut peer = Peer::connected();
    let token = peer.submit(add_auth("user", SECRET));
    peer.answer(-115, &[]);
    assert_hidden(&peer.result(token).unwrap_err());
}

#[test]
fn an_undecoded_reply_does_not_show_its_body() {
    let mut peer = Peer::connected();
    peer.submit(zk_proto::Request::GetAcl { path: "/a" });
    let (xid, link) = (peer.sent()[0].xid(), peer.attempt().link);
    let mut reply = Vec::new();
    zk_proto::wire::ReplyHeader { xid, zxid: 1, err: 0 }.encode(SECRET.as_bytes(), &mut reply);
    peer.session.handle_input(peer.now, link, &reply);
    let event = peer.session.poll_event().unwrap();
    assert!(matches!(event, zk_proto::Event::Completed { result: Ok(_), .. }));
    assert_hidden(&event);
}

fn assert_hidden(value: &dyn Debug) {
    let (shown, as_bytes) = (format!("{value:?}"), format!("{:?}", SECRET.as_bytes()));
    assert!(
        !shown.contains(SECRET) && !shown.contains(as_bytes.trim_matches(['[', ']'])),
        "{shown}"
    );
}
