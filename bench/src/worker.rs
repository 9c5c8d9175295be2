//! The child process for the Rust clients and the floor.

use anyhow::{Result, bail, ensure};
use clap::Parser;

use crate::clients::{self, Client};
use crate::executor::Executor;
use crate::{Contender, Pattern, batches, floor};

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
            args.run(clients::ours(servers, args.executor(), client == Contender::Unbatched))
        }
        Contender::ZookeeperClient => args.run(clients::zookeeper_client(servers)),
        Contender::TokioZookeeper => args.run(clients::tokio_zookeeper(servers)),
        Contender::ZookeeperAsync => args.run(clients::zookeeper_async(servers)),
        Contender::Floor => floor::run(pattern, &servers),
        _ => bail!("{client} has a worker of its own"),
    }
}

impl Args {
    fn executor(&self) -> Executor {
        if self.client == Contender::ZkSmol { Executor::Smol } else { Executor::Tokio }
    }

    fn run(
        &self,
        connect: impl Future<Output = Result<impl Client>> + Send + 'static,
    ) -> Result<()> {
        let executor = self.executor();
        let pattern = self.pattern;
        let work = async move { batches::run(connect.await?, pattern, executor).await };
        executor.run(self.threads, work)
    }
}
