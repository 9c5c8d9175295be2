//! Runs a scenario over many seeds.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use super::executor::Executor;
use super::fault::Fault;
use super::random::Random;
use super::replay::message_of;
use super::report::Report;
use super::state::{SESSION_TIMEOUTS, Settings, Shared};
use super::trace::Trace;
use super::world::World;
use crate::model::{ServerConfig, Version};

/// A number of seeds, or a range such as `500..600`.
const SEEDS_VARIABLE: &str = "ZK_SIM_SEEDS";
/// One seed, whose whole trace is printed.
const SEED_VARIABLE: &str = "ZK_SIM_SEED";

/// Runs a scenario once for each seed.
///
/// A seed fails if anything panics, if the scenario does not return in time, or if a task or a
/// client outlives it. Two environment variables override [`seeds`](Self::seeds):
///
/// | Variable | Meaning |
/// |---|---|
/// | `ZK_SIM_SEEDS` | a number of seeds, or a range such as `500..600`; prints the [`Report`] |
/// | `ZK_SIM_SEED` | one seed; prints its whole trace |
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulation {
    settings: Settings,
    seeds: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        let settings = Settings {
            faults: Fault::ALL.into(),
            version: None,
            servers: None,
            session_timeout: Duration::from_secs(3),
            time_limit: Duration::from_secs(600),
            #[cfg(feature = "tokio")]
            tokio_tick: None,
        };
        Self { settings, seeds: 100 }
    }
}

impl Simulation {
    /// A simulation of 100 seeds, with every fault.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many seeds to run, counting from 0. Panics if `count` is 0, since nothing would be
    /// tested.
    #[track_caller]
    pub fn seeds(mut self, count: u64) -> Self {
        assert_ne!(count, 0, "a simulation needs at least one seed");
        self.seeds = count;
        self
    }

    /// Leaves a fault out.
    pub fn without(mut self, fault: Fault) -> Self {
        self.settings.faults.retain(|other| *other != fault);
        self
    }

    /// Leaves all other faults out.
    pub fn only(mut self, faults: &[Fault]) -> Self {
        self.settings.faults = faults.into();
        self
    }

    /// Fixes the servers' release. Each seed otherwise chooses between 3.8 and 3.9.
    pub fn version(mut self, version: Version) -> Self {
        self.settings.version = Some(version);
        self
    }

    /// Fixes the servers' number, release and timers, which each seed otherwise chooses. The
    /// history is always kept.
    pub fn servers(mut self, config: ServerConfig) -> Self {
        self.settings.servers = Some(config);
        self
    }

    /// The session timeout, to which all faults are scaled; 3 s by default. Panics unless it is
    /// between 100 ms and an hour, the range that is simulated.
    #[track_caller]
    pub fn session_timeout(mut self, timeout: Duration) -> Self {
        let granted = SESSION_TIMEOUTS;
        assert!(
            granted.contains(&timeout),
            "a session timeout of {timeout:?} is not in {granted:?}"
        );
        self.settings.session_timeout = timeout;
        self
    }

    /// How much virtual time the scenario may take after healing; 10 minutes by default.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.settings.time_limit = limit;
        self
    }

    /// How late the timers of a [tokio process](World::spawn_tokio) may fire. By default that is a
    /// 300th of the session timeout, and it is never under a millisecond. A shorter tick makes each
    /// seed slower.
    #[cfg(feature = "tokio")]
    pub fn tokio_tick(mut self, tick: Duration) -> Self {
        self.settings.tokio_tick = Some(tick);
        self
    }

    /// Runs the seeds in turn.
    ///
    /// A program on tokio easily depends on more than its seed. So where a scenario starts one, the
    /// first, second, fourth, eighth seed and so on run twice more, and a warning on the standard
    /// error says if two runs differ. See [`Report::assert_replayable`].
    ///
    /// # Panics
    ///
    /// At the first seed that fails, with its trace and how to replay it.
    #[track_caller]
    pub fn run(&self, scenario: impl AsyncFn(World)) -> Report {
        let (one, many) = (seeds_in(SEED_VARIABLE, one_seed), seeds_in(SEEDS_VARIABLE, seed_range));
        let seeds = one.clone().or(many.clone()).unwrap_or(0..self.seeds);
        let is_partial = seeds.end - seeds.start < self.seeds;
        let allowed = self.settings.faults.clone();
        let mut report = Report { allowed, is_partial, ..Report::default() };
        let started = Instant::now();
        for seed in seeds {
            let trace = one.is_some().then(Trace::default);
            let (outcome, trace) = self.run_once(seed, &[], &mut report, trace, &scenario);
            if let Some(trace) = trace {
                println!("{}", trace.text);
                outcome.unwrap_or_else(|why| panic!("seed {seed} failed: {why}"));
            } else if let Err(why) = outcome {
                let explanation = self.explain(seed, &[], &why, &scenario);
                panic!(
                    "{explanation}\nseed {seed} failed: {why}\nreplay it with {SEED_VARIABLE}={seed}"
                );
            }
            let is_sampled = report.seeds.is_power_of_two() && report.replay_warning.is_none();
            if report.uses_tokio && is_sampled {
                self.check_replay(seed, &mut report, &scenario);
            }
        }
        if many.is_some() {
            let test = thread::current().name().unwrap_or_default().to_owned();
            eprintln!("{test} took {:.1?}: {report}", started.elapsed());
        }
        report
    }

    /// Runs once, with each byte of `script` deciding one fault or one choice of the scenario.
    /// This lets a fuzzer steer.
    ///
    /// # Panics
    ///
    /// If the run fails, with its trace.
    #[track_caller]
    pub fn run_script(&self, script: &[u8], scenario: impl AsyncFn(World)) {
        if let (Err(why), _) = self.run_once(0, script, &mut Report::default(), None, &scenario) {
            panic!("{}\nthe script failed: {why}", self.explain(0, script, &why, &scenario));
        }
    }

    pub(super) fn run_once(
        &self,
        seed: u64,
        script: &[u8],
        report: &mut Report,
        trace: Option<Trace>,
        scenario: &impl AsyncFn(World),
    ) -> (Outcome, Option<Trace>) {
        let choices = Random::new(seed, script.into());
        let shared = Arc::new(Shared::new(&self.settings, choices, mem::take(report), trace));
        let mut executor = Executor::new(shared.clone());
        let world = World { shared: shared.clone() };
        let outcome = catch_unwind(AssertUnwindSafe(|| executor.run(Box::pin(scenario(world)))));
        let outcome = outcome.unwrap_or_else(|panic| Err(message_of(&*panic)));
        let mut trace = shared.state().trace.take();
        let traced_clients = trace.as_mut().map(|trace| mem::take(&mut trace.clients));
        // Destructors may panic after a failure. Ignore that, and report the failure itself.
        _ = catch_unwind(AssertUnwindSafe(|| executor.clear()));
        _ = catch_unwind(AssertUnwindSafe(|| drop(traced_clients)));
        *report = mem::take(&mut shared.state().report);
        report.seeds += 1;
        report.virtual_time += shared.elapsed();
        (outcome, trace)
    }
}

pub(super) type Outcome = Result<(), String>;

fn seeds_in(variable: &str, parse: fn(&str) -> Result<Range<u64>, &str>) -> Option<Range<u64>> {
    let value = env::var_os(variable)?.to_string_lossy().into_owned();
    let text = Some(value.trim()).filter(|text| !text.is_empty())?;
    Some(parse(text).unwrap_or_else(|wanted| panic!("{variable} must be {wanted}, not {value:?}")))
}

fn one_seed(text: &str) -> Result<Range<u64>, &str> {
    let seed = number(text).and_then(|seed| Some(seed..seed.checked_add(1)?));
    seed.ok_or("one seed, such as 42")
}

fn seed_range(text: &str) -> Result<Range<u64>, &str> {
    let (start, end) = text.split_once("..").unwrap_or(("0", text));
    let seeds = number(start).zip(number(end)).map(|(start, end)| start..end);
    seeds.filter(|seeds| !seeds.is_empty()).ok_or("a count such as 1000, or a range such as 5..10")
}

fn number(text: &str) -> Option<u64> {
    text.trim().replace(['_', ','], "").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seeds_are_read_as_people_write_them() {
        for text in ["100000", "100_000", "100,000", "0..100000", "0 .. 100_000"] {
            assert_eq!(seed_range(text), Ok(0..100_000), "{text}");
        }
        assert_eq!(one_seed("1,234"), Ok(1234..1235));
    }

    #[test]
    fn seeds_that_would_run_nothing_are_refused() {
        for text in ["0", "7..7", "9..3", "-1", "1e5", "many", ".."] {
            assert!(seed_range(text).is_err(), "{text}");
        }
        assert!(one_seed("1..2").is_err());
    }
}
