//! Clients on both adapters at work on a real three-server ensemble while faults strike it.
//!
//! `CHAOS_SECONDS` is how long the faults go on; each kind strikes at least once. `CHAOS_SEED` picks
//! their order, though a real ensemble never does the same thing twice.

mod adapters;
mod history;
mod nemesis;
mod stage;
mod stress;
mod workloads;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use zk_tests::{Ensemble, Setup, size_from_env, wait_until};

use crate::nemesis::Nemesis;
use crate::stage::{SERVERS, Stage};

#[test]
fn every_workload_keeps_its_promises_while_the_ensemble_fails() {
    let duration = Duration::from_secs(size_from_env("CHAOS_SECONDS", 0) as u64);
    let seed = size_from_env("CHAOS_SEED", 0) as u64;
    let ensemble = Ensemble::start_with(SERVERS, &Setup::default().jvm_flag("-Xmx512m"));
    let stage = Arc::new(Stage::new(ensemble.proxied_hosts()));
    let running: Vec<_> = workloads::ALL
        .iter()
        .map(|&(name, workload)| {
            let stage = stage.clone();
            (
                name,
                thread::Builder::new().name(name.into()).spawn(move || workload(&stage)).unwrap(),
            )
        })
        .collect();

    // A workload that ends before the healing has failed, and there is no use in going on.
    let has_failed = || stage.has_failed() || running.iter().any(|(_, run)| run.is_finished());
    let faults = Nemesis::new(&ensemble, seed).run(duration, has_failed);
    stage.declare_healed();
    println!("{faults}");

    let mut failed = Vec::new();
    for (name, run) in running {
        wait_until(&format!("the {name} workload to finish"), || run.is_finished());
        match run.join() {
            Ok(figures) => println!("{name}: {figures}"),
            Err(_) => failed.push(name),
        }
    }
    assert!(failed.is_empty(), "{failed:?} failed; the first panic above is the cause");
}
