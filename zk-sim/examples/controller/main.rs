//! A controller assigns partitions to workers, and no partition ever has two owners.
//!
//! `node.rs`, `controller.rs` and `worker.rs` are an ordinary tokio program, which knows nothing of
//! the simulator. `simulated.rs` runs it under random faults, and `scripted.rs` under chosen ones.
//!
//! A worker looks at its tenure before each write. The simulator pauses a program only where it
//! waits, but a real machine can also pause between that look and the write. Storage that must
//! survive even that has to refuse the old owner itself, as the manual's section on fencing shows.
//!
//! ```text
//! cargo run -p zk-sim --all-features --example controller                   # 1,000 seeds
//! cargo run -p zk-sim --all-features --example controller -- --ignore-doubt # is caught
//! ZK_HOSTS=localhost:2181 cargo run -p zk-sim --all-features --example controller NAME
//! ```

mod controller;
mod layout;
mod node;
#[cfg(test)]
mod scripted;
mod simulated;
mod worker;

use std::{env, error::Error, sync::Arc};

use zk_tokio::Config;

use crate::node::{Node, Storage, Writer};

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, names): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|it| it.starts_with('-'));
    let ignores_doubt = !flags.is_empty();
    if flags.iter().any(|flag| flag != "--ignore-doubt") {
        return Err("the only flag is --ignore-doubt".into());
    }
    match env::var("ZK_HOSTS") {
        Ok(hosts) => {
            let name = names.first().cloned().unwrap_or(format!("node-{}", std::process::id()));
            run_until_interrupted(&hosts, name, ignores_doubt)
        }
        Err(_) => {
            eprintln!("ZK_HOSTS is not set, so this runs in the simulator");
            print!("{}", simulated::run(1000, ignores_doubt));
            println!("No partition had two owners, and each had one after healing.");
            Ok(())
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn run_until_interrupted(
    hosts: &str,
    name: String,
    ignores_doubt: bool,
) -> Result<(), Box<dyn Error>> {
    let client = zk_tokio::connect(Config::new(hosts).renew_session(true)).await?;
    let node = Node { client: client.clone(), name, storage: Arc::new(Terminal), ignores_doubt };
    tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => {}
        failure = node.run() => failure?,
    }
    // Closing takes the node's registration along, so its partitions move at once.
    Ok(client.close().await?)
}

/// Says which partitions this node works on.
struct Terminal;

struct Announced(usize);

impl Storage for Terminal {
    fn open(&self, partition: usize) -> Box<dyn Writer> {
        println!("partition {partition}: started");
        Box::new(Announced(partition))
    }

    fn log(&self, event: &'static str) {
        println!("{event}");
    }
}

impl Writer for Announced {
    fn write(&mut self) {}
}

impl Drop for Announced {
    fn drop(&mut self) {
        println!("partition {}: stopped", self.0);
    }
}
