//! Runs a seed again, to explain its failure and to see whether it does the same.

use std::any::Any;
use std::io::{Write, stderr};

use super::report::Report;
use super::runner::{Outcome, Simulation};
use super::trace::Trace;
use super::world::World;

/// How many of its trace's last lines a failure shows without `ZK_SIM_SEED`.
const TAIL_LINES: usize = 120;
/// How often a seed that does not replay is run again, in the hope of a trace that shows its failure.
const ATTEMPTS: usize = 20;

const CAUSES: &str = "the scenario depends on more than its seed: on a real clock, a thread, a hash \
    map's order, or an earlier seed. On tokio, a `select!` that is not `biased` and a `watch` channel \
    with several waiting receivers also draw random numbers, which follow the seed only with \
    RUSTFLAGS=\"--cfg tokio_unstable\"";

impl Simulation {
    /// The trace of one seed. If the seed fails, the last line says why.
    pub fn trace(&self, seed: u64, scenario: impl AsyncFn(World)) -> String {
        let (outcome, trace) = self.replay(seed, &[], &scenario);
        trace + &outcome.err().map_or_else(String::new, |why| format!("failed: {why}\n"))
    }

    pub(super) fn explain(
        &self,
        seed: u64,
        script: &[u8],
        why: &str,
        scenario: &impl AsyncFn(World),
    ) -> String {
        let mut replays = (0..ATTEMPTS).map(|_| self.replay(seed, script, scenario)).enumerate();
        let Some((attempt, (_, trace))) =
            replays.find(|(_, (outcome, _))| outcome.as_ref().is_err_and(|it| it == why))
        else {
            return format!(
                "There is no trace, as {ATTEMPTS} replays ended differently. So {CAUSES}.\n"
            );
        };
        let lines: Vec<_> = trace.lines().collect();
        let skipped = lines.len().saturating_sub(TAIL_LINES);
        let tail = format!("trace, from line {}:\n{}\n", skipped + 1, lines[skipped..].join("\n"));
        let differs = attempt > 0 || self.replay(seed, script, scenario).1 != trace;
        if differs { format!("{tail}Not every replay does this, so {CAUSES}.\n") } else { tail }
    }

    /// Runs a seed twice, and warns if the two traces differ.
    pub(super) fn check_replay(
        &self,
        seed: u64,
        report: &mut Report,
        scenario: &impl AsyncFn(World),
    ) {
        let [first, second] = [(); 2].map(|()| self.trace(seed, scenario) + "(the end)");
        let Some((first, second)) = first.lines().zip(second.lines()).find(|(a, b)| a != b) else {
            return;
        };
        let warning =
            format!("two runs of seed {seed} differ, first here:\n{first}\n{second}\nSo {CAUSES}.");
        // The test harness would hide `eprintln!` for as long as the test passes.
        _ = writeln!(stderr(), "warning: {warning}");
        report.replay_warning = Some(warning);
    }

    fn replay(
        &self,
        seed: u64,
        script: &[u8],
        scenario: &impl AsyncFn(World),
    ) -> (Outcome, String) {
        let (report, trace) = (&mut Report::default(), Some(Trace::default()));
        let (outcome, trace) = self.run_once(seed, script, report, trace, scenario);
        (outcome, trace.unwrap_or_default().text)
    }
}

pub(super) fn message_of(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic without a message").into()
}
