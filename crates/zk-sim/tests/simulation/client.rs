//! The client keeps its promises under every fault.

use zk_sim::simulation::{Fault, Simulation};

use crate::scenario::scenario;

/// The branches that are too rare to take on trust.
const MARKS: &[&str] = &[];

#[test]
fn the_client_keeps_its_promises_and_every_fault_and_rare_branch_is_reached() {
    let report = Simulation::new().seeds(1000).run(scenario);
    report.assert_reached(MARKS);
    if report.seeds() >= 1000 {
        for fault in Fault::ALL {
            assert_ne!(report.faults(fault), 0, "{fault:?} never struck");
        }
    }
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
