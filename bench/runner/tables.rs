//! The results as Markdown, padded so that it also reads well in a terminal.

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;
use zk_bench::Contender;

use crate::metric::Metric;
use crate::results::{Results, Summary};
use crate::workload::Goal;

const NO_FIGURE: &str = "-";

/// A row for each target, with both adapters' standing.
pub(crate) fn targets(all: &[Results]) -> String {
    let header = ["Workload", "Measure", "Peer", "Floor", "Target", "zk-tokio", "zk-smol"];
    let mut table = markdown(header);
    for results in all {
        let mut heading = Some(results.workload.heading());
        for &(metric, goal) in results.workload.targets {
            let peer = match goal {
                Goal::AheadOf(peer, _) => {
                    results.summary(peer, metric).map(|its| (peer, its.median))
                }
                _ => results.best_peer(metric),
            };
            let floor = results.summary(Contender::Floor, metric).map(|floor| floor.median);
            let standing = |client| {
                let ours = results.summary(client, metric)?;
                let value = ours.median;
                let theirs = peer.and_then(|(peer, _)| results.summary(peer, metric));
                let overlaps = matches!(goal, Goal::Ahead(_) | Goal::AheadOf(..))
                    && theirs
                        .is_some_and(|theirs| ours.min <= theirs.max && theirs.min <= ours.max);
                let caveat = if overlaps { " (ranges overlap)" } else { "" };
                let verdict = verdict(metric, goal, value, peer.map(|peer| peer.1), floor);
                Some(metric.format(value) + &verdict.unwrap_or_default() + caveat)
            };
            let cells = [
                Some(heading.take().unwrap_or_default()),
                Some(metric.to_string()),
                peer.map(|(name, value)| format!("{} ({name})", metric.format(value))),
                floor.map(|value| metric.format(value)),
                Some(describe(metric, goal)),
                standing(Contender::ZkTokio),
                standing(Contender::ZkSmol),
            ];
            table.add_row(cells.map(|cell| cell.unwrap_or_else(|| NO_FIGURE.into())));
        }
    }
    format!(
        "## Targets\n\nMedians, for one operation. The peer is the best one, unless the target names another.\n\n{table}\n"
    )
}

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

fn describe(metric: Metric, goal: Goal) -> String {
    match goal {
        Goal::Ahead(1.0) => "best of all".into(),
        Goal::Ahead(factor @ ..1.0) => format!("level ({factor}x)"),
        Goal::Ahead(factor) => format!("{factor}x better"),
        Goal::AheadOf(peer, factor) => format!("{factor}x better than {peer}"),
        Goal::NearFloor(factor) => format!("within {factor}x of the floor"),
        Goal::AtMost(limit) => format!("at most {}", metric.format(limit)),
    }
}

/// `None` if the client to compare with was not run.
fn verdict(
    metric: Metric,
    goal: Goal,
    value: f64,
    peer: Option<f64>,
    floor: Option<f64>,
) -> Option<String> {
    let (ratio, met) = match goal {
        Goal::Ahead(factor) | Goal::AheadOf(_, factor) => {
            let ratio = metric.advantage(value, peer?);
            (format!(", {ratio:.2}x"), ratio >= factor)
        }
        Goal::NearFloor(factor) => {
            let ratio = metric.advantage(floor?, value);
            (format!(", {ratio:.2}x the floor"), ratio <= factor)
        }
        Goal::AtMost(limit) => (String::new(), value <= limit),
    };
    Some(format!("{ratio}: {}", if met { "met" } else { "**missed**" }))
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
