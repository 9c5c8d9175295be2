//! Reading one node.

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;
use serde_json::json;
use zk_tokio::{Error, ErrorKind};

use super::{stat, watch};
use crate::{
    background::WatchKind,
    context::Context,
    failure::{Exit, Failure, Failures, Result},
    json,
    output::report,
};

/// Up to 3.4, zkCli asked for a watch with a word after the path. These are the usual ones.
pub(super) const WATCH_WORDS: [&str; 2] = ["true", "watch"];

/// Print the data of nodes, exactly
#[derive(Args)]
pub(crate) struct Get {
    #[arg(required = true)]
    paths: Vec<String>,
    /// Print its stat too
    #[arg(short, long)]
    stat: bool,
    /// Print the data in Base64
    #[arg(short, long, conflicts_with = "follow")]
    base64: bool,
    /// Print the data as a hex dump
    #[arg(short = 'x', long, conflicts_with = "follow")]
    hex: bool,
    /// Print each latest value, as JSON, until stopped
    #[arg(short, long, conflicts_with = "watch")]
    follow: bool,
    /// Report its next change
    #[arg(short, long)]
    watch: bool,
}

impl Get {
    pub(super) async fn run(mut self, cx: &mut Context) -> Result {
        if self.paths.len() == 2 {
            self.watch |= self.paths.pop_if(|word| WATCH_WORDS.contains(&&**word)).is_some();
        }
        let paths = self.paths.iter().map(|typed| cx.path(typed)).collect::<Result<Vec<_>>>()?;
        match &paths[..] {
            [path] if self.follow => return watch::follow(cx, path).await,
            [path] => return self.print(cx, path).await,
            _ if self.follow || self.watch => {
                return Err(Failure::usage("--follow and --watch take one path"));
            }
            _ => {}
        }
        let mut failures = Failures::default();
        for path in &paths {
            failures.pass_over(self.print(cx, path).await)?;
        }
        failures.finish()
    }

    async fn print(&self, cx: &mut Context, path: &str) -> Result {
        let (node, watches) = match self.watch {
            true => cx.ask(|zk| zk.watch_data(path)).await.map(watch::armed)?,
            false => (cx.ask(|zk| zk.get_data(path)).await?, Vec::new()),
        };
        if cx.out.json {
            cx.out.object(json::node(path).data(&node.data).stat(node.stat))?;
            return watch::once(cx, path, WatchKind::Data, watches).await;
        }
        let has_others = self.paths.len() > 1;
        if has_others {
            cx.out.heading(path)?;
        }
        if self.hex {
            cx.out.data(pretty_hex::pretty_hex(&&*node.data).as_bytes(), true)?;
        } else if self.base64 {
            cx.out.line(BASE64_STANDARD.encode(&*node.data))?;
        } else {
            let more_follows = self.stat || self.watch || has_others || cx.in_shell();
            cx.out.data(&node.data, more_follows)?;
        }
        if self.stat {
            stat::print(&mut cx.out, path, node.stat)?;
        }
        watch::once(cx, path, WatchKind::Data, watches).await
    }
}

/// Print a node's versions, times and sizes
#[derive(Args)]
pub(crate) struct Stat {
    path: String,
    #[arg(hide = true, value_name = "WATCH", value_parser = WATCH_WORDS)]
    watch_word: Option<String>,
    /// Report its next change
    #[arg(short, long)]
    watch: bool,
}

impl Stat {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path(&self.path)?;
        let is_watched = self.watch || self.watch_word.is_some();
        let (found, watches) = match is_watched {
            true => cx.ask(|zk| zk.watch_exists(&path)).await.map(watch::armed)?,
            false => (cx.ask(|zk| zk.exists(&path)).await?, Vec::new()),
        };
        match found {
            Some(found) => stat::print(&mut cx.out, &path, found)?,
            None if is_watched => report(&no_node(&path).advise("watching for it")),
            None => return Err(no_node(&path)),
        }
        watch::once(cx, &path, WatchKind::Data, watches).await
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

pub(crate) fn no_node(path: &str) -> Failure {
    Error::new(ErrorKind::NoNode).with_path(path).into()
}
