//! A lock holder that serves the client's metrics to Prometheus, until Ctrl-C.
//!
//! ```text
//! cargo run -p zk-recipes --features zk-tokio/metrics --example prometheus [PORT]
//! ZK_HOSTS=localhost:2181 cargo run -p zk-recipes --features zk-tokio/metrics --example prometheus
//! curl localhost:9464/metrics
//! ```

use std::{
    env,
    error::Error,
    net::{Ipv4Addr, SocketAddr},
    time::Duration,
};

use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::{signal::ctrl_c, time::sleep};
use zk_recipes::{Guard, Mutex, Result};
use zk_tokio::{Client, Config, ErrorKind, connect};

/// In seconds. Without buckets the exporter gives quantiles, which cannot be added up over processes.
const LATENCY_BUCKETS: [f64; 9] = [0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let port = env::args().nth(1).map_or(Ok(9464), |port| port.parse())?;
    let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    PrometheusBuilder::new()
        .with_http_listener(address)
        .set_buckets(&LATENCY_BUCKETS)?
        .install()?;

    let mut in_memory = None;
    let hosts = match env::var("ZK_HOSTS") {
        Ok(hosts) => hosts,
        Err(_) => {
            println!("ZK_HOSTS is not set, so this runs against an in-memory server");
            in_memory.insert(zk_sim::Server::start()?).hosts()
        }
    };
    let client = connect(Config::new(hosts).name("reporter")).await?;
    println!("serving http://{address}/metrics");
    tokio::select! {
        biased;
        interrupt = ctrl_c() => interrupt?,
        failure = work_under_the_lock(&client) => failure?,
    }
    Ok(client.close().await?)
}

async fn work_under_the_lock(client: &Client) -> Result<()> {
    let guard = Mutex::new(client, "/reporter").lock().await?;
    loop {
        match make_traffic(client, &guard).await {
            Err(error) if error.kind().is_connection_loss() => println!("{error}"),
            outcome => outcome?,
        }
        sleep(Duration::from_secs(1)).await;
    }
}

/// A watch, a write that fires it, and a read that fails.
async fn make_traffic(client: &Client, guard: &Guard) -> zk_tokio::Result<()> {
    let (_, changed) = client.watch_data(guard.path()).await?;
    client.set_data(guard.path(), "alive").await?;
    changed.await?;
    match client.get_data("/reporter/missing").await {
        Err(error) if error.kind() == ErrorKind::NoNode => Ok(()),
        outcome => outcome.map(drop),
    }
}
