//! What is refused before it is queued.

use std::time::Duration;

use zk_proto::{Acl, CreateMode, ErrorKind, Op, Perms, Read, Request, WatchType, validate_path};

use crate::support::{
    Peer,
    request::{Watch, create, get},
};

#[test]
fn paths_that_the_server_takes_are_valid() {
    for path in ["/", "/a", "/a b/ c ", "/...", "/.a/..b/c.", "/é/中", "/\u{A0}\u{F900}\u{FFEF}"]
    {
        assert_eq!(validate_path(path), Ok(()));
    }
}

#[test]
fn a_bad_path_gets_a_message_that_names_the_cause() {
    let forbidden = "\0\n\x1b\x7f\u{9F}\u{E000}\u{F8FF}\u{FFF0}😀".chars();
    let forbidden: Vec<_> = forbidden.map(|c| format!("/a{c}")).collect();
    let flawed = [
        ("", "start with"),
        ("a/b", "start with"),
        (" /a", "start with"),
        ("\\a", "start with"),
        ("/a/", "end with"),
        ("//a", "empty segment"),
        ("/a//b", "empty segment"),
        ("/a/.", "`.`"),
        ("/../a", "`..`"),
    ];
    for (path, cause) in flawed.into_iter().chain(forbidden.iter().map(|p| (&**p, "forbidden"))) {
        let error = validate_path(path).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::InvalidPath, Some(path)));
        let message = error.to_string();
        assert!(message.contains(cause) && !message.contains(char::is_control), "{message}");
    }
}

#[test]
fn the_name_of_a_sequential_node_is_judged_with_its_counter() {
    let mut peer = Peer::connected();
    for (path, is_valid) in [("/q/", true), ("/q/.", true), ("/q//", false), ("/./", false)] {
        let sequential = peer.try_submit(create(path, CreateMode::PersistentSequential));
        assert_eq!(sequential.is_ok(), is_valid, "{path}");
        assert!(peer.try_submit(create(path, CreateMode::Persistent)).is_err());
    }
}

#[test]
fn a_bad_part_of_a_multi_is_named() {
    let ops = vec![Op::delete("/a"), Op::check("/b/", 1)];
    let reads = vec![Read::data("/a"), Read::children("/b/")];
    for request in [Request::Multi(ops.into()), Request::MultiRead(reads.into())] {
        let error = Peer::connected().try_submit(request).unwrap_err();
        assert_eq!((error.op_index(), error.path()), (Some(1), Some("/b/")));
    }
}

#[test]
fn what_the_server_would_misread_is_refused_and_leaves_no_trace() {
    use ErrorKind::{BadArguments, InvalidAcl, InvalidPath};
    let path = "/a";
    let set_acl = |acl: &[Acl]| Request::SetAcl { path, acl: acl.to_vec().into(), version: None };
    let entry = |scheme, id| [Acl::new(Perms::ALL, scheme, id)];
    let reconfig =
        |joining, members| Request::Reconfig { joining, leaving: None, members, version: None };
    let no_acl = Op::create_with(path, "", CreateMode::Persistent.with_acl(&[]));
    let mut peer = Peer::connected();
    for (request, kind) in [
        (get(""), InvalidPath),
        (Request::Sync { path: "a" }, InvalidPath),
        (Watch::Recursive.on("/a/"), InvalidPath),
        (set_acl(&[]), InvalidAcl),
        (set_acl(&entry("world", "everyone")), InvalidAcl),
        (set_acl(&entry("digest", "user:password")), InvalidAcl),
        (set_acl(&entry("digest", "user:x")), InvalidAcl),
        (set_acl(&entry("ip", "192.0.2.0/33")), InvalidAcl),
        (Request::Multi(vec![no_acl].into()), InvalidAcl),
        (create(path, CreateMode::Ttl(Duration::from_micros(999))), BadArguments),
        (create(path, CreateMode::TtlSequential(Duration::from_millis(1 << 40))), BadArguments),
        (Request::Delete { path, version: Some(-1) }, BadArguments),
        (Request::RemoveWatches { path, which: WatchType::Data }, BadArguments),
        (reconfig(None, None), BadArguments),
        (reconfig(Some(""), None), BadArguments),
        (reconfig(Some("server.1=a"), Some("server.2=b")), BadArguments),
    ] {
        assert_eq!(peer.try_submit(request.clone()).unwrap_err().kind(), kind, "{request:?}");
    }
    assert_eq!((peer.sent(), peer.seen(), peer.session.stats().watches), (vec![], vec![], 0));
}
