//! Clients on both adapters at work on a real ensemble of three voters and an observer, while
//! faults strike it.
//!
//! `CHAOS_SECONDS` is how long the faults go on; each kind strikes at least once. `CHAOS_SEED` picks
//! their order, though a real ensemble never does the same thing twice.

mod adapters;
mod context;
mod faults;
mod history;
mod stress;
mod workloads;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use zk_tests::{Ensemble, Setup, size_from_env, wait_until, zk_program};

use crate::context::{Context, MEMBERS};
use crate::faults::FaultInjector;

#[test]
fn every_workload_keeps_its_promises_while_the_ensemble_fails() {
    let duration = Duration::from_secs(size_from_env("CHAOS_SECONDS", 0) as u64);
    let seed = size_from_env("CHAOS_SEED", 0) as u64;
    // Building it must not count against the time that a workload has.
    zk_program();
    let ensemble = Ensemble::start_partitionable(&MEMBERS, &Setup::default().jvm_flag("-Xmx512m"));
    let context = Arc::new(Context::new(ensemble.proxied_hosts()));
    let running: Vec<_> = workloads::ALL
        .iter()
        .map(|&(name, workload)| {
            let context = context.clone();
            (
                name,
                thread::Builder::new().name(name.into()).spawn(move || workload(&context)).unwrap(),
            )
        })
        .collect();

    // A workload that ends before the healing has failed, and there is no use in going on.
    let has_failed = || context.has_failed() || running.iter().any(|(_, run)| run.is_finished());
    let faults = FaultInjector::new(&ensemble, &context, seed).run(duration, has_failed);
    context.declare_healed();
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
