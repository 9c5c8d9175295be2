//! Following one node.

use std::collections::BTreeSet;

use futures_lite::{StreamExt, future::poll_once};
use zk_recipes::{Follow, follow};
use zk_smol::{ErrorKind, Op};
use zk_tests::{Direction, opcode};

use crate::site::{Done, Site, UNREADABLE, expire, proxied, short_lived, text};

/// The next value, how many were skipped, and whether the node is a new one.
#[track_caller]
fn next(values: &mut Follow) -> (Option<String>, u32, bool) {
    let latest = values.recv().done().unwrap();
    (latest.node.map(|node| text(&node.data)), latest.skipped, latest.recreated)
}

/// The usual servers all have persistent watches, so this also shows that none is asked for.
#[test]
fn it_arrives_at_the_latest_value_after_anything_with_the_requests_of_the_oldest_servers() {
    let (site, (proxy, client)) = (Site::new(), short_lived());
    let write = |ops: &[Op]| _ = site.client.multi(ops).done().unwrap();
    let (set, delete) = (|data| Op::set_data(&site.path, data), Op::delete(&site.path));
    proxy.record();
    let mut values = follow(&client, &site.path);
    assert_eq!(next(&mut values), (None, 0, false));
    write(&[Op::create(&site.path, "a")]);
    assert_eq!(next(&mut values), (Some("a".into()), 0, false));

    write(&[set("b"), set("c"), set("d")]);
    assert_eq!(next(&mut values), (Some("d".into()), 2, false));

    proxy.sever();
    write(&[set("e"), set("f")]);
    proxy.heal();
    assert_eq!(next(&mut values), (Some("f".into()), 1, false));

    proxy.sever();
    write(&[delete.clone(), Op::create(&site.path, "g")]);
    proxy.heal();
    assert_eq!(next(&mut values), (Some("g".into()), 0, true));

    expire(&client);
    write(&[set("h"), set("i")]);
    assert_eq!(next(&mut values), (Some("i".into()), 1, false));
    write(&[delete]);
    assert_eq!(next(&mut values), (None, 0, false));

    let requests = proxy.frames().into_iter().filter(|it| it.direction == Direction::ToServer);
    let mut sent: BTreeSet<_> = requests.filter_map(|frame| frame.opcode).collect();
    sent.retain(|code| *code != opcode::PING && !opcode::QUESTIONS.contains(code));
    assert_eq!(sent, [opcode::EXISTS, opcode::GET_DATA, opcode::SYNC, opcode::SET_WATCHES].into());
}

#[test]
fn a_dropped_recv_loses_nothing_and_a_reconnect_repeats_nothing() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let mut values = follow(&client, &site.path);
    next(&mut values);
    proxy.cut();
    assert!(poll_once(values.recv()).done().is_none());
    site.client.set_data(&site.path, "new").done().unwrap();
    assert_eq!(next(&mut values), (Some("new".into()), 0, false));
}

#[test]
fn it_ends_with_the_cause() {
    let (site, (_proxy, client)) = (Site::new(), proxied());
    let mut values = follow(&client, &site.path);
    next(&mut values);
    expire(&client);
    let error = values.next().done().unwrap().unwrap_err();
    assert_eq!(error.client_kind(), Some(ErrorKind::SessionExpired));
    assert_eq!((values.next().done(), values.recv().done()), (None, Err(error)));

    site.client.create_with(&site.path, "", UNREADABLE).done().unwrap();
    for (path, kind) in [(&*site.path, ErrorKind::NoAuth), ("config", ErrorKind::InvalidPath)] {
        let error = follow(&site.client, path).recv().done().unwrap_err();
        assert_eq!(error.client_kind(), Some(kind));
        assert!(error.to_string().contains(path), "{error}");
    }
}
