//! Makes reads for callgrind to count, with the driver and the caller on one thread.
//! `docs/observability.md` has the command and the figures.
//!
//! ```text
//! request_cost HOSTS serial|pipelined [recorder] [subscriber]
//! ```

use std::time::Duration;
use std::{env, thread};

use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::runtime::{Builder, Runtime};
use zk_tokio::{Client, Config};

const READS: usize = 10_000;

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    if has("recorder") {
        PrometheusBuilder::new().install_recorder().unwrap();
    }
    if has("subscriber") {
        // It takes `info` and above, so it does not want the requests' spans.
        tracing_subscriber::fmt().init();
    }
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    // The size of batches depends on timing, and so would the count.
    let config = Config::new(&arguments[0]).coalesce_reads(false);
    let client = runtime.block_on(zk_tokio::connect(config)).unwrap();
    let in_flight = if has("pipelined") { 1000 } else { 1 };
    runtime.block_on(read(&client, in_flight, 1000));
    counted(&runtime, &client, in_flight);
    runtime.block_on(client.close()).unwrap();
}

#[inline(never)]
fn counted(runtime: &Runtime, client: &Client, in_flight: usize) {
    runtime.block_on(read(client, in_flight, READS));
}

async fn read(client: &Client, in_flight: usize, total: usize) {
    let mut reads = Vec::new();
    for _ in 0..total / in_flight {
        reads.extend((0..in_flight).map(|_| client.get_data("/")));
        if in_flight > 1 {
            // The driver sends, and all replies arrive before it reads, so its turns are the same in each run.
            tokio::task::yield_now().await;
            thread::sleep(Duration::from_millis(300));
        }
        for read in reads.drain(..) {
            read.await.unwrap();
        }
    }
}
