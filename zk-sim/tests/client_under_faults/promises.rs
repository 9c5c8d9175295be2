//! The client keeps its promises under every fault.

use std::collections::BTreeSet;

use zk_sim::Version;
use zk_sim::simulation::Simulation;
use zk_test_support::scenario;

/// Rare branches. The test fails if no seed reaches one, since it would then be untested.
const MARKS: &[&str] = &[
    "a client of 3.8 coalesces reads",
    "a client of 3.8 sends each read",
    "a client of 3.9 coalesces reads",
    "a client of 3.9 sends each read",
    "a dropped write was applied",
    "a gap after a reconnect",
    "a gap after a renewal",
    "a gap for a slow reader",
    "a one-shot watch fired across a reconnect",
    "a one-shot watch joined a persistent one",
    "a persistent watch joined a one-shot one",
    "a restore merged several changes",
    "a session expired after its lease",
    "a session was handed over",
    "a watch ended with its session",
    "a watch that lived through the faults was woken",
    "a watch was dropped while being set",
    "a watch was removed",
    "both persistent modes shared a path",
    "closed without confirmation",
    "expired by the server",
    "expired locally",
    "failed by a close",
    "failed by a rejection",
    "failed by an expiry",
    "left a silent server",
    "moved to another server",
    "not sent",
    "outcome unknown, and applied",
    "outcome unknown, and not applied",
    "queue full",
    "refused before logging in",
    "refused by the server",
    "rejected",
    "renewed",
    "reply too large",
    "request too large",
    "resumed",
    "the driver was dropped",
];

#[test]
fn the_client_keeps_its_promises_and_every_fault_and_rare_branch_is_reached() {
    let report = Simulation::new().seeds(1000).run(scenario);
    report.assert_every_fault_struck();
    report.assert_reached(MARKS);
}

#[test]
fn the_client_keeps_its_promises_on_3_5() {
    let report = Simulation::new().version(Version::V3_5).seeds(150).run(scenario);
    report.assert_every_fault_struck();
    report.assert_reached(&[
        "unimplemented",
        "a one-shot watch fired across a reconnect",
        "renewed",
    ]);
}

#[test]
fn the_client_keeps_its_promises_on_keeper() {
    let report = Simulation::new().version(Version::Keeper).seeds(150).run(scenario);
    report.assert_every_fault_struck();
    report.assert_reached(&["unimplemented", "not resumable", "a gap after a renewal"]);
    report.assert_reached(&["a persistent watch joined a one-shot one", "rejected"]);
}

#[test]
fn a_seed_replays_exactly() {
    let simulation = Simulation::new();
    let traces = || (0..20).map(|seed| simulation.trace(seed, scenario)).collect::<Vec<_>>();
    // Another thread has other hash keys, another stack and a later clock.
    let (first, second) = (traces(), std::thread::scope(|s| s.spawn(traces).join().unwrap()));
    assert!(first == second, "the same seed gave two traces");
    assert!(first.iter().all(|trace| trace.lines().count() > 50));
    assert!(first.windows(2).all(|pair| pair[0] != pair[1]));
}

/// The application cannot observe either, so this looks for them in the trace's frames.
#[test]
fn the_scenario_makes_the_client_coalesce_reads_and_split_a_restore() {
    let traces = (0..200).map(|seed| Simulation::new().trace(seed, scenario));
    let (mut coalesced, mut split) = (false, false);
    for trace in traces {
        // The scenario's own multi-reads begin with a listing.
        coalesced |= trace.contains("MultiRead([Data");
        let mut links = BTreeSet::new();
        let mut restores = trace.lines().filter(|line| line.contains("SetWatches"));
        split |= restores.any(|line| !links.insert(line.split_whitespace().nth(3)));
        if coalesced && split {
            return;
        }
    }
    panic!("coalesced: {coalesced}, split: {split}");
}
