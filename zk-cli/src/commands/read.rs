//! Reading one node.

use clap::Args;
use serde_json::json;
use zk_tokio::{Error, ErrorKind};

use super::{stat, survey, watch};
use crate::{
    context::Context,
    failure::{Exit, Failure, Result},
    json,
    output::report,
    path,
};

/// Print a node's data, exactly
#[derive(Args)]
pub(crate) struct Get {
    path: String,
    /// Print its stat too
    #[arg(short, long)]
    stat: bool,
    /// Print each latest value, as JSON, until stopped
    #[arg(short, long, conflicts_with = "watch")]
    follow: bool,
    /// Report its next change
    #[arg(short, long)]
    watch: bool,
}

impl Get {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path(&self.path)?;
        if self.follow {
            return watch::follow(cx, &path).await;
        }
        let (node, watch) = match self.watch {
            true => cx.ask(|zk| zk.watch_data(&path)).await.map(watch::armed)?,
            false => (cx.ask(|zk| zk.get_data(&path)).await?, None),
        };
        if cx.out.json {
            cx.out.object(json::node(&path).data(&node.data).stat(node.stat))?;
        } else {
            let more_follows = self.stat || self.watch || cx.in_shell();
            cx.out.data(&node.data, more_follows)?;
            if self.stat {
                stat::print(&mut cx.out, &path, node.stat)?;
            }
        }
        watch::once(cx, &path, watch).await
    }
}

/// List a node's children, sorted
#[derive(Args)]
pub(crate) struct Ls {
    /// By default the root, or the shell's directory
    path: Option<String>,
    /// List the full paths of the node and all below it
    #[arg(short = 'R', long, short_alias = 'r', conflicts_with = "watch")]
    recursive: bool,
    /// Print the node's stat too
    #[arg(short, long)]
    stat: bool,
    /// Report the next child that comes or goes
    #[arg(short, long)]
    watch: bool,
}

impl Ls {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path_or_here(self.path)?;
        let mut watch = None;
        if self.recursive {
            survey::list_all(cx, &path).await?;
        } else {
            let children;
            (children, watch) = match self.watch {
                true => cx.ask(|zk| zk.watch_children(&path)).await.map(watch::armed)?,
                false => (cx.ask(|zk| zk.get_children(&path)).await?, None),
            };
            for name in children.sorted() {
                cx.out.item(name, json!({ "name": name, "path": path::join(&path, name) }))?;
            }
        }
        if self.stat {
            let found = cx.ask(|zk| zk.exists(&path)).await?;
            stat::print(&mut cx.out, &path, found.ok_or_else(|| no_node(&path))?)?;
        }
        watch::once(cx, &path, watch).await
    }
}

/// Print a node's versions, times and sizes
#[derive(Args)]
pub(crate) struct Stat {
    path: String,
    /// Report its next change
    #[arg(short, long)]
    watch: bool,
}

impl Stat {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path(&self.path)?;
        let (found, watch) = match self.watch {
            true => cx.ask(|zk| zk.watch_exists(&path)).await.map(watch::armed)?,
            false => (cx.ask(|zk| zk.exists(&path)).await?, None),
        };
        match found {
            Some(found) => stat::print(&mut cx.out, &path, found)?,
            None if self.watch => report(&no_node(&path).advise("watching for it")),
            None => return Err(no_node(&path)),
        }
        watch::once(cx, &path, watch).await
    }
}

/// Exit with 0 if a node exists, and otherwise with 1
#[derive(Args)]
pub(crate) struct Exists {
    path: String,
}

impl Exists {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path(&self.path)?;
        let exists = cx.ask(|zk| zk.exists(&path)).await?.is_some();
        if cx.out.json || cx.in_shell() {
            cx.out.item(exists, json::node(&path).and(json!({ "exists": exists })))?;
        }
        if exists { Ok(()) } else { Err(Failure::silent(Exit::Refused)) }
    }
}

/// Print how many nodes lie below a node, as the server counts them
#[derive(Args)]
pub(crate) struct Count {
    path: Option<String>,
}

impl Count {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path_or_here(self.path)?;
        let count = match cx.ask(|zk| zk.count_descendants(&path)).await {
            Err(failure) if failure.is(ErrorKind::Unimplemented) => count_below(cx, &path).await?,
            count => count?,
        };
        cx.out.item(count, json::node(&path).and(json!({ "count": count })))
    }
}

/// Servers before 3.6 do not count. Like the others, this includes `/zookeeper`.
async fn count_below(cx: &Context, root: &str) -> Result<usize> {
    let (mut walk, mut count) = (zk_recipes::walk(&cx.client().await?, root).paths_only(), 0);
    while let Some(entry) = walk.recv().await? {
        entry.node?;
        count += usize::from(entry.depth > 0);
    }
    Ok(count)
}

/// Make the connected server catch up with the leader
#[derive(Args)]
pub(crate) struct Sync {
    path: Option<String>,
}

impl Sync {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path_or_here(self.path)?;
        cx.ask(|zk| zk.sync(&path)).await
    }
}

pub(super) fn no_node(path: &str) -> Failure {
    Error::new(ErrorKind::NoNode).with_path(path).into()
}
