//! A write is measured as the server stores it.

use zk_proto::{Acl, CreateMode, Credential, ErrorKind, Op, Request, Scope};

use crate::support::{Peer, config, request::add_auth};

#[test]
fn a_multi_that_fits_the_wire_but_not_the_server_is_refused_unsent() {
    let mut peer = Peer::connected();
    let mode = CreateMode::PersistentSequential.with_acl(Acl::CREATOR_ALL);
    let ops = vec![Op::create_with("/q/n", "", mode); 15_000];
    peer.submit(Request::Multi(ops.as_slice().into()));
    // The credential counts from the moment that it is submitted.
    peer.submit(add_auth("user", "password"));
    peer.sent();
    let error = peer.try_submit(Request::Multi(ops.into())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::RequestTooLarge);
    assert!(error.to_string().contains("on the server"), "{error}");
    assert_eq!(peer.sent(), []);
}

#[test]
fn as_many_operations_as_are_said_to_fit_are_accepted_and_few_more() {
    let scope =
        Scope::default().chroot("/app").unwrap().with_default_acl(Acl::CREATOR_ALL).unwrap();
    let ops = vec![Op::create_with("/q/n", "x", CreateMode::EphemeralSequential); 30_000];
    let fitting = [(0, false), (1, false), (3, false), (1, true)].map(|(users, uses_tls)| {
        let mut peer = Peer::connected_with(config(|config| {
            config.credentials =
                (0..users).map(|n| Credential::digest(&format!("u{n}"), "")).collect();
            config.uses_tls = uses_tls;
        }));
        let count = peer.session.multi_limit().count_fitting(&scope, &ops);
        assert!(peer.submit_in(&scope, Request::Multi(ops[..count].into())).is_ok());
        assert!(peer.submit_in(&scope, Request::Multi(ops[..count + 20].into())).is_err());
        count
    });
    // An operation takes 50 bytes, its counter 10, each digest 49, and a certificate's subject 256.
    assert_eq!(fitting, [60, 109, 207, 365].map(|len| (1_048_575 - 17) / len));
}
