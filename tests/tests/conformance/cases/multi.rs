//! Transactions and multi-reads.

use std::time::Duration;

use zk_client::{Acl, CreateMode, ErrorKind, Op, OpResult, Perms, Read, WatchMode};
use zk_tests::{Feature, opcode, wait_until};

use crate::rig::{ExpectResult, Fixture, NOTHING, Seen, cases};

cases![
    a_transaction_has_one_zxid_and_later_operations_see_earlier_ones,
    a_transaction_creates_in_every_mode: Containers + TtlNodes,
    a_stat_from_a_create_in_a_transaction_is_right_where_the_server_sends_one: CreateWithStat,
    a_failed_transaction_names_its_culprit_and_changes_nothing,
    each_change_of_a_transaction_fires_its_watches_in_order: RecursiveWatches,
    empty_lists_give_empty_results,
    each_read_of_a_multi_read_succeeds_or_fails_alone: MultiRead,
    waiting_reads_are_merged_unless_that_is_off_and_keep_their_own_results,
];

fn a_transaction_has_one_zxid_and_later_operations_see_earlier_ones(t: &Fixture) {
    t.create(&["/old"]);
    let ops = [
        Op::create("/a", "1"),
        Op::set_data_if("/a", "2", 0),
        Op::check("/a", 1),
        Op::delete("/old"),
    ];
    let results = t.client.multi(&ops).ok();
    let node = t.other.get_data("/a").ok();
    assert_eq!(results[0].created_path(), Some("/a"));
    assert_eq!(results[1..], [OpResult::DataSet(node.stat), OpResult::Checked, OpResult::Deleted]);
    assert_eq!((node.data.to_str(), node.stat.mzxid), (Ok("2"), node.stat.czxid));
    assert_eq!(t.other.exists("/").ok().unwrap().pzxid, node.stat.czxid);
    assert!(!t.exists("/old"));
}

fn a_transaction_creates_in_every_mode(t: &Fixture) {
    let (long, short) = (Duration::from_secs(3600), Duration::from_millis(50));
    let ops = [
        Op::create("/p", ""),
        Op::create_with("/ps", "", CreateMode::PersistentSequential),
        Op::create_with("/e", "", CreateMode::Ephemeral),
        Op::create_with("/es", "", CreateMode::EphemeralSequential),
        Op::create_with("/c", "", CreateMode::Container),
        Op::create_with("/t", "", CreateMode::Ttl(short)),
        Op::create_with("/ts", "", CreateMode::TtlSequential(long)),
        Op::create("/c/child", ""),
    ];
    let results = t.client.multi(&ops).ok();
    let paths: Vec<_> = results.iter().filter_map(OpResult::created_path).collect();
    let remaining = ["p", "ps0000000001", "ts0000000006"];
    let expected = ["/p", "/ps0000000001", "/e", "/es0000000003", "/c", "/t", "/ts0000000006"];
    assert_eq!(paths[..7], expected);
    t.client.delete("/c/child").ok();
    t.client.close().ok();
    wait_until("the other nodes to go", || t.other.get_children("/").ok().sorted() == remaining);
}

fn a_stat_from_a_create_in_a_transaction_is_right_where_the_server_sends_one(t: &Fixture) {
    let mut op = Op::create("/a", "x");
    let Op::Create { with_stat, .. } = &mut op else { unreachable!() };
    *with_stat = true;
    let results = t.client.multi(&[op, Op::check_exists("/a")]).ok();
    match results[0].stat() {
        Some(stat) => assert_eq!(t.other.exists("/a").ok(), Some(stat)),
        None => assert!(t.target.is_before([3, 9])),
    }
    assert_eq!((results[0].created_path(), &results[1]), (Some("/a"), &OpResult::Checked));
}

fn a_failed_transaction_names_its_culprit_and_changes_nothing(t: &Fixture) {
    t.create(&["/p", "/p/child"]);
    let mut watches = ["/new", "/p/child"].map(|path| t.client.watch_exists(path).ok().1);
    for (culprit, kind) in [
        (Op::create("/p", ""), ErrorKind::NodeExists),
        (Op::create("/none/x", ""), ErrorKind::NoNode),
        (Op::delete("/p"), ErrorKind::NotEmpty),
        (Op::delete_if("/p/child", 3), ErrorKind::BadVersion),
        (Op::set_data_if("/p", "", 3), ErrorKind::BadVersion),
        (Op::check("/p", 3), ErrorKind::BadVersion),
        (Op::check_exists("/none"), ErrorKind::NoNode),
        (Op::delete("/bad//path"), ErrorKind::InvalidPath),
        (Op::create_with("/x", "", CreateMode::Persistent.with_acl(&[])), ErrorKind::InvalidAcl),
    ] {
        for index in 0..3 {
            let mut ops = vec![Op::create("/new", ""), Op::set_data("/p/child", "changed")];
            ops.insert(index, culprit.clone());
            let error = t.client.multi(&ops).error();
            let blamed = (error.kind(), error.op_index(), error.path());
            assert_eq!(blamed, (kind, Some(index), Some(culprit.path())));
        }
    }
    assert_eq!(watches.each_mut().map(Seen::seen), [NOTHING; 2]);
    assert_eq!(t.other.get_children("/").ok().sorted(), ["p"]);
}

fn each_change_of_a_transaction_fires_its_watches_in_order(t: &Fixture) {
    let mut watch = t.client.add_watch("/", WatchMode::Recursive).ok();
    t.client.multi(&[Op::create("/a", ""), Op::set_data("/a", "x"), Op::delete("/a")]).ok();
    assert_eq!(watch.seen(), ["Created /a", "DataChanged /a", "Deleted /a"]);
}

fn empty_lists_give_empty_results(t: &Fixture) {
    let (multi, multi_read) = (t.client.multi(&[]), t.client.multi_read(&[]));
    if t.target.is_keeper() {
        // Keeper would crash, and take all other cases along.
        assert_eq!([multi.fails(), multi_read.fails()], [ErrorKind::Unimplemented; 2]);
    } else {
        assert_eq!(multi.ok(), []);
        assert!(t.if_supported(Feature::MultiRead, multi_read).is_none_or(|it| it.is_empty()));
    }
}

fn each_read_of_a_multi_read_succeeds_or_fails_alone(t: &Fixture) {
    t.client.create("/a", "data").ok();
    create_unreadable(t, "/hidden");
    let reads =
        [Read::data("/none"), Read::data("/a"), Read::children("/hidden"), Read::children("/")];
    let [missing, node, hidden, children] = t.client.multi_read(&reads).ok().try_into().unwrap();
    let (missing, hidden) = (missing.unwrap_err(), hidden.unwrap_err());
    assert_eq!((missing.kind(), missing.path()), (ErrorKind::NoNode, Some("/none")));
    assert_eq!((hidden.kind(), hidden.path()), (ErrorKind::NoAuth, Some("/hidden")));
    assert_eq!(node.unwrap().into_node(), Some(t.other.get_data("/a").ok()));
    assert_eq!(children.unwrap().into_children().unwrap().sorted(), ["a", "hidden"]);
}

fn waiting_reads_are_merged_unless_that_is_off_and_keep_their_own_results(t: &Fixture) {
    t.client.create("/a", "data").ok();
    create_unreadable(t, "/hidden");
    let paths = ["/a", "/none", "/hidden", "/a"];
    let (_client, [first, missing, hidden, last]) =
        t.before_connecting(|client| paths.map(|path| client.get_data(path)));
    let (missing, hidden) = (missing.error(), hidden.error());
    assert_eq!((missing.kind(), missing.path()), (ErrorKind::NoNode, Some("/none")));
    assert_eq!((hidden.kind(), hidden.path()), (ErrorKind::NoAuth, Some("/hidden")));
    assert_eq!([first.ok(), last.ok()], [(); 2].map(|()| t.other.get_data("/a").ok()));
    // The questions that each connection asks are outside the chroot.
    let sent = [opcode::MULTI_READ, opcode::GET_DATA]
        .map(|opcode| t.sent(opcode).iter().filter(|it| it.contains(&t.root)).count());
    let is_merged = t.target.coalesce_reads && t.has(Feature::MultiRead);
    assert_eq!(sent, if is_merged { [1, 0] } else { [0, 4] });
}

fn create_unreadable(t: &Fixture, path: &str) {
    let acl = [Acl::anyone(Perms::WRITE)];
    t.other.create_with(path, "", CreateMode::Persistent.with_acl(&acl)).ok();
}
