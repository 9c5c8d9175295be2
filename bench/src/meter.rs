//! What a worker measures about itself.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use stats_alloc::{INSTRUMENTED_SYSTEM, Stats};

/// Totals for some whole batches.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Sample {
    /// Requests made, events taken or trees loaded.
    pub operations: u64,
    /// Elapsed time.
    pub wall_ns: u64,
    /// User and system time of all the process's threads.
    pub cpu_ns: u64,
    /// Allocations and reallocations, from the counting worker.
    pub allocations: Option<u64>,
    /// Growth of the live heap.
    pub heap_bytes: Option<i64>,
    /// The longest time between two answers during a failover.
    pub pause_ns: Option<u64>,
}

/// The outcome of one batch.
pub(crate) enum Batch {
    Operations(usize),
    Pause(Duration),
}

/// One sample in the making.
pub(crate) struct Meter {
    duration: Duration,
    started: Instant,
    cpu: Duration,
    heap: Stats,
    sample: Sample,
}

impl Meter {
    /// Blocks until the runner asks for a sample, and returns its duration.
    pub(crate) fn next_request() -> Result<Option<Duration>> {
        let Some(line) = io::stdin().lines().next().transpose()? else { return Ok(None) };
        let millis = line.trim().parse().context("expected a number of milliseconds")?;
        Ok(Some(Duration::from_millis(millis)))
    }

    pub(crate) fn start(duration: Duration) -> Result<Self> {
        Ok(Self {
            duration,
            sample: Sample::default(),
            heap: INSTRUMENTED_SYSTEM.stats(),
            cpu: cpu_time()?,
            started: Instant::now(),
        })
    }

    /// Counts a batch, and tells whether there is time for another.
    pub(crate) fn record(&mut self, batch: Batch) -> bool {
        match batch {
            Batch::Operations(count) => self.sample.operations += count as u64,
            Batch::Pause(pause) => {
                self.sample.operations += 1;
                self.sample.pause_ns = Some(pause.as_nanos() as u64);
            }
        }
        self.started.elapsed() < self.duration
    }

    pub(crate) fn report(mut self) -> Result<()> {
        self.sample.wall_ns = self.started.elapsed().as_nanos() as u64;
        self.sample.cpu_ns = (cpu_time()? - self.cpu).as_nanos() as u64;
        // The counters move only in the binary that installs the counting allocator.
        if self.heap.allocations > 0 {
            let change = INSTRUMENTED_SYSTEM.stats() - self.heap;
            self.sample.allocations = Some((change.allocations + change.reallocations) as u64);
            self.sample.heap_bytes =
                Some(change.bytes_allocated as i64 - change.bytes_deallocated as i64);
        }
        println!("{}", serde_json::to_string(&self.sample)?);
        Ok(())
    }
}

/// Finds the longest time between two answers.
#[derive(Default)]
pub(crate) struct PauseFinder {
    answers: usize,
    last_answer: Option<Instant>,
    longest: Duration,
}

impl PauseFinder {
    pub(crate) fn answered(&mut self) {
        let now = Instant::now();
        self.answers += 1;
        if let Some(last) = self.last_answer.replace(now)
            && self.answers > crate::FAILOVER_WARM_UP_READS
        {
            self.longest = self.longest.max(now - last);
        }
    }

    pub(crate) fn finish(self) -> Batch {
        Batch::Pause(self.longest)
    }
}

fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}
