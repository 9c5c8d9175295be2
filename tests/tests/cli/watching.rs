//! Commands that report changes.

use serde_json::{Value, json};
use zk_smol::Wait;
use zk_tests::{Peer, needs};

use crate::rig::*;

#[track_caller]
fn expect(watch: &mut Peer, events: &[(&str, &str)]) {
    for (event, path) in events {
        let path = if path.is_empty() { String::new() } else { format!(r#","path":"{path}""#) };
        assert_eq!(watch.receive(), format!(r#"{{"event":"{event}"{path}}}"#));
    }
}

#[test]
fn a_watch_reports_each_kind_of_change() {
    needs([3, 6], || {
        let zk = Zk::new();
        let (mut flat, mut deep) = (zk.start("watch /a"), zk.start("watch --recursive /a"));
        [&mut flat, &mut deep].into_iter().for_each(|watch| expect(watch, &[("ready", "")]));
        zk.feed("shell", "create /a\nset /a x\ncreate /a/b\nrm /a/b\nrm /a").ok();
        let (first, last) = ([("created", "/a"), ("changed", "/a")], [("deleted", "/a")]);
        expect(&mut flat, &[&first[..], &[("children", "/a"); 2], &last].concat());
        expect(
            &mut deep,
            &[&first[..], &[("created", "/a/b"), ("deleted", "/a/b")], &last].concat(),
        );
    });
}

#[test]
fn a_watch_goes_on_through_a_disconnect_and_an_expiry() {
    needs([3, 6], || {
        let zk = Zk::new();
        let (proxied, proxy) = zk.proxied();
        proxy.record();
        let mut watch = proxied.start("watch -r /");
        expect(&mut watch, &[("ready", "")]);
        proxy.cut();
        expect(&mut watch, &[("gap", "")]);
        zk.ok("create /a");
        expect(&mut watch, &[("created", "/a")]);
        expire_session_behind(&proxy);
        proxy.heal();
        expect(&mut watch, &[("gap", "")]);
        zk.ok("create /b");
        expect(&mut watch, &[("created", "/b")]);
        zk_tests::wait_until("word of the expiry", || watch.stderr().contains("expired"));
    });
}

#[test]
fn follow_arrives_at_the_latest_value_and_counts_the_rest() {
    let zk = Zk::new();
    let ((proxied, proxy), client) = (zk.proxied(), zk.client());
    proxy.record();
    let mut follow = proxied.start("get --follow /a");
    let mut next = || {
        let value: Value = follow.receive().parse().unwrap();
        json!([value["exists"], value["data"], value["version"], value["skipped"]])
    };
    assert_eq!(next(), json!([false, null, null, 0]));
    client.create("/a", "0").wait().unwrap();
    assert_eq!(next(), json!([true, "0", 0, 0]));
    expire_session_behind(&proxy);
    (1..=3).for_each(|n| _ = client.set_data("/a", n.to_string()).wait().unwrap());
    proxy.heal();
    assert_eq!(next(), json!([true, "3", 3, 2]));
    client.delete("/a").wait().unwrap();
    assert_eq!(next(), json!([false, null, null, 0]));
}

#[test]
fn a_read_with_a_watch_waits_for_one_event() {
    let zk = Zk::new();
    zk.ok("create /a old");
    let mut get = zk.start("get -w /a");
    assert_eq!(get.receive(), "old");
    zk.ok("set /a new");
    expect(&mut get, &[("changed", "/a")]);
    assert!(get.finish().success());
}

#[test]
fn add_watch_is_recursive_unless_told_otherwise() {
    needs([3, 6], || {
        let zk = Zk::new();
        let (mut deep, mut flat) = (zk.start("addWatch /"), zk.start("addWatch -m PERSISTENT /"));
        [&mut flat, &mut deep].into_iter().for_each(|watch| expect(watch, &[("ready", "")]));
        zk.ok("create /a");
        expect(&mut deep, &[("created", "/a")]);
        expect(&mut flat, &[("children", "/")]);
    });
}

#[test]
fn in_the_shell_watches_go_on_until_they_are_removed() {
    needs([3, 6], || {
        let zk = Zk::new();
        let mut shell = zk.start("shell");
        assert_eq!(shell.ask("addWatch a"), r#"{"event":"ready"}"#);
        assert_eq!(shell.ask("addWatch b"), r#"{"event":"ready"}"#);
        zk.ok("create -p /a/x old");
        expect(&mut shell, &[("created", "/a"), ("created", "/a/x")]);
        assert_eq!(shell.ask("get -w a/x\nremovewatches a\nremovewatches a/x\npwd"), "old");
        assert_eq!(shell.receive(), "/");
        zk.feed("shell", "set /a/x new\ncreate /b").ok();
        expect(&mut shell, &[("created", "/b")]);
        assert!(shell.finish().success() && shell.receive_rest().is_empty());
        zk.feed("shell", "removewatches /a").fails(1, "no such watch");
    });
}
