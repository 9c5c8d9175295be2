//! Connect strings and settings as people write them.

use std::time::Duration;

use proptest::{collection::vec, prelude::*, sample::select};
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
        ("2001:db8:0:0:0:0:0:1:2181/app", "[2001:db8:0:0:0:0:0:1]:2181/app"),
        ("::1:12181,fe80::1%eth0:5", "[::1]:12181,[fe80::1%eth0]:5"),
        ("::ffff:192.0.2.1:5", "[::ffff:192.0.2.1]:5"),
        ("[::1]:1,[::2]", "[::1]:1,[::2]:2181"),
        ("\"a:1,b:2/app\"", "a:1,b:2/app"),
        ("'a:1', 'b:2'", "a:1,b:2"),
        ("[\"a:1\", \"[::1]:2\"]", "a:1,[::1]:2"),
        ("[a:1, b]", "a:1,b:2181"),
        ("zk://a:1,b:2/mesos", "a:1,b:2/mesos"),
        ("zookeeper://a:1,zookeeper://b:2", "a:1,b:2"),
        ("a\\:1,\\\n  b\\:2", "a:1,b:2"),
        ("a:1/jobs:7", "a:1/jobs:7"),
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
        ("\"a:1", "a host name holds only"),
        ("http://a:1", "no URL scheme"),
        ("dns-srv://zk.example.com", "no URL scheme"),
        ("jdbc:hive2://a:1,b:2/;serviceDiscoveryMode=zooKeeper", "no URL scheme"),
        ("jdbc:phoenix:a,b:2181:/hbase", "JDBC"),
        ("a,b,c:2181:/hbase", "HBase"),
        ("a:2888:3888", "zoo.cfg"),
        ("server.1=a:2888:3888;2181", "zoo.cfg"),
        ("zookeeper.connect=a:1,b:2", "the name of a setting"),
        ("zkHost: a:1", "the name of a setting"),
        ("${ZK_HOST:localhost}:2181", "placeholder"),
        ("{{ zk_hosts }}", "placeholder"),
        ("a:1 # prod", "a comment"),
        ("a:1/app # prod", "a comment"),
        ("zookeeper://a:1?backup=b:2", "no `?` parameters"),
        ("a:1/;serviceDiscoveryMode=zooKeeper", "no parameters"),
        ("a/app:2181", "the port comes before the chroot"),
        ("localhost/127.0.0.1:2181", "the port comes before the chroot"),
        ("a::1:x", "the port"),
        ("zk::2181", "too many colons"),
        ("zk://user:password@a/mesos", "credentials"),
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

const PIECES: &[&str] = &[
    "a", "a", "jdbc", "zk://", "::1", "[::1]", ":1", ":1", ":", ",", "/", "/x", "[", "]", "\"",
    "'", "\\", "\n", " ", "#", ";", "=", "%",
];

proptest! {
    #![proptest_config(ProptestConfig::with_cases(20_000))]

    #[test]
    fn what_parses_means_the_same_once_printed(pieces in vec(select(PIECES), 1..8)) {
        if let Ok(parsed) = pieces.concat().parse::<ConnectString>() {
            prop_assert_eq!(parsed.to_string().parse(), Ok(parsed));
        }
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
