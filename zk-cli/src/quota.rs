//! Quotas, which the servers keep as nodes below `/zookeeper/quota`.
//!
//! Every client here has no chroot, and every path is the server's own.

use std::{collections::BTreeMap, iter};

use zk_recipes::{Parents, Retry, ensure_path, walk};
use zk_tokio::{Client, ErrorKind, Op};
pub(crate) use zookeeper_cli::quota::Quota;

use crate::{
    failure::{Failure, Result},
    path,
};

const ROOT: &str = "/zookeeper/quota";
const LIMITS: &str = "zookeeper_limits";
const USAGE: &str = "zookeeper_stats";

pub(crate) type Quotas = BTreeMap<String, Quota>;

/// Every quota, by the path that it limits.
pub(crate) async fn all(client: &Client) -> Result<Quotas> {
    let (mut walk, mut quotas) = (walk(client, ROOT), Quotas::new());
    loop {
        let entry = match walk.recv().await {
            Ok(Some(entry)) => entry,
            Err(error) if error.kind() != ErrorKind::NoNode => return Err(error.into()),
            _ => return Ok(quotas),
        };
        let node = entry.node?;
        if let Some((directory, LIMITS)) = path::split(&entry.path) {
            let limited = path::relative(ROOT, directory);
            quotas.insert(limited.into(), Quota::parse(&entry.path, &node.data)?);
        }
    }
}

/// The nodes and bytes that the servers have counted against a quota.
pub(crate) async fn usage(client: &Client, path: &str) -> Result<Quota> {
    let node = path::join(&path::join(ROOT, path), USAGE);
    let found = Retry::default().idempotent(client, || client.get_data(&node)).await?;
    Quota::parse(&node, &found.data)
}

/// Refuses a quota that the servers would not follow. They count a node only against the nearest
/// one, so quotas cannot be nested.
pub(crate) fn check(others: &Quotas, path: &str, quota: Quota) -> Result {
    let mut ancestors = iter::successors(path::parent(path), |above| path::parent(above));
    let next_below = others.range(format!("{path}/")..).map(|(below, _)| &**below).next();
    let nested = (ancestors.find(|above| others.contains_key(*above)))
        .or(next_below.filter(|below| path::is_within(path, below)));
    Err(Failure::refused(if path == "/" || path::is_within("/zookeeper", path) {
        "the servers keep no quota on their root or on /zookeeper".into()
    } else if let Some(other) = nested {
        format!("{other:?} has a quota, and quotas cannot be nested")
    } else if quota.count.max(quota.hard_count) > Some(i32::MAX as u64)
        || quota.bytes.max(quota.hard_bytes) > Some(i64::MAX as u64)
    {
        "the limit is larger than the servers can read".into()
    } else {
        return Ok(());
    }))
}

pub(crate) async fn set(client: &Client, path: &str, quota: Quota) -> Result {
    let directory = path::join(ROOT, path);
    ensure_path(client, &directory, Parents::Persistent).await?;
    let write = async || {
        let (present, limits) =
            (client.get_children(&directory).await?, path::join(&directory, LIMITS));
        let mut ops = vec![match present.contains(LIMITS) {
            true => Op::set_data(limits, quota.to_string()),
            false => Op::create(limits, quota.to_string()),
        }];
        // The servers count the subtree when this node is created.
        if !present.contains(USAGE) {
            ops.push(Op::create(path::join(&directory, USAGE), "count=0,bytes=0"));
        }
        client.multi(&ops).await.map(drop)
    };
    Ok(Retry::default().idempotent(client, write).await?)
}

/// Deletes a quota, and the directories that held nothing else.
pub(crate) async fn remove(client: &Client, path: &str) -> Result {
    let directory = path::join(ROOT, path);
    let own = [LIMITS, USAGE].map(|name| path::join(&directory, name));
    let above = iter::successors(Some(&*directory), |below| path::parent(below));
    for node in own.iter().map(String::as_str).chain(above.take_while(|&above| above != ROOT)) {
        match Retry::default().idempotent(client, || client.delete(node)).await {
            Err(error) if error.kind() == ErrorKind::NotEmpty => break,
            Err(error) if error.kind() != ErrorKind::NoNode => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
