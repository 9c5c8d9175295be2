//! What is measured, and what this client aims for.

use std::time::Duration;

use zk_bench::responder::Names;
use zk_bench::{Contender, Pattern};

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
    /// The chart shows the first one's metric.
    pub(crate) targets: &'static [(Metric, Goal)],
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum ServerKind {
    Responder,
    #[strum(to_string = "Real server")]
    Real,
    #[strum(to_string = "Real ensemble")]
    Ensemble,
}

#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// At least this many times better than the best peer.
    Ahead(f64),
    /// At least this many times better than one peer.
    AheadOf(Contender, f64),
    /// At most this many times the floor.
    NearFloor(f64),
    AtMost(f64),
}

pub(crate) static WORKLOADS: [Workload; 20] = {
    use Goal::{Ahead, AheadOf, AtMost, NearFloor};
    use Metric::{Allocations, Cpu, Heap, Pause, Throughput, Wall};
    use Pattern::*;
    use ServerKind::{Ensemble, Real, Responder};
    // As good as the best, within the noise of a real server.
    const LEVEL: Goal = Ahead(0.95);
    const FIRST: Goal = Ahead(1.0);
    const NO_SLOWER: Goal = AheadOf(Contender::Unbatched, 1.0);
    [
        Workload::new("pipelined", Responder, Pipelined, "100-byte reads, 1,000 pipelined")
            .aims(&[(Cpu, Ahead(8.0)), (Allocations, AtMost(1.0))]),
        Workload::new("tasks", Responder, Tasks, "256 tasks reading, one thread")
            .aims(&[(Cpu, Ahead(6.0))]),
        Workload {
            multi_threaded: true,
            ..Workload::new("threads", Responder, Tasks, "256 tasks reading, multi-threaded")
                .aims(&[(Cpu, FIRST), (Wall, FIRST)])
        },
        Workload::new("serial", Responder, Serial, "one read at a time, on one core")
            .aims(&[(Wall, FIRST), (Wall, NearFloor(1.3))]),
        Workload::new("large", Responder, Large, "a 1 MB value")
            .aims(&[(Wall, NearFloor(1.25)), (Cpu, NearFloor(1.25))]),
        Workload::new("children", Responder, Children, "a list of 10,000 children")
            .aims(&[(Cpu, Ahead(8.0)), (Allocations, AtMost(5.0))]),
        Workload {
            names: Names::MixedLengths,
            ..Workload::new("mixed-children", Responder, Children, "10,000 names of mixed lengths")
                .aims(&[(Cpu, FIRST)])
        },
        Workload::new("events", Responder, Events, "persistent-watch events")
            .aims(&[(Cpu, Ahead(2.0))]),
        Workload::new("watches", Responder, Watches, "100,000 watches held")
            .aims(&[(Heap, AheadOf(Contender::ZookeeperClient, 2.0)), (Heap, Ahead(2.0))]),
        Workload::new("real-reads", Real, Pipelined, "100-byte reads, 1,000 pipelined")
            .aims(&[(Throughput, Ahead(10.0)), (Cpu, FIRST)]),
        Workload::new("real-writes", Real, Writes, "100-byte writes, 1,000 pipelined")
            .aims(&[(Cpu, FIRST), (Throughput, LEVEL)]),
        Workload::new("real-tasks", Real, Tasks, "256 tasks reading")
            .aims(&[(Throughput, Ahead(10.0))]),
        Workload::new("2ms-reads", Real, Pipelined, "1,000 pipelined reads, 2 ms away")
            .away(2)
            .aims(&[(Throughput, NO_SLOWER)]),
        Workload::new("2ms-tasks", Real, Tasks, "256 tasks reading, 2 ms away")
            .away(2)
            .aims(&[(Throughput, NO_SLOWER)]),
        Workload::new("50ms-reads", Real, Pipelined, "1,000 pipelined reads, 50 ms away")
            .away(50)
            .aims(&[(Throughput, NO_SLOWER)]),
        Workload::new("tree", Real, Tree, "a cache loads 50,000 nodes")
            .aims(&[(Wall, Ahead(30.0))]),
        Workload::new("lock", Real, Lock, "take and release a free lock, 5 ms away")
            .away(5)
            .aims(&[(Throughput, AheadOf(Contender::Curator, 1.4))]),
        Workload::new("handover", Real, Handover, "20 sessions share a lock, 5 ms away")
            .away(5)
            .aims(&[(Throughput, AheadOf(Contender::Curator, 1.5))]),
        // This comes last on its server, because the nodes stay.
        Workload::new("real-creates", Real, Creates, "5,000 creates, ours in transactions")
            .aims(&[(Throughput, Ahead(5.0))]),
        Workload::new("failover", Ensemble, Failover, "the connected follower is killed")
            .aims(&[(Pause, FIRST), (Pause, AtMost(50e6))]),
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
            targets: &[],
        }
    }

    const fn away(self, milliseconds: u64) -> Self {
        Self { round_trip: Some(Duration::from_millis(milliseconds)), ..self }
    }

    const fn aims(self, targets: &'static [(Metric, Goal)]) -> Self {
        Self { targets, ..self }
    }
}
