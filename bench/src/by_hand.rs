//! `zookeeper-client`, with a program that gathers its own requests into multis.
//!
//! The other contenders send one request for each call. This shows what the same server gives to
//! someone who knows all the paths beforehand, and who answers for the size of each reply.

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use zookeeper_client::{Acls, Client, CreateMode, MultiReadResult};

use crate::fixture::{self, CREATED, Node, SMALL_SIZE, check_value};
use crate::meter::{Batch, Meter};
use crate::pattern::{CREATES, PIPELINE_DEPTH};
use crate::{Pattern, clients};

const READS_PER_MULTI: usize = 100;
/// As many as `write_many` puts into one.
const CREATES_PER_MULTI: usize = 1_000;

pub(crate) async fn run(pattern: Pattern, servers: String) -> Result<()> {
    let client = clients::zookeeper_client(servers).await?;
    while let Some(duration) = smol::unblock(Meter::next_request).await? {
        let mut meter = Meter::start(duration)?;
        while meter.record(match pattern {
            Pattern::Pipelined => reads(&client).await?,
            Pattern::Creates => creates(&client).await?,
            _ => bail!("nothing to batch in {pattern}"),
        }) {}
        meter.report()?;
    }
    Ok(())
}

async fn reads(client: &Client) -> Result<Batch> {
    let nodes: Vec<_> = fixture::nodes().iter().cycle().take(PIPELINE_DEPTH).collect();
    try_join_all(nodes.chunks(READS_PER_MULTI).map(|nodes| read(client, nodes))).await?;
    Ok(Batch::Operations(PIPELINE_DEPTH))
}

async fn read(client: &Client, nodes: &[&Node]) -> Result<()> {
    let mut multi = client.new_multi_reader();
    nodes.iter().try_for_each(|node| multi.add_get_data(&node.path))?;
    let results = multi.commit().await?;
    ensure!(results.len() == nodes.len(), "{} results", results.len());
    nodes.iter().zip(results).try_for_each(|(node, result)| match result {
        MultiReadResult::Data { data, .. } => check_value(&node.path, SMALL_SIZE, &data),
        other => bail!("{other:?} for {}", node.path),
    })
}

async fn creates(client: &Client) -> Result<Batch> {
    let options = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
    for _ in 0..CREATES / CREATES_PER_MULTI {
        let mut multi = client.new_multi_writer();
        for _ in 0..CREATES_PER_MULTI {
            multi.add_create(CREATED, &fixture::nodes()[0].value, &options)?;
        }
        multi.commit().await?;
    }
    Ok(Batch::Operations(CREATES))
}
