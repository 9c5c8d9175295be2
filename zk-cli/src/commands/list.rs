//! Listing a node's children.

use clap::Args;
use serde_json::json;
use zk_tokio::{Children, ErrorKind, Watch};

use super::{
    read::{WATCH_WORDS, no_node},
    stat, survey, watch,
};
use crate::{
    background::WatchKind,
    bulk::{BATCH_NODES, pipeline},
    context::Context,
    failure::{Failures, Result},
    json, path,
};

/// List a node's children, sorted
#[derive(Args)]
pub(crate) struct Ls {
    /// By default the root, or the shell's directory
    path: Option<String>,
    #[arg(hide = true, value_name = "WATCH", value_parser = WATCH_WORDS)]
    watch_word: Option<String>,
    /// Print each one's bytes, children, version, time of change and owner before its name
    #[arg(short, long)]
    long: bool,
    /// List the full paths of the node and all below it
    #[arg(short = 'R', long, short_alias = 'r')]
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
        let (path, is_watched) =
            (cx.path_or_here(self.path)?, self.watch || self.watch_word.is_some());
        let mut watches = Vec::new();
        if self.recursive {
            if is_watched {
                watches = watch_all(cx, &path).await?;
            }
            survey::list_all(cx, &path, self.long).await?;
        } else {
            let children;
            (children, watches) = match is_watched {
                true => cx.ask(|zk| zk.watch_children(&path)).await.map(watch::armed)?,
                false => (cx.ask(|zk| zk.get_children(&path)).await?, watches),
            };
            if self.long {
                list_long(cx, &path, &children).await?;
            } else {
                for name in children.sorted() {
                    cx.out.item(name, json!({ "name": name, "path": path::join(&path, name) }))?;
                }
            }
        }
        if self.stat {
            let found = cx.ask(|zk| zk.exists(&path)).await?;
            stat::print(&mut cx.out, &path, found.ok_or_else(|| no_node(&path))?)?;
        }
        watch::once(cx, &path, WatchKind::Children, watches).await
    }
}

async fn list_long(cx: &mut Context, parent: &str, children: &Children) -> Result {
    let (client, mut failures) = (cx.client().await?, Failures::default());
    for names in children.sorted().chunks(BATCH_NODES) {
        let stats = pipeline(&client, names, |name| client.exists(&path::join(parent, name))).await;
        for (name, found) in names.iter().zip(stats) {
            let path = path::join(parent, name);
            match found {
                Ok(Some(found)) => {
                    let object = json::node(&path).stat(found).and(json!({ "name": name }));
                    cx.out.item(stat::row(&found, name), object)?;
                }
                Ok(None) => {}
                Err(error) => failures.pass_over(Err(error.into()))?,
            }
        }
    }
    failures.finish()
}

/// Each node is listed by the request that sets its watch, so no child can come unnoticed.
async fn watch_all(cx: &Context, root: &str) -> Result<Vec<Watch>> {
    let (client, mut unwatched, mut watches) =
        (cx.client().await?, vec![root.to_owned()], Vec::new());
    while !unwatched.is_empty() {
        let batch = unwatched.split_off(unwatched.len().saturating_sub(BATCH_NODES));
        for (path, listed) in
            batch.iter().zip(pipeline(&client, &batch, |path| client.watch_children(path)).await)
        {
            match listed {
                Ok((children, watch)) => {
                    unwatched.extend(children.iter().map(|name| path::join(path, name)));
                    watches.push(watch);
                }
                Err(error) if error.kind() == ErrorKind::NoNode => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(watches)
}
