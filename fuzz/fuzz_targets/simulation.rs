//! The client keeps its promises in the simulator, with each byte choosing an operation or a fault.

#![no_main]

use zk_sim::simulation::Simulation;
use zk_test_support::scenario;

libfuzzer_sys::fuzz_target!(
    // The fuzzer's hook would abort at the first panic, before the simulator has shown its trace.
    init: drop(std::panic::take_hook()),
    |script: &[u8]| Simulation::new().run_script(script, scenario)
);
