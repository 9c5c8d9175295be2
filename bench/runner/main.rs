//! Runs every client on every workload, interleaved, and reports medians and ranges.

mod chart;
mod child;
mod link;
mod measure;
mod metric;
mod results;
mod servers;
mod tables;
mod workload;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};
use zk_bench::Contender;

use crate::child::Launcher;
use crate::measure::Plan;
use crate::servers::Servers;
use crate::workload::WORKLOADS;

/// Measures this client beside its peers.
#[derive(Parser)]
#[command(bin_name = "cargo bench -p zk-bench --")]
struct Args {
    /// Only these workloads, separated by commas.
    #[arg(short, long, value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name)))]
    workloads: Vec<String>,
    /// Only these clients, separated by commas.
    #[arg(short, long, value_delimiter = ',')]
    clients: Vec<Contender>,
    /// Samples of each client on each workload.
    #[arg(short, long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The length of a sample. Against a real server it is twice this.
    #[arg(short, long, default_value_t = 200)]
    millis: u64,
    /// A command to run the timed workers under, such as "perf record -g -o /tmp/perf.data".
    #[arg(long)]
    under: Option<String>,
    /// Where performance.md and performance.svg go, from the workspace's root.
    #[arg(long, default_value = "target/bench")]
    out: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    // `cargo test --all-targets` runs this too, without the flag.
    if !args.bench {
        return Ok(());
    }
    let started = Instant::now();
    let clients = if args.clients.is_empty() { Contender::value_variants() } else { &args.clients };
    let plan = Plan {
        launcher: Launcher::new(clients, args.under.as_deref().unwrap_or_default())?,
        clients,
        rounds: args.rounds as usize,
        sample_time: Duration::from_millis(args.millis),
    };
    let mut servers = Servers::default();
    let mut all = Vec::new();
    for workload in &WORKLOADS {
        let wanted =
            args.workloads.is_empty() || args.workloads.iter().any(|name| name == workload.name);
        if wanted && clients.iter().any(|client| client.supports(workload.pattern)) {
            let results = plan.measure(workload, &mut servers)?;
            println!("{}", tables::details(&results));
            eprintln!("{:.0?} so far\n", started.elapsed());
            all.push(results);
        }
    }
    ensure!(!all.is_empty(), "none of these clients can run these workloads");

    let details: Vec<_> = all.iter().map(tables::details).collect();
    let out = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("").join(&args.out);
    fs::create_dir_all(&out)?;
    fs::write(out.join("performance.md"), details.join("\n"))?;
    fs::write(out.join("performance.svg"), chart::draw(&all))?;
    println!("Wrote performance.md and .svg to {} after {:.0?}.", out.display(), started.elapsed());
    ensure!(all.iter().all(results::Results::is_complete), "some clients failed");
    Ok(())
}
