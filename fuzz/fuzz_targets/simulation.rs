//! The client keeps its promises in the simulator, with each byte choosing an operation or a fault.

#![no_main]

#[path = "../../zk-sim/tests/simulation/scenario/mod.rs"]
mod scenario;

use zk_sim::simulation::Simulation;

libfuzzer_sys::fuzz_target!(
    // The fuzzer's hook would abort at the first panic, before the simulator has shown its trace.
    init: drop(std::panic::take_hook()),
    |script: &[u8]| Simulation::new().run_script(script, scenario::scenario)
);
