//! What is measured.

use std::time::Duration;

use zk_bench::Pattern;
use zk_bench::responder::Names;

use crate::metric::Metric;

pub(crate) struct Workload {
    pub(crate) name: &'static str,
    pub(crate) title: &'static str,
    pub(crate) server: ServerKind,
    pub(crate) pattern: Pattern,
    /// Gives the Rust clients a runtime with a thread a core, instead of a single thread.
    pub(crate) multi_threaded: bool,
    pub(crate) names: Names,
    /// The latency that is added on the way to a real server.
    pub(crate) round_trip: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum ServerKind {
    Responder,
    #[strum(to_string = "Real server")]
    Real,
    #[strum(to_string = "Real ensemble")]
    Ensemble,
}

pub(crate) static WORKLOADS: [Workload; 20] = {
    use Pattern::*;
    use ServerKind::{Ensemble, Real, Responder};
    [
        Workload::new("pipelined", Responder, Pipelined, "100-byte reads, 1,000 pipelined"),
        Workload::new("tasks", Responder, Tasks, "256 tasks reading, one thread"),
        Workload {
            multi_threaded: true,
            ..Workload::new("threads", Responder, Tasks, "256 tasks reading, multi-threaded")
        },
        Workload::new("serial", Responder, Serial, "one read at a time, on one core"),
        Workload::new("large", Responder, Large, "a 1 MB value"),
        Workload::new("children", Responder, Children, "a list of 10,000 children"),
        Workload {
            names: Names::MixedLengths,
            ..Workload::new("mixed-children", Responder, Children, "10,000 names of mixed lengths")
        },
        Workload::new("events", Responder, Events, "persistent-watch events"),
        Workload::new("watches", Responder, Watches, "100,000 watches held"),
        Workload::new("real-reads", Real, Pipelined, "100-byte reads, 1,000 pipelined"),
        Workload::new("real-writes", Real, Writes, "100-byte writes, 1,000 pipelined"),
        Workload::new("real-tasks", Real, Tasks, "256 tasks reading"),
        Workload::new("2ms-reads", Real, Pipelined, "1,000 pipelined reads, 2 ms away").away(2),
        Workload::new("2ms-tasks", Real, Tasks, "256 tasks reading, 2 ms away").away(2),
        Workload::new("50ms-reads", Real, Pipelined, "1,000 pipelined reads, 50 ms away").away(50),
        Workload::new("tree", Real, Tree, "a cache loads 50,000 nodes"),
        Workload::new("lock", Real, Lock, "take and release a free lock, 5 ms away").away(5),
        Workload::new("handover", Real, Handover, "20 sessions share a lock, 5 ms away").away(5),
        // This comes last on its server, because the nodes stay.
        Workload::new("real-creates", Real, Creates, "5,000 creates, ours in transactions"),
        Workload::new("failover", Ensemble, Failover, "the connected follower is killed"),
    ]
};

impl Workload {
    pub(crate) fn heading(&self) -> String {
        format!("{}: {}", self.server, self.title)
    }

    /// Whether each sample needs a process of its own, because it leaves state behind.
    pub(crate) fn is_one_shot(&self) -> bool {
        matches!(self.pattern, Pattern::Watches | Pattern::Failover)
    }

    /// What to put before the commands of the responder and the clients. Waking another core can
    /// take several times as long as a round trip, and the scheduler may or may not use one.
    pub(crate) fn pinning(&self) -> &'static [&'static str] {
        if self.pattern == Pattern::Serial { &["taskset", "--cpu-list", "0"] } else { &[] }
    }

    pub(crate) fn metrics(&self) -> &'static [Metric] {
        match (self.pattern, self.server) {
            (Pattern::Watches, _) => &[Metric::Heap],
            (Pattern::Failover, _) => &[Metric::Pause],
            (Pattern::Tree, _) | (_, ServerKind::Responder) => {
                &[Metric::Cpu, Metric::Wall, Metric::Allocations]
            }
            // Only a real server's rate means anything as throughput.
            _ => &[Metric::Cpu, Metric::Throughput, Metric::Allocations],
        }
    }

    /// The one of its metrics that the chart shows.
    pub(crate) fn charted_metric(&self) -> Metric {
        match (self.pattern, self.server) {
            (Pattern::Watches, _) => Metric::Heap,
            (Pattern::Failover, _) => Metric::Pause,
            (Pattern::Serial | Pattern::Large | Pattern::Tree, _) => Metric::Wall,
            // The server limits every client to the same rate of writes.
            (Pattern::Writes, _) | (_, ServerKind::Responder) => Metric::Cpu,
            _ => Metric::Throughput,
        }
    }

    const fn new(
        name: &'static str,
        server: ServerKind,
        pattern: Pattern,
        title: &'static str,
    ) -> Self {
        Self {
            name,
            title,
            server,
            pattern,
            multi_threaded: false,
            names: Names::SameLength,
            round_trip: None,
        }
    }

    const fn away(self, milliseconds: u64) -> Self {
        Self { round_trip: Some(Duration::from_millis(milliseconds)), ..self }
    }
}
