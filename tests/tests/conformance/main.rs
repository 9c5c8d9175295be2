//! What the client promises, checked on every target: each adapter, against each real release and
//! each dialect of the in-memory model, with read coalescing on and off.
//!
//! Tests are named `topic::case::adapter/server/reads`, so any part of that is a filter:
//!
//! ```text
//! cargo test -p zk-tests --test conformance -- smol/3.9.3/
//! ```
//!
//! A case lists the features that it needs. It runs on a server that lacks one too, and must then
//! end at the error that says so: see [`zk_tests::Case::run_where`].

mod cases;
mod rig;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

use crate::rig::{Case, Fixture, Target};

/// Far more than there are cores, since cases mostly wait.
const THREADS: usize = 24;

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(THREADS);
    let on = |cases: &[&'static [Case]], targets: Vec<Target>| -> Vec<Trial> {
        let cases = cases.iter().copied().flatten();
        cases.flat_map(|case| targets.iter().map(move |&target| trial(case, target))).collect()
    };
    let mut trials = on(cases::FOR_ANY_SERVER, Target::all());
    trials.extend(on(cases::FOR_REAL_SERVERS, Target::real()));
    trials.extend(on(cases::FOR_KEEPER, Target::keeper()));
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn trial(case: &'static Case, target: Target) -> Trial {
    Trial::ignorable_test(format!("{}::{target}", case.title()), move || {
        let fixture = Fixture::new(target);
        let completion = case.run_where(|feature| target.has(feature), || (case.run)(&fixture));
        fixture.finish();
        Ok(completion)
    })
}
