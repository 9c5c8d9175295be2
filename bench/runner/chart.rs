//! The results as an SVG: a panel of bars for each workload, on a linear scale of its own.

use zk_bench::Contender;

use crate::metric::Metric;
use crate::results::Results;

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 440;
const MARGIN: usize = 16;
const HEADING_HEIGHT: usize = 40;
const BAR_PITCH: usize = 18;
const LABEL_WIDTH: usize = 116;
const LONGEST_BAR: f64 = 220.0;

pub(crate) fn draw(all: &[Results]) -> String {
    let mut panels = String::new();
    let mut top = MARGIN;
    for row in all.chunks(COLUMNS) {
        for (column, results) in row.iter().enumerate() {
            let left = MARGIN + column * PANEL_WIDTH;
            panels += &format!("<g transform='translate({left} {top})'>\n{}</g>\n", panel(results));
        }
        let bars = row.iter().map(|results| results.samples.len()).max().unwrap_or_default();
        top += HEADING_HEIGHT + bars * BAR_PITCH + MARGIN;
    }
    let width = MARGIN + COLUMNS * PANEL_WIDTH;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{top}' \
         viewBox='0 0 {width} {top}' font-family='sans-serif' font-size='12' fill='#1f2328'>\n\
         <title>Medians of each client, with lines from the lowest to the highest sample</title>\n\
         <rect width='100%' height='100%' fill='white'/>\n{panels}</svg>\n"
    )
}

fn panel(results: &Results) -> String {
    let metric = results.workload.charted_metric();
    let better = if metric == Metric::Throughput { "longer" } else { "shorter" };
    let mut svg = format!(
        "<text y='12' font-weight='bold'>{}</text>\n\
         <text y='28' fill='#59636e'>{metric}; {better} is better</text>\n",
        results.workload.heading()
    );
    let highest = results.summaries(metric).map(|(_, summary)| summary.max).fold(0.0, f64::max);
    for (row, (client, summary)) in results.summaries(metric).enumerate() {
        let [min, median, max] =
            [summary.min, summary.median, summary.max].map(|x| x / highest * LONGEST_BAR);
        let color = match client {
            Contender::Floor => "#d1d9e0",
            _ if client.is_ours() => "#0969da",
            _ => "#8c959f",
        };
        svg += &format!(
            "<g transform='translate({LABEL_WIDTH} {})'>\
             <text x='-6' y='10' text-anchor='end'>{client}</text>\
             <rect width='{:.1}' height='12' fill='{color}'/>\
             <path d='M{min:.1} 6H{max:.1}' stroke='#1f2328'/>\
             <text x='{:.1}' y='10'>{}</text></g>\n",
            HEADING_HEIGHT + row * BAR_PITCH,
            median.max(1.0),
            max + 6.0,
            metric.format(summary.median),
        );
    }
    svg
}
