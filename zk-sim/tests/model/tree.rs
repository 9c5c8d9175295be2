use zk_sim::model::ServerConfig;
use zk_test_support::frames::Op;

use crate::rig::{Rig, create, delete, text};

#[test]
fn a_container_goes_only_after_its_last_child() {
    let mut rig = Rig::new();
    let (link, _) = rig.open(0);
    for op in [create("/unused", 4), create("/c", 4), create("/c/d", 4), create("/c/d/x", 0)] {
        rig.call(link, &op);
    }
    rig.advance(300);
    rig.call(link, &delete("/c/d/x"));
    assert!(rig.has("/c/d"));

    rig.advance(500);
    assert!(!rig.has("/c") && rig.has("/unused"));
}

#[test]
fn a_container_that_is_refilled_before_the_sweep_stays() {
    let mut rig = Rig::new();
    let (link, _) = rig.open(0);
    for op in [create("/c", 4), create("/c/x", 0), delete("/c/x"), create("/c/y", 0)] {
        rig.call(link, &op);
    }
    rig.advance(500);
    assert!(rig.has("/c/y"));
}

#[test]
fn a_ttl_runs_from_the_last_change_and_spares_a_parent() {
    let mut rig = Rig::new();
    let (link, _) = rig.open(0);
    for op in [create("/t", 5), create("/parent", 5), create("/parent/x", 0)] {
        rig.call(link, &op);
    }
    rig.advance(200);
    rig.call(link, &Op::SetData { path: "/t".into(), data: None, version: -1 });

    rig.advance(499);
    assert!(rig.has("/t"));
    rig.advance(500);
    assert!(!rig.has("/t") && rig.has("/parent"));
}

#[test]
fn ttl_nodes_can_be_switched_off() {
    let mut rig = Rig::with_config(ServerConfig { ttl_nodes: false, ..ServerConfig::default() });
    let (link, _) = rig.open(0);
    assert_eq!(rig.call(link, &create("/t", 5)).error, -6);
    assert!(!rig.is_closed(link));
}

#[test]
fn the_sequence_counter_sticks_at_its_maximum_but_wraps_within_a_multi() {
    let mut rig = Rig::new();
    let (link, _) = rig.open(0);
    assert!(rig.model.set_sequence_counter("/", i32::MAX));

    assert_eq!(rig.call(link, &create("/a", 2)).body, [text("/a2147483647")]);
    assert_eq!(rig.call(link, &create("/a", 2)).error, -110);
    rig.call(link, &Op::Multi(vec![create("/b", 2), create("/b", 2)]));
    assert!(rig.has("/b2147483647") && rig.has("/b-2147483648"));
}

#[test]
fn listings_are_unsorted_yet_the_same_in_every_run() {
    let listing = || {
        let mut rig = Rig::new();
        let (link, _) = rig.open(0);
        rig.call(link, &Op::Multi(vec![create("/n", 2); 20]));
        rig.model.tree().get("/").unwrap().children().map(String::from).collect::<Vec<_>>()
    };
    assert!(!listing().is_sorted());
    assert_eq!(listing(), listing());
}

/// A recorded seed replays only while this order stays the same.
#[test]
fn listings_have_the_same_order_on_every_platform_and_rust_release() {
    let mut rig = Rig::new();
    let (link, _) = rig.open(0);
    rig.call(link, &Op::Multi(["/a", "/b", "/c", "/d", "/e"].map(|path| create(path, 0)).into()));
    let listing: Vec<_> = rig.model.tree().get("/").unwrap().children().collect();
    assert_eq!(listing, ["zookeeper", "d", "c", "b", "e", "a"]);
}
