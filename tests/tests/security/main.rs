//! TLS, SASL and ACLs against real servers, through both adapters.
//!
//! Each module lists its tests with `cases!`, because a test of a setting that the server lacks is
//! to be reported as ignored. `#[test]` has no effect here.

mod acls;
mod damaged_stores;
mod digest_md5;
mod drain;
mod failover;
mod jaas;
mod java_properties;
mod kerberos;
mod key_stores;
mod key_types;
mod mechanisms;
mod pem_files;
mod realm;
mod rig;
mod secrets;
mod server_certificates;
mod system_roots;
mod tls;
mod tls_failures;
mod unreadable_files;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};
use zk_tests::{Feature, adapters};

use crate::rig::Case;

const TOPICS: &[&[Case]] = &[
    acls::CASES,
    damaged_stores::CASES,
    digest_md5::CASES,
    drain::CASES,
    failover::CASES,
    jaas::CASES,
    java_properties::CASES,
    kerberos::CASES,
    key_stores::CASES,
    key_types::CASES,
    mechanisms::CASES,
    pem_files::CASES,
    secrets::CASES,
    server_certificates::CASES,
    system_roots::CASES,
    tls::CASES,
    tls_failures::CASES,
    unreadable_files::CASES,
];

fn main() -> ExitCode {
    let trials = TOPICS.iter().copied().flatten().map(|case| {
        Trial::ignorable_test(case.title(), || Ok(case.run_where(Feature::is_available, case.run)))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
