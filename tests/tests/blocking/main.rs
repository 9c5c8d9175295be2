//! Blocking use of the client, and what a program leaves behind when it returns from `main`.
//!
//! The suite has its own `main`, because it starts itself to run the programs on a real main thread.

mod exit;
mod programs;
mod waiting;

use std::env;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

mod rig {
    pub(crate) type Case = zk_tests::Case<fn()>;
}

fn main() -> ExitCode {
    if let Ok(name) = env::var(programs::VARIABLE) {
        return programs::run(&name);
    }
    let cases = exit::CASES.iter().chain(waiting::CASES).map(|case| trial(case.title(), case.run));
    let trials = cases.chain(exit::releases_of_all_programs()).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trial(name: String, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}
