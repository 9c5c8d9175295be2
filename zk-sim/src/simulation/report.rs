//! Counts of the faults and marks that a run of seeds reached.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::fault::{Fault, PerFault};

/// Counters over all the seeds of a [`Simulation`](super::Simulation). It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub(super) seeds: u64,
    pub(super) steps: u64,
    pub(super) virtual_time: Duration,
    pub(super) faults: PerFault<u64>,
    pub(super) allowed: Vec<Fault>,
    pub(super) marks: BTreeMap<&'static str, u64>,
    /// Whether an environment variable chose fewer seeds than the scenario asks for.
    pub(super) is_partial: bool,
    pub(super) uses_tokio: bool,
    /// Where two runs of one seed first differed.
    pub(super) replay_warning: Option<String>,
}

impl Report {
    /// How many seeds ran.
    pub fn seeds(&self) -> u64 {
        self.seeds
    }

    /// How often a fault struck.
    pub fn faults(&self, fault: Fault) -> u64 {
        self.faults[fault as usize]
    }

    /// How often a [mark](super::World::mark) was passed.
    pub fn marks(&self, name: &str) -> u64 {
        self.marks.get(name).copied().unwrap_or(0)
    }

    /// Panics unless each of these [marks](super::World::mark) was passed, which shows that the
    /// scenario reaches the branches that it is meant to test.
    ///
    /// Does nothing if `ZK_SIM_SEEDS` chose fewer seeds than the scenario's own number.
    #[track_caller]
    pub fn assert_reached(&self, marks: &[&str]) {
        let missed: Vec<_> = marks.iter().filter(|name| self.marks(name) == 0).collect();
        assert!(self.is_partial || missed.is_empty(), "never reached: {missed:?}\n{self}");
    }

    /// Like [`assert_reached`](Self::assert_reached), for each fault that was not left out.
    #[track_caller]
    pub fn assert_every_fault_struck(&self) {
        let missed: Vec<_> =
            self.allowed.iter().filter(|fault| self.faults(**fault) == 0).collect();
        assert!(self.is_partial || missed.is_empty(), "never struck: {missed:?}\n{self}");
    }

    /// Panics if two runs of one seed [were seen to differ](super::Simulation::run), which is
    /// otherwise only a warning.
    #[track_caller]
    pub fn assert_replayable(&self) {
        if let Some(warning) = &self.replay_warning {
            panic!("{warning}");
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seeds, steps, virtual_time, .. } = self;
        writeln!(f, "{seeds} seeds, {steps} steps, {} s of virtual time", virtual_time.as_secs())?;
        for fault in Fault::ALL {
            writeln!(f, "{:>12}  fault {fault:?}", self.faults(fault))?;
        }
        self.marks.iter().try_for_each(|(name, count)| writeln!(f, "{count:>12}  {name}"))
    }
}
