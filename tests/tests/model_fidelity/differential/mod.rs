//! Sends the same random requests to the model and to a real server, and compares all that comes
//! back: replies, errors, zxids, notifications, closes and the number of watches left.
//!
//! `DIFFERENTIAL_SEEDS` is the number of seeds, and `DIFFERENTIAL_FIRST_SEED` the first.

mod script;
mod side;

use std::collections::BTreeSet;
use std::time::Duration;

use zk_sim::{ServerConfig, Version};
use zk_test_support::frames::Field;
use zk_tests::{Release, Server, Setup, size_from_env};

use self::script::Script;
use self::side::{Seen, Side};

const PING_XID: i32 = -2;
const STEPS: usize = 200;
/// Sweeps would take zxids at times of their own choosing.
const NEVER: Duration = Duration::from_secs(24 * 3600);

#[test]
fn the_model_answers_random_requests_as_a_real_server_does() {
    let first = size_from_env("DIFFERENTIAL_FIRST_SEED", 0);
    let seeds = size_from_env("DIFFERENTIAL_SEEDS", 40);
    for &release in Release::all() {
        let interval = NEVER.as_millis().to_string();
        let setup = Setup::default().property("znode.container.checkIntervalMs", &interval);
        let real = Server::start_with(&setup.release(release));
        let version = match release.line() {
            [3, 5] => Version::V3_5,
            [3, 6..=8] => Version::V3_8,
            [3, (9..)] => Version::V3_9,
            other => panic!("the model has no dialect for {other:?}"),
        };
        let mut coverage = Coverage::default();
        for seed in first..first + seeds {
            compare(&real, version, seed as u64, &mut coverage);
        }
        println!("{release}: {seeds} seeds of {STEPS} steps, {coverage:?}");
        if seeds >= 40 {
            coverage.assert_complete();
        }
    }
}

fn compare(real: &Server, version: Version, seed: u64, coverage: &mut Coverage) {
    let config = ServerConfig {
        version,
        sweep_interval: NEVER,
        max_session_timeout: Duration::from_secs(600),
        ..ServerConfig::default()
    };
    let model = zk_sim::Server::with_config(config).unwrap();
    let mut script = Script::new(seed);
    let (mut real, mut model) = (Side::new(real.addr()), Side::new(model.address()));

    let mut trace = String::new();
    for step in script.steps(STEPS) {
        let (expected, actual) = (real.run(&step), model.run(&step));
        trace += &format!("{step:?}\n");
        assert!(
            expected == actual,
            "{trace}\nseed {seed} on {version:?} differs at the last step above\n\
             real:  {expected:?}\nmodel: {actual:?}"
        );
        expected.iter().for_each(|(_, seen)| coverage.add(seen));
    }
}

/// What the real server was brought to say, to show that agreement was no accident.
#[derive(Debug, Default)]
struct Coverage {
    replies: usize,
    notifications: usize,
    errors: BTreeSet<i32>,
    event_types: BTreeSet<i32>,
}

impl Coverage {
    fn add(&mut self, seen: &Seen) {
        let Seen::Frame(frame) = seen else { return };
        if let (-1, Some(Field::Int(event_type))) = (frame.xid, frame.body.first()) {
            self.notifications += 1;
            self.event_types.insert(*event_type);
        } else if frame.xid != PING_XID {
            self.replies += 1;
            self.errors.insert(frame.error);
        }
    }

    fn assert_complete(&self) {
        let errors = [0, -5, -6, -8, -101, -102, -103, -108, -110, -111, -114, -115, -121, -123];
        assert_eq!(self.errors, errors.into());
        assert_eq!(self.event_types, [1, 2, 3, 4].into());
    }
}
