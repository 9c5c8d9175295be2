//! Connect strings and settings as people write them.

use std::time::Duration;

use zk_proto::{Config, ConnectString, ErrorKind, FirstConnect, Session};

use crate::support::{Peer, config};

#[test]
fn what_is_unambiguous_means_the_same_as_its_clean_form() {
    for (typed, clean) in [
        ("zk", "zk:2181"),
        (" a:1 , b:2 ", "a:1,b:2"),
        (",a,,b,", "a:2181,b:2181"),
        ("a,a:2181,a:2182", "a:2181,a:2182"),
        ("a : 1", "a:1"),
        ("a:1,\r\n\tb:2\r\n", "a:1,b:2"),
        ("\u{FEFF}a:1\n", "a:1"),
        ("a:1,\u{A0}b:2", "a:1,b:2"),
        ("[::1],[fe80::1%eth0]:5", "[::1]:2181,[fe80::1%eth0]:5"),
        ("zk-0.zk_hs.svc.cluster.local.", "zk-0.zk_hs.svc.cluster.local.:2181"),
        ("a/", "a:2181"),
        ("a,b, /app/x ", "a:2181,b:2181/app/x"),
        ("a/app/", "a:2181/app"),
        ("[::1]/é 中", "[::1]:2181/é 中"),
    ] {
        assert_eq!(typed.parse::<ConnectString>().unwrap().to_string(), clean);
    }
}

#[test]
fn a_mistake_gets_a_message_that_names_it() {
    for (typed, cause) in [
        ("", "names no server"),
        (" , /app", "names no server"),
        ("a:1 b:2", "separated by commas"),
        ("a:1\nb:2", "separated by commas"),
        ("a:1;b:2", "separated by commas"),
        ("[::1]:1 [::2]:2", "separated by commas"),
        ("a,b:", "server 2: the port"),
        ("a:0", "the port"),
        ("a:65536", "the port"),
        ("a:http", "the port"),
        (":2181", "host name is missing"),
        ("::1", "needs brackets"),
        ("2001:db8::1:2181", "needs brackets"),
        ("[::1", "`]` is missing"),
        ("[zk]:1", "IPv6 address"),
        ("[::1]2181", "only `:port`"),
        ("\"a:1\"", "a host name holds only"),
        ("zk://a:1", "no URL scheme"),
        ("user:password@a", "credentials"),
        ("a/app,b/app", "after the last server"),
        ("a/app//x", "empty segment"),
        ("a/app/..", "`..`"),
    ] {
        let error = typed.parse::<ConnectString>().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidConfig);
        assert!(error.to_string().contains(cause), "{typed:?}: {error}");
    }
}

#[test]
fn an_address_needs_no_lookup() {
    for address in ["192.0.2.1:5", "[2001:db8::1]:5"] {
        assert_eq!(Peer::new(Config::new(address)).attempt().address, address.parse().ok());
    }
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let now = Peer::new(config(|_| {})).now;
    for (config, name) in [
        (config(|c| c.session_timeout = Duration::from_micros(30)), "session_timeout"),
        (config(|c| c.session_timeout = Duration::MAX), "session_timeout"),
        (config(|c| c.first_connect = FirstConnect::Within(Duration::MAX)), "first_connect"),
        (config(|c| c.attempt_timeout = Duration::ZERO), "attempt_timeout"),
        (config(|c| c.max_backoff = Duration::ZERO), "max_backoff"),
        (config(|c| c.close_timeout = Duration::MAX), "close_timeout"),
        (config(|c| c.limits.reply_frame = 0), "frame limits"),
        (config(|c| c.limits.request_frame = usize::MAX), "frame limits"),
        (config(|c| c.limits.outstanding_requests = 0), "outstanding"),
    ] {
        let error = Session::new(config, 0, now).unwrap_err();
        assert!(error.to_string().contains(name), "{error}");
    }
}
