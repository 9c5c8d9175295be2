//! Access control lists.

use clap::Args;
use serde_json::json;
use zk_tokio::{Acl, ErrorKind};

use super::{stat, version::Expected};
use crate::{
    bulk::{Traversal, Visit, pipeline, refuse_system_path},
    context::Context,
    failure::{Failure, Result},
    json,
    output::progress,
};

/// Print a node's ACL, one entry a line
#[derive(Args)]
pub(crate) struct GetAcl {
    path: String,
    /// Print its stat too
    #[arg(short, long)]
    stat: bool,
}

impl GetAcl {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.path(&self.path)?;
        let (acl, found) = cx.ask(|zk| zk.get_acl(&path)).await?;
        for entry in acl {
            let Acl { scheme, id, perms } = &entry;
            let fields = json!({ "scheme": scheme, "id": id, "perms": perms.to_string() });
            cx.out.item(&entry, json::node(&path).and(fields))?;
        }
        if self.stat { stat::print(&mut cx.out, &path, found) } else { Ok(()) }
    }
}

/// Set a node's ACL
#[derive(Args)]
pub(crate) struct SetAcl {
    path: String,
    /// Entries such as `auth::cdrwa,world:anyone:r`
    #[arg(required = true)]
    acl: Vec<String>,
    /// Set it on all below the node too
    #[arg(short = 'R', long, short_alias = 'r')]
    recursive: bool,
    #[command(flatten)]
    version: Expected,
    /// Print its new stat
    #[arg(short, long)]
    stat: bool,
}

impl SetAcl {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.target(&self.path)?;
        let acl = Acl::parse_list(&self.acl.join("\n")).map_err(Failure::usage)?;
        if self.recursive {
            return set_all(cx, &path, &acl, self.version.get()).await;
        }
        let written = cx.write(|zk| match self.version.get() {
            Some(aversion) => zk.set_acl_if(&path, &acl, aversion),
            None => zk.set_acl(&path, &acl),
        });
        let written = written.await?;
        if self.stat || cx.out.json { stat::print(&mut cx.out, &path, written) } else { Ok(()) }
    }
}

/// A traversal has listed a node before it gives it, so an ACL that locks us out does not end it.
async fn set_all(cx: &mut Context, root: &str, acl: &[Acl], aversion: Option<i32>) -> Result {
    let client = cx.writer().await?;
    refuse_system_path(&client, root)?;
    let mut traversal = Traversal::new(&client, root, progress("setting ACLs")).read_nodes(false);
    let mut changed = 0_u64;
    while let batch = traversal.batch().await?
        && !batch.is_empty()
    {
        let set = |visit: &Visit| match aversion {
            Some(aversion) => client.set_acl_if(&visit.path, acl, aversion),
            None => client.set_acl(&visit.path, acl),
        };
        for outcome in pipeline(&client, &batch, set).await {
            match outcome {
                Ok(_) => changed += 1,
                Err(error) if error.kind() == ErrorKind::NoNode => {}
                Err(error) if matches!(error.kind(), ErrorKind::NoAuth | ErrorKind::BadVersion) => {
                    traversal.leave_out(error)
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
    traversal.finish()?;
    cx.out.receipt(json::node(root).and(json!({ "changed": changed })))
}
