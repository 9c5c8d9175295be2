//! The child process for the Rust clients and the floor.

use anyhow::{Result, bail, ensure};
use clap::Parser;

use crate::clients::{self, Client};
use crate::executor::Executor;
use crate::{Contender, Pattern, batches, by_hand, floor};

/// Repeats a pattern for as many milliseconds as each line of standard input says.
#[derive(Parser)]
struct Args {
    client: Contender,
    pattern: Pattern,
    /// A connect string.
    servers: String,
    /// Threads of the async runtime.
    #[arg(long, env = "SMOL_THREADS", default_value_t = 1)]
    threads: usize,
}

/// Runs the worker that the command line asks for.
pub fn main() -> Result<()> {
    let args = Args::parse();
    let Args { client, pattern, .. } = args;
    ensure!(client.supports(pattern), "{client} cannot run {pattern}");
    let servers = args.servers.clone();
    match client {
        Contender::ZkTokio | Contender::ZkSmol | Contender::Unbatched => {
            let executor = args.executor();
            args.run(move |servers| {
                clients::ours(servers, executor, client == Contender::Unbatched)
            })
        }
        Contender::ZookeeperClient => args.run(clients::zookeeper_client),
        Contender::TokioZookeeper => args.run(clients::tokio_zookeeper),
        Contender::ZookeeperAsync => args.run(clients::zookeeper_async),
        Contender::ByHand => args.executor().run(args.threads, by_hand::run(pattern, servers)),
        Contender::Floor => floor::run(pattern, &servers),
        _ => bail!("{client} has a worker of its own"),
    }
}

impl Args {
    fn executor(&self) -> Executor {
        if self.client == Contender::ZkSmol { Executor::Smol } else { Executor::Tokio }
    }

    fn run<C: Client, F: Future<Output = Result<C>> + Send + 'static>(
        &self,
        connect: impl Fn(String) -> F + Send + Sync + 'static,
    ) -> Result<()> {
        let (executor, servers) = (self.executor(), self.servers.clone());
        let work = batches::run(move || connect(servers.clone()), self.pattern, executor);
        executor.run(self.threads, work)
    }
}
