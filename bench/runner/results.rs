//! The samples of one workload, and their summaries.

use anyhow::Result;
use zk_bench::{Contender, Sample};

use crate::metric::Metric;
use crate::workload::Workload;

pub(crate) struct Results {
    pub(crate) workload: &'static Workload,
    /// A client that failed once has no figures at all.
    pub(crate) samples: Vec<(Contender, Result<Vec<Sample>>)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub(crate) min: f64,
    pub(crate) median: f64,
    pub(crate) max: f64,
}

impl Results {
    pub(crate) fn is_complete(&self) -> bool {
        self.samples.iter().all(|(_, samples)| samples.is_ok())
    }

    pub(crate) fn summary(&self, client: Contender, metric: Metric) -> Option<Summary> {
        self.summaries(metric).find(|(other, _)| *other == client).map(|(_, summary)| summary)
    }

    pub(crate) fn summaries(&self, metric: Metric) -> impl Iterator<Item = (Contender, Summary)> {
        self.samples.iter().filter_map(move |(client, samples)| {
            let values = samples.iter().flatten().filter_map(|sample| metric.of(sample));
            Some((*client, Summary::of(values.collect())?))
        })
    }
}

impl Summary {
    fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let (min, max) = (*values.first()?, *values.last()?);
        let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        Some(Self { min, median, max })
    }
}
