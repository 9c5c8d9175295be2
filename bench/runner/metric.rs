//! The quantities that are reported, each for one operation.

use zk_bench::Sample;

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum Metric {
    #[strum(to_string = "CPU time")]
    Cpu,
    #[strum(to_string = "Elapsed time")]
    Wall,
    Throughput,
    Allocations,
    #[strum(to_string = "Heap")]
    Heap,
    #[strum(to_string = "Pause in service")]
    Pause,
}

impl Metric {
    /// Times are in nanoseconds.
    pub(crate) fn of(self, sample: &Sample) -> Option<f64> {
        let each = |total: f64| total / sample.operations as f64;
        // Counting allocations slows a worker down.
        let timed = sample.allocations.is_none().then_some(sample);
        match self {
            Self::Cpu => Some(each(timed?.cpu_ns as f64)),
            Self::Wall => Some(each(timed?.wall_ns as f64)),
            Self::Throughput => Some(1e9 / each(timed?.wall_ns as f64)),
            Self::Pause => Some(timed?.pause_ns? as f64),
            // Rounding drops the few that the worker makes itself for each batch.
            Self::Allocations => Some((each(sample.allocations? as f64) * 10.0).round() / 10.0),
            Self::Heap => Some(each(sample.heap_bytes? as f64)),
        }
    }

    pub(crate) fn format(self, value: f64) -> String {
        match self {
            Self::Throughput => format!("{}/s", grouped(value)),
            Self::Allocations if value < 100.0 => value.to_string(),
            Self::Allocations => grouped(value),
            Self::Heap => format!("{} B", grouped(value)),
            Self::Cpu | Self::Wall | Self::Pause => {
                let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
                let (size, unit) =
                    units.into_iter().find(|(size, _)| value >= *size).unwrap_or((1.0, "ns"));
                let value = value / size;
                let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
                format!("{value:.decimals$} {unit}")
            }
        }
    }
}

fn grouped(value: f64) -> String {
    fn group(number: u64) -> String {
        match number / 1_000 {
            0 => number.to_string(),
            thousands => format!("{},{:03}", group(thousands), number % 1_000),
        }
    }
    group(value.round() as u64)
}
