//! The text of an ensemble's config, and the requests that change it.

use zk_proto::{
    ConfigVersion, EnsembleConfig, ErrorKind, Host, Member, MemberRole, Reconfig, Request, Token,
};

use crate::support::Peer;

const PLAIN: &str = "\
server.1=zk1:2888:3888:participant;0.0.0.0:2181
server.2=zk2:2888:3888:observer;clients.zk2:2182
version=10000000a";

fn parse(text: &str) -> EnsembleConfig {
    text.parse().unwrap()
}

fn member(id: i64) -> Member {
    format!("{id}=zk:1:2").parse().unwrap()
}

#[test]
fn what_a_server_writes_prints_back_unchanged() {
    for text in [
        "",
        PLAIN,
        "server.1=zk1:2888:3888:participant\nversion=0",
        "server.1=[2001:db8:0:0:0:0:0:1]:2888:3888:participant;[0:0:0:0:0:0:0:0]:2181\nversion=0",
        "server.1=a:2888:3888|b:2889:3889:participant;0.0.0.0:2181\nversion=0",
        "server.1=a:1:2:participant;;0.0.0.0:2281\nserver.2=b:1:2:observer;b:2181;b:2281",
        "server.1=a:1:2:participant\ngroup.1=1:2:3\nweight.1=1\nversion=ff",
    ] {
        assert_eq!(parse(text).to_string(), text);
    }
}

#[test]
fn each_part_has_its_field() {
    let config = parse(PLAIN);
    let observer = config.member(2).unwrap();
    let address = &observer.addresses[0];
    assert_eq!((config.version, config.member(3)), (Some(ConfigVersion(0x1_0000_000a)), None));
    assert_eq!(
        (observer.role, &observer.client),
        (MemberRole::Observer, &"clients.zk2:2182".parse().ok())
    );
    assert_eq!((&*address.quorum.to_string(), address.election_port), ("zk2:2888", 3888));
}

#[test]
fn a_wildcard_client_address_stands_for_the_servers_own_hosts() {
    for (entry, expected) in [
        ("zk:1:2;2181", "zk:2181"),
        ("zk:1:2;0.0.0.0:2181", "zk:2181"),
        ("[2001:db8::1]:1:2;[::]:2181", "[2001:db8::1]:2181"),
        ("a:1:2|b:3:4;2181", "a:2181 b:2181"),
        ("a:1:2|b:3:4;c:2181", "c:2181"),
        ("0.0.0.0:1:2;2181", ""),
        ("zk:1:2", ""),
    ] {
        let addresses = parse(&format!("server.1={entry}")).client_addresses();
        assert_eq!(addresses.iter().map(Host::to_string).collect::<Vec<_>>().join(" "), expected);
    }
}

#[test]
fn a_config_reads_the_same_however_it_was_typed_or_saved() {
    for text in [
        format!("\u{feff}{PLAIN}\n"),
        PLAIN.replace('\n', "\r\n"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace('\n', " , "),
        PLAIN.replace('\n', "\n\n# one, two\n  "),
        PLAIN.replace('\n', "  # checked\n"),
        PLAIN.replace('=', " = ").replace(';', " ; "),
        PLAIN.replace(":participant;0.0.0.0:", ";").replace("observer", "OBSERVER"),
        PLAIN.replace("server.", "").replace("10000000a", "0x10000000A"),
    ] {
        assert_eq!(parse(&text), parse(PLAIN), "{text}");
    }
}

#[test]
fn a_flaw_is_named() {
    for (text, words) in [
        ("nonsense", "it is not `key=value`"),
        ("server.x=a:1:2", "the id is no number"),
        ("server1=a:1:2", "the id is no number"),
        ("server.1=a:2181", "a port is missing"),
        ("server.1=a:1:2;b", "a port is missing"),
        ("server.1=a:1:70000", "the election port"),
        ("server.1=a:1:2;70000", "from 1 to 65535"),
        ("server.1=a:1:2:voter", "the role must be"),
        ("server.1=a:1:2:observer|b:1:2:participant", "different roles"),
        ("server.1=::1:1:2", "needs brackets"),
        ("server.1=a:1:2;1;2;3", "the form is"),
        ("server.1=a:1:2 server.2=b:1:2", "this is a list"),
        ("server.1=a:1:2,server.1=b:1:2", "the id is given twice"),
        ("version=-1", "hexadecimal"),
    ] {
        let error = text.parse::<EnsembleConfig>().unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidConfig, "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn a_reconfig_fills_only_the_lists_that_it_uses() {
    let (four, five) = ("server.4=zk:1:2:participant", "server.5=zk:1:2:participant");
    let both = format!("{four},{five}");
    let whole = || Reconfig::replace(parse("1=a:1:2,4=zk:1:2,group.1=4,version=7"));
    let rest = format!("{four},group.1=4");
    for (change, joining, leaving, members, version) in [
        (Reconfig::new().join(member(4)).join(member(5)), Some(&*both), None, None, None),
        (Reconfig::new().leave(1).leave(2).leave(2), None, Some("1,2"), None, None),
        (Reconfig::new().leave(4).join(member(4)), Some(four), None, None, None),
        (Reconfig::new().leave(1).if_version(ConfigVersion(9)), None, Some("1"), None, Some(9)),
        (whole().leave(1), None, None, Some(&*rest), Some(7)),
        (whole().leave(1).if_version(None), None, None, Some(&*rest), None),
    ] {
        let expected = Request::Reconfig { joining, leaving, members, version };
        change.with_request(|request| assert_eq!(request, &expected));
    }
}

#[test]
fn a_reconfig_of_nothing_is_refused() {
    let mut peer = Peer::connected();
    for change in [Reconfig::new(), Reconfig::replace(EnsembleConfig::default())] {
        let refused = change.with_request(|request| peer.session.submit(Token(1), request));
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::BadArguments);
    }
}
