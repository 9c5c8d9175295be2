//! The results as Markdown, padded so that it also reads well in a terminal.

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;

use crate::metric::Metric;
use crate::results::{Results, Summary};

const NO_FIGURE: &str = "-";

/// A row for each client: medians, and in brackets the lowest and highest sample.
pub(crate) fn details(results: &Results) -> String {
    let metrics = results.workload.metrics();
    let mut table =
        markdown(["Client".into()].into_iter().chain(metrics.iter().map(Metric::to_string)));
    for (client, samples) in &results.samples {
        let cells = metrics.iter().map(|&metric| match results.summary(*client, metric) {
            Some(summary) => with_spread(metric, summary),
            None if samples.is_err() => "failed".into(),
            None => NO_FIGURE.into(),
        });
        table.add_row([client.to_string()].into_iter().chain(cells));
    }
    format!("### {} (`{}`)\n\n{table}\n", results.workload.heading(), results.workload.name)
}

fn with_spread(metric: Metric, summary: Summary) -> String {
    let [min, median, max] = [summary.min, summary.median, summary.max].map(|x| metric.format(x));
    if min == max { median } else { format!("{median} ({min} to {max})") }
}

fn markdown(header: impl IntoIterator<Item = impl ToString>) -> Table {
    let mut table = Table::new();
    table.load_preset(ASCII_MARKDOWN).set_header(header.into_iter().map(|name| name.to_string()));
    table
}
