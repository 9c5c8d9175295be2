//! Deleting nodes.

use clap::Args;
use serde_json::json;
use zk_recipes::delete_tree_with_progress;
use zk_tokio::{Error, ErrorKind};

use super::{read::no_node, survey, version::Expected};
use crate::{
    bulk::refuse_system_path,
    context::Context,
    failure::{Failure, Failures, Result},
    json,
    output::progress,
    path,
};

/// Delete nodes
#[derive(Args)]
pub(crate) struct Rm {
    #[arg(required = true)]
    paths: Vec<String>,
    #[command(flatten)]
    removal: Removal,
}

impl Rm {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        // One mistyped path stops it before anything is deleted.
        let paths = self.paths.iter().map(|typed| cx.target(typed)).collect::<Result<Vec<_>>>()?;
        if let [path] = &paths[..] {
            return self.removal.run(cx, path).await;
        } else if self.removal.version.get().is_some() {
            return Err(Failure::usage("--version takes one path"));
        }
        let mut failures = Failures::default();
        for path in &paths {
            failures.pass_over(self.removal.run(cx, path).await)?;
        }
        failures.finish()
    }
}

/// zkCli's form of `rm`, for one node
#[derive(Args)]
pub(crate) struct Delete {
    path: String,
    /// Only if the node has this version
    #[arg(value_name = "VERSION", allow_negative_numbers = true, conflicts_with_all = ["version", "recursive"])]
    last_version: Option<i32>,
    #[command(flatten)]
    removal: Removal,
}

impl Delete {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let removal =
            Removal { version: self.removal.version.or(self.last_version), ..self.removal };
        removal.run(cx, &cx.target(&self.path)?).await
    }
}

#[derive(Args, Default)]
struct Removal {
    /// Delete all below it too
    #[arg(short, long, short_alias = 'R', conflicts_with = "version")]
    recursive: bool,
    /// Print what would be deleted, and delete nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// A missing node is no error
    #[arg(short, long)]
    force: bool,
    /// Let `rm -r /` delete everything but /zookeeper
    #[arg(long, requires = "recursive")]
    no_preserve_root: bool,
    #[command(flatten)]
    version: Expected,
}

impl Removal {
    async fn run(&self, cx: &mut Context, path: &str) -> Result {
        cx.may_write_unless(self.dry_run)?;
        let client = cx.client().await?;
        if self.recursive {
            refuse_system_path(&client, path)?;
        }
        let deleted = match path == "/" {
            true if self.no_preserve_root => {
                let children = cx.ask(|zk| zk.get_children("/")).await?;
                let mut deleted = 0;
                for child in children.sorted().into_iter().map(|name| path::join("/", name)) {
                    if !path::is_system_path(&client, &child) {
                        deleted += self.remove(cx, &child).await?.unwrap_or(0);
                    }
                }
                deleted
            }
            true => {
                let refusal = Failure::refused("the root cannot be deleted");
                return Err(refusal.advise("`rm -r --no-preserve-root /` deletes all below it"));
            }
            false => match self.remove(cx, path).await? {
                None if !self.force => return Err(no_node(path)),
                deleted => deleted.unwrap_or(0),
            },
        };
        match self.dry_run {
            true => Ok(()),
            false => cx.out.receipt(json::node(path).and(json!({ "deleted": deleted }))),
        }
    }

    /// How many nodes went, or `None` if there is no such node.
    async fn remove(&self, cx: &mut Context, path: &str) -> Result<Option<u64>> {
        if self.dry_run {
            return self.print_dry_run(cx, path).await;
        }
        if self.recursive {
            let (client, progress) = (cx.writer().await?, progress("deleting"));
            let tell = |count| progress.set_position(count);
            let deleted = delete_tree_with_progress(&client, path, tell).await?;
            return Ok((deleted > 0).then_some(deleted));
        }
        cx.write(|zk| {
            let call = match self.version.get() {
                Some(version) => zk.delete_if(path, version),
                None => zk.delete(path),
            };
            async {
                match call.await {
                    Err(error) if error.kind() == ErrorKind::NoNode => Ok(None),
                    outcome => outcome.map(|()| Some(1)),
                }
            }
        })
        .await
    }

    async fn print_dry_run(&self, cx: &mut Context, path: &str) -> Result<Option<u64>> {
        let Some(stat) = cx.ask(|zk| zk.exists(path)).await? else { return Ok(None) };
        let refusal = |kind| Err(Error::new(kind).with_path(path).into());
        if self.version.get().is_some_and(|version| version != stat.version) {
            refusal(ErrorKind::BadVersion)
        } else if stat.num_children > 0 && !self.recursive {
            refusal(ErrorKind::NotEmpty)
        } else {
            survey::list_all(cx, path, false).await.map(|()| Some(0))
        }
    }
}

/// zkCli's name for `rm --recursive`
#[derive(Args)]
pub(crate) struct DeleteAll {
    path: String,
    /// Print what would be deleted, and delete nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// zkCli's batch size. Here batches size themselves.
    #[arg(short = 'b', hide = true)]
    _batch: Option<u32>,
}

impl DeleteAll {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let removal = Removal { dry_run: self.dry_run, recursive: true, ..Removal::default() };
        removal.run(cx, &cx.target(&self.path)?).await
    }
}
