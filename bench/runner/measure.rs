//! Taking the samples of one workload.

use std::time::Duration;

use anyhow::Result;
use zk_bench::{Contender, Pattern, Sample};

use crate::child::{Language, Launcher, Mode, Worker};
use crate::metric::Metric;
use crate::results::Results;
use crate::servers::Servers;
use crate::workload::{ServerKind, Workload};

/// Long enough for the JIT compiler to settle.
const JAVA_WARM_UP: Duration = Duration::from_secs(3);
const WARM_UP: Duration = Duration::from_millis(50);

pub(crate) struct Plan<'a> {
    pub(crate) launcher: Launcher,
    pub(crate) clients: &'a [Contender],
    pub(crate) rounds: usize,
    pub(crate) sample_time: Duration,
}

impl Plan<'_> {
    /// The clients take turns, one sample each, so that a drift of the machine touches all alike.
    pub(crate) fn measure(
        &self,
        workload: &'static Workload,
        servers: &mut Servers,
    ) -> Result<Results> {
        let hosts = servers.prepare(workload)?;
        let run = Run { plan: self, workload, servers, hosts };
        let clients = self.clients.iter().filter(|client| client.supports(workload.pattern));
        let mut entries: Vec<_> = clients.map(|&client| (client, Ok(Entry::default()))).collect();
        let rounds = match workload.pattern {
            // The heap does not depend on timing.
            Pattern::Watches => 1,
            _ => self.rounds,
        };
        for round in 0..rounds {
            let count = entries.len();
            for turn in 0..count {
                let (client, entry) = &mut entries[(round + turn) % count];
                if let Ok(live) = entry
                    && let Err(error) = run.take_turn(*client, live)
                {
                    *entry = Err(error);
                }
            }
        }
        let samples = entries.into_iter().map(|(client, entry)| {
            let samples = entry.and_then(|entry| run.finish(client, entry));
            (client, samples.inspect_err(|error| eprintln!("{client} failed: {error:#}")))
        });
        Ok(Results { workload, samples: samples.collect() })
    }
}

struct Run<'a> {
    plan: &'a Plan<'a>,
    workload: &'a Workload,
    servers: &'a Servers,
    hosts: String,
}

#[derive(Default)]
struct Entry {
    /// A JVM stays, idle between its turns, because it is slow to warm up. Other workers are new
    /// in each round, since a process can settle into a fast or a slow rhythm for life.
    warm_jvm: Option<Worker>,
    samples: Vec<Sample>,
}

impl Run<'_> {
    fn take_turn(&self, client: Contender, entry: &mut Entry) -> Result<()> {
        // Java and C always report the heap where it is wanted.
        let counts = self.workload.pattern == Pattern::Watches;
        let mode = if counts { Mode::Counting } else { Mode::Timed };
        let mut worker = entry.warm_jvm.take().map_or_else(|| self.start(client, mode), Ok)?;
        if self.workload.is_one_shot() {
            entry.samples.push(self.servers.one_shot(&mut worker)?);
            return worker.finish();
        }
        entry.samples.push(worker.sample(self.sample_time())?);
        if Language::of(client) != Language::Java {
            return worker.finish();
        }
        entry.warm_jvm = Some(worker);
        Ok(())
    }

    fn finish(&self, client: Contender, mut entry: Entry) -> Result<Vec<Sample>> {
        entry.warm_jvm.map(Worker::finish).transpose()?;
        let allocates = Language::of(client) == Language::Rust && client != Contender::Floor;
        if allocates && self.workload.metrics().contains(&Metric::Allocations) {
            entry.samples.push(self.start(client, Mode::Counting)?.sample(WARM_UP)?);
        }
        Ok(entry.samples)
    }

    fn start(&self, client: Contender, mode: Mode) -> Result<Worker> {
        let mut worker = self.plan.launcher.start(client, self.workload, &self.hosts, mode)?;
        if !self.workload.is_one_shot() {
            let is_java = Language::of(client) == Language::Java;
            worker.sample(if is_java { JAVA_WARM_UP } else { WARM_UP.min(self.sample_time()) })?;
        }
        Ok(worker)
    }

    fn sample_time(&self) -> Duration {
        match (self.workload.pattern, self.workload.server) {
            (Pattern::Tree | Pattern::Creates | Pattern::Handover, _) => Duration::ZERO,
            (_, ServerKind::Responder) => self.plan.sample_time,
            _ => self.plan.sample_time * 2,
        }
    }
}
