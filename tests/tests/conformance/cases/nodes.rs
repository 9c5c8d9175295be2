//! Each operation on nodes, each node mode, and their errors.

use std::time::{Duration, SystemTime};

use zk_client::{CreateMode, EnsembleConfig, ErrorKind, Reconfig, ServerVersion, Stat, WatchMode};
use zk_tests::{Direction, Feature, opcode, wait_until};

use crate::rig::{ExpectResult, Fixture, cases};

cases![
    a_created_node_reads_back_with_a_fresh_stat,
    each_mode_creates_its_kind_of_node,
    a_container_goes_after_its_last_child: Containers,
    a_ttl_node_goes_when_its_time_is_up: TtlNodes,
    a_ttl_out_of_range_is_refused: TtlNodes,
    a_sequential_name_may_be_the_counter_alone,
    set_data_counts_versions_and_checks_them,
    delete_checks_the_version,
    children_are_bare_names_with_or_without_the_stat,
    descendants_are_counted_at_any_depth: CountDescendants,
    ephemerals_are_listed_by_session_and_text_prefix: GetEphemerals,
    each_refusal_has_its_kind_and_names_its_path,
    the_servers_own_nodes_cannot_be_deleted,
    a_standalone_server_has_an_empty_config_and_no_reconfig,
    unusual_names_survive_the_round_trip,
    an_invalid_path_never_reaches_the_server,
    the_oldest_opcode_that_does_the_job_is_used: Resume,
    what_a_named_server_version_lacks_fails_without_a_reconnect,
];

const LONG: Duration = Duration::from_secs(3600);

fn a_created_node_reads_back_with_a_fresh_stat(t: &Fixture) {
    assert_eq!(t.client.create("/a", "hello").ok(), "/a");
    let node = t.client.get_data("/a").ok();
    assert_eq!(node.data, "hello");
    let Stat { czxid, ctime, .. } = node.stat;
    let (mzxid, pzxid, mtime) = (czxid, czxid, ctime);
    let fresh = Stat { czxid, mzxid, pzxid, ctime, mtime, data_length: 5, ..Stat::default() };
    assert_eq!(node.stat, fresh);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    assert!(czxid > 0 && (now - ctime).abs() < LONG.as_millis() as i64, "{fresh:?}");
    assert_eq!(t.client.exists("/a").ok(), Some(fresh));
}

fn each_mode_creates_its_kind_of_node(t: &Fixture) {
    t.create(&["/plain", "/stat"]);
    for (mode, name, suffix, is_owned) in [
        (CreateMode::Persistent, "p", "", false),
        (CreateMode::PersistentSequential, "ps-", "0000000001", false),
        (CreateMode::Ephemeral, "e", "", true),
        (CreateMode::EphemeralSequential, "es-", "0000000003", true),
        (CreateMode::Container, "c", "", false),
        (CreateMode::Ttl(LONG), "t", "", false),
        (CreateMode::TtlSequential(LONG), "ts-", "0000000006", false),
    ] {
        let plain = t.client.create_with(&format!("/plain/{name}"), name, mode);
        let plain = match mode {
            CreateMode::Container => t.if_supported(Feature::Containers, plain),
            _ if mode.ttl().is_some() => t.if_supported(Feature::TtlNodes, plain),
            _ => Some(plain.ok()),
        };
        let Some(plain) = plain else { continue };
        assert_eq!(plain, format!("/plain/{name}{suffix}"));
        let mut nodes = vec![t.other.get_data(&plain).ok()];
        let with_stat = t.client.create_with_stat(&format!("/stat/{name}"), name, mode);
        if let Some((path, stat)) = t.if_supported(Feature::CreateWithStat, with_stat) {
            assert_eq!(path, format!("/stat/{name}{suffix}"));
            nodes.push(t.other.get_data(&path).ok());
            assert_eq!(nodes[1].stat, stat);
        }
        for node in nodes {
            assert_eq!(node.data, name);
            assert_eq!(node.stat.ephemeral_owner, t.client.session_id().filter(|_| is_owned));
        }
    }
}

fn a_container_goes_after_its_last_child(t: &Fixture) {
    t.client.create_with("/unused", "", CreateMode::Container).ok();
    t.client.create_with("/used", "", CreateMode::Container).ok();
    t.create(&["/used/child"]);
    let (_, mut gone) = t.client.watch_data("/used").ok();
    t.client.delete("/used/child").ok();
    (&mut gone).ok();
    assert_eq!(t.client.get_children("/").ok().sorted(), ["unused"]);
}

fn a_ttl_node_goes_when_its_time_is_up(t: &Fixture) {
    let short = Duration::from_millis(50);
    t.client.create_with("/long", "", CreateMode::Ttl(LONG)).ok();
    t.client.create_with("/short", "", CreateMode::Ttl(short)).ok();
    t.client.create_with("/short-", "", CreateMode::TtlSequential(short)).ok();
    wait_until("the short-lived nodes", || t.client.get_children("/").ok().sorted() == ["long"]);
}

fn a_ttl_out_of_range_is_refused(t: &Fixture) {
    for ttl in [Duration::ZERO, Duration::from_millis(1 << 40), Duration::MAX] {
        let call = t.client.create_with("/a", "", CreateMode::Ttl(ttl));
        assert_eq!(call.fails(), ErrorKind::BadArguments, "{ttl:?}");
    }
    t.client.create_with("/a", "", CreateMode::Ttl(Duration::from_millis((1 << 40) - 1))).ok();
}

fn a_sequential_name_may_be_the_counter_alone(t: &Fixture) {
    t.create(&["/q"]);
    let path = t.client.create_with("/q/", "", CreateMode::PersistentSequential).ok();
    assert_eq!(path, "/q/0000000000");
}

fn set_data_counts_versions_and_checks_them(t: &Fixture) {
    t.create(&["/a"]);
    let first = t.client.set_data("/a", "one").ok();
    let second = t.client.set_data_if("/a", "second", 1).ok();
    assert_eq!((first.version, second.version, second.data_length), (1, 2, 6));
    assert!(first.czxid < first.mzxid && first.mzxid < second.mzxid);
    assert_eq!(t.client.set_data_if("/a", "stale", 1).fails(), ErrorKind::BadVersion);
    assert_eq!(t.client.get_data("/a").ok().data, "second");
}

fn delete_checks_the_version(t: &Fixture) {
    t.create(&["/a", "/b"]);
    t.client.set_data("/b", "").ok();
    assert_eq!(t.client.delete_if("/a", 1).fails(), ErrorKind::BadVersion);
    t.client.delete_if("/a", 0).ok();
    t.client.delete("/b").ok();
    assert_eq!((t.client.exists("/a").ok(), t.client.exists("/b").ok()), (None, None));
}

fn children_are_bare_names_with_or_without_the_stat(t: &Fixture) {
    t.create(&["/p", "/p/b", "/p/a", "/p/a/deep", "/p/gone"]);
    t.client.delete("/p/gone").ok();
    assert_eq!(t.client.get_children("/p").ok().sorted(), ["a", "b"]);
    assert!(t.client.get_children("/p/b").ok().is_empty());
    let (children, stat) = t.client.get_children_with_stat("/p").ok();
    assert_eq!((children.sorted(), stat.num_children, stat.cversion), (vec!["a", "b"], 2, 4));
}

fn descendants_are_counted_at_any_depth(t: &Fixture) {
    t.create(&["/p", "/p/a", "/p/a/b", "/p/c", "/pp"]);
    let counts = ["/", "/p", "/p/c"].map(|path| t.client.count_descendants(path).ok());
    assert_eq!(counts, [5, 3, 0]);
}

fn ephemerals_are_listed_by_session_and_text_prefix(t: &Fixture) {
    for path in ["/a", "/ab", "/b"] {
        t.client.create_with(path, "", CreateMode::Ephemeral).ok();
    }
    t.other.create_with("/a-of-another", "", CreateMode::Ephemeral).ok();
    for (prefix, expected) in [("/", &["/a", "/ab", "/b"][..]), ("/a", &["/a", "/ab"]), ("/c", &[])]
    {
        let mut paths = t.client.get_ephemerals(prefix).ok();
        paths.sort();
        assert_eq!(paths, expected);
    }
}

fn each_refusal_has_its_kind_and_names_its_path(t: &Fixture) {
    t.create(&["/p", "/p/child"]);
    t.client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let c = &t.client;
    let given = |feature, kind| if t.has(feature) { kind } else { ErrorKind::Unimplemented };
    let no_count = given(Feature::CountDescendants, ErrorKind::NoNode);
    let no_watcher = given(Feature::WatchRemoval, ErrorKind::NoWatcher);
    for (error, kind, path) in [
        (c.create("/p", "").error(), ErrorKind::NodeExists, "/p"),
        (c.create("/none/x", "").error(), ErrorKind::NoNode, "/none/x"),
        (c.create("/e/x", "").error(), ErrorKind::NoChildrenForEphemerals, "/e/x"),
        (c.delete("/p").error(), ErrorKind::NotEmpty, "/p"),
        (c.delete("/none").error(), ErrorKind::NoNode, "/none"),
        (c.set_data("/none", "").error(), ErrorKind::NoNode, "/none"),
        (c.set_data_if("/p", "", 7).error(), ErrorKind::BadVersion, "/p"),
        (c.get_data("/none").error(), ErrorKind::NoNode, "/none"),
        (c.get_children("/none").error(), ErrorKind::NoNode, "/none"),
        (c.get_children_with_stat("/none").error(), ErrorKind::NoNode, "/none"),
        (c.get_acl("/none").error(), ErrorKind::NoNode, "/none"),
        (c.count_descendants("/none").error(), no_count, "/none"),
        (c.remove_watches("/p").error(), no_watcher, "/p"),
    ] {
        assert_eq!((error.kind(), error.path()), (kind, Some(path)));
        assert!(error.to_string().contains(path), "{error}");
    }
    assert_eq!(c.stats().reconnects, 0);
}

fn the_servers_own_nodes_cannot_be_deleted(t: &Fixture) {
    let client = t.connect(t.config_for(t.proxy.hosts()));
    let own: &[_] = match t.target.is_keeper() {
        true => &["/keeper", "/keeper/api_version"],
        false => &["/", "/zookeeper", "/zookeeper/quota"],
    };
    for path in own {
        assert_eq!(client.delete(path).fails(), ErrorKind::BadArguments, "{path}");
    }
}

fn a_standalone_server_has_an_empty_config_and_no_reconfig(t: &Fixture) {
    let (config, reconfig) = (t.client.get_config(), t.client.reconfig(&Reconfig::new().leave(3)));
    if t.has(Feature::Reconfig) {
        assert_eq!(config.ok(), EnsembleConfig::default());
        assert_eq!(reconfig.fails(), ErrorKind::ReconfigDisabled);
    } else {
        assert_eq!(config.fails(), ErrorKind::NoNode);
        assert_eq!(reconfig.fails(), ErrorKind::Unimplemented);
    }
}

fn unusual_names_survive_the_round_trip(t: &Fixture) {
    let long = "long".repeat(100);
    let mut names = vec!["with space", "...", ".hidden", "héllo", "名前", "a\\b", "%00", &long];
    t.create(&names.iter().map(|name| format!("/{name}")).collect::<Vec<_>>());
    names.sort_unstable();
    assert_eq!(t.client.get_children("/").ok().sorted(), names);
}

fn an_invalid_path_never_reaches_the_server(t: &Fixture) {
    t.proxy.record();
    for path in ["", "a", "/a/", "//", "/a//b", "/.", "/a/..", "/a\0", "/\u{7f}", "/\u{1f600}"] {
        for error in [
            t.client.create(path, "").error(),
            t.client.get_data(path).error(),
            t.client.exists(path).error(),
            t.client.delete(path).error(),
            t.client.sync(path).error(),
            t.client.add_watch(path, WatchMode::Recursive).error(),
        ] {
            assert_eq!((error.kind(), error.path()), (ErrorKind::InvalidPath, Some(path)));
        }
    }
    t.catch_up();
    assert_eq!(opcodes_sent(t), [opcode::SYNC]);
}

fn the_oldest_opcode_that_does_the_job_is_used(t: &Fixture) {
    t.proxy.record();
    t.client.create_with("/a", "", CreateMode::Ephemeral).ok();
    let with_stat = t.client.create_with_stat("/b", "", CreateMode::Persistent);
    let with_stat = t.if_supported(Feature::CreateWithStat, with_stat);
    t.client.get_data("/a").ok();
    let _watch = t.client.watch_children("/a").ok();
    t.client.get_children_with_stat("/a").ok();
    t.reconnect();
    use opcode::*;
    let mut expected = vec![CREATE];
    expected.extend(with_stat.map(|_| CREATE2));
    expected.extend([GET_DATA, GET_CHILDREN, GET_CHILDREN2, SET_WATCHES]);
    // A question that the server has hung up on is not asked again.
    let asked = [Feature::WatchRemoval, Feature::MultiRead, Feature::WhoAmI].map(|it| t.has(it));
    expected.extend(QUESTIONS.into_iter().zip(asked).filter_map(|(op, is)| is.then_some(op)));
    assert_eq!(opcodes_sent(t), expected);
}

fn what_a_named_server_version_lacks_fails_without_a_reconnect(t: &Fixture) {
    let client = t.connect(t.config().server_version(ServerVersion::V3_4));
    t.proxy.record();
    assert_eq!(client.who_am_i().fails(), ErrorKind::Unimplemented);
    assert_eq!(client.add_watch("/", WatchMode::Persistent).fails(), ErrorKind::Unimplemented);
    let reads = [(); 50].map(|()| client.get_data("/"));
    reads.into_iter().for_each(|read| _ = read.ok());
    assert_eq!(opcodes_sent(t), [opcode::GET_DATA; 50]);
}

fn opcodes_sent(t: &Fixture) -> Vec<i32> {
    let frames = t.proxy.frames().into_iter();
    let requests = frames.filter(|frame| frame.direction == Direction::ToServer);
    requests.filter_map(|frame| frame.opcode).filter(|&code| code != opcode::PING).collect()
}
