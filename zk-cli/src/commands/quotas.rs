//! zkCli's commands for quotas.

use clap::{ArgGroup, Args};
use serde_json::json;

use super::read::no_node;
use crate::{
    context::Context,
    failure::{Failure, Result},
    json,
    options::{count, size},
    output::note,
    path,
    quota::{self, Quota},
};

/// Limit the nodes or the bytes in a subtree
#[derive(Args)]
#[command(group(ArgGroup::new("limits").required(true).multiple(true)))]
pub(crate) struct SetQuota {
    path: String,
    /// Log a warning above this many nodes, the node itself included
    #[arg(short = 'n', long, group = "limits", value_parser = count)]
    count: Option<u64>,
    /// Log a warning above this much data
    #[arg(short = 'b', long, group = "limits", value_name = "SIZE", value_parser = size)]
    bytes: Option<u64>,
    /// Refuse more nodes, on servers from 3.7 with zookeeper.enforceQuota=true
    #[arg(short = 'N', long, group = "limits", value_name = "COUNT", value_parser = count)]
    hard_count: Option<u64>,
    /// Refuse more data, on the same servers
    #[arg(short = 'B', long, group = "limits", value_name = "SIZE", value_parser = size)]
    hard_bytes: Option<u64>,
}

impl SetQuota {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.target(&self.path)?;
        if self.count == Some(0) || self.hard_count == Some(0) {
            return Err(Failure::usage("a count includes the node itself, so it is at least 1"));
        }
        let (limited, client) =
            (path::join(cx.writer().await?.root(), &path), cx.unrooted().await?);
        cx.ask(|zk| zk.exists(&path)).await?.ok_or_else(|| no_node(&path))?;
        if self.hard_count.or(self.hard_bytes).is_some() {
            // That request came with the same release. An older server would ignore the limit.
            cx.ask(|zk| zk.who_am_i())
                .await
                .map_err(|failure| failure.advise("hard quotas need a 3.7 server"))?;
        }
        let quotas = quota::all(&client).await?;
        let old = quotas.get(&limited).copied().unwrap_or_default();
        let new = Quota {
            count: self.count.or(old.count),
            bytes: self.bytes.or(old.bytes),
            hard_count: self.hard_count.or(old.hard_count),
            hard_bytes: self.hard_bytes.or(old.hard_bytes),
        };
        quota::check(&quotas, &limited, new)
            .map_err(|failure| failure.at(format_args!("{path:?}")))?;
        quota::set(&client, &limited, new).await?;
        let used = quota::usage(&client, &limited).await?;
        let limits = [
            (new.count, used.count),
            (new.hard_count, used.count),
            (new.bytes, used.bytes),
            (new.hard_bytes, used.bytes),
        ];
        if limits.iter().any(|(limit, used)| limit.is_some() && used > limit) {
            note(format_args!("{path:?} is already over its quota"));
        }
        cx.out.receipt(json::node(&path).and(new))
    }
}

/// Print the quotas on a node and below it, and how much of each is used
#[derive(Args)]
pub(crate) struct ListQuota {
    path: Option<String>,
}

impl ListQuota {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path_or_here(self.path)?;
        let (chroot, client) = (cx.client().await?.root().to_owned(), cx.unrooted().await?);
        let mut quotas = quota::all(&client).await?;
        quotas.retain(|limited, _| path::is_within(&path::join(&chroot, &path), limited));
        for (limited, limits) in &quotas {
            let (used, path) =
                (quota::usage(&client, limited).await?, path::relative(&chroot, limited));
            let mut fields = json!(limits);
            (fields["used_count"], fields["used_bytes"]) = (used.count.into(), used.bytes.into());
            let nodes = describe(used.count, "nodes", limits.count, limits.hard_count);
            let bytes = describe(used.bytes, "bytes", limits.bytes, limits.hard_bytes);
            cx.out.item(format_args!("{path}: {nodes}, {bytes}"), json::node(path).and(fields))?;
        }
        if quotas.is_empty() { Err(no_quota(&path)) } else { Ok(()) }
    }
}

fn describe(used: Option<u64>, unit: &str, soft: Option<u64>, hard: Option<u64>) -> String {
    let limits = [("soft", soft), ("hard", hard)].into_iter();
    let limits = limits.filter_map(|(name, limit)| Some(format!(" ({name} limit {})", limit?)));
    format!("{} {unit}{}", used.unwrap_or(0), limits.collect::<String>())
}

/// Remove a node's quota, or only some of its limits
#[derive(Args)]
pub(crate) struct DelQuota {
    path: String,
    /// Only the soft limit on nodes
    #[arg(short = 'n', long)]
    count: bool,
    /// Only the soft limit on data
    #[arg(short = 'b', long)]
    bytes: bool,
    /// Only the hard limit on nodes
    #[arg(short = 'N', long)]
    hard_count: bool,
    /// Only the hard limit on data
    #[arg(short = 'B', long)]
    hard_bytes: bool,
}

impl DelQuota {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.target(&self.path)?;
        let (limited, client) =
            (path::join(cx.writer().await?.root(), &path), cx.unrooted().await?);
        let old = quota::all(&client).await?.remove(&limited).ok_or_else(|| no_quota(&path))?;
        if !(self.count || self.bytes || self.hard_count || self.hard_bytes) {
            return quota::remove(&client, &limited).await;
        }
        let rest = Quota {
            count: old.count.filter(|_| !self.count),
            bytes: old.bytes.filter(|_| !self.bytes),
            hard_count: old.hard_count.filter(|_| !self.hard_count),
            hard_bytes: old.hard_bytes.filter(|_| !self.hard_bytes),
        };
        quota::set(&client, &limited, rest).await
    }
}

fn no_quota(path: &str) -> Failure {
    Failure::refused(format!("{path:?}: it has no quota"))
}
