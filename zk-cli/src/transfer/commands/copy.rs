//! From one tree to another, in the same cluster or in a second one.

use clap::Args;
use zk_recipes::Retry;
use zk_tokio::ErrorKind;

use crate::{
    bulk::refuse_system_path,
    context::Context,
    failure::{Failure, Result},
    output::{nodes, note},
    path,
    transfer::{
        apply::{delete_nodes, delete_quotas},
        entry::Kind,
        merge::{print_steps, report_differences},
        options::{Merge, OtherCluster, Restore},
        plan::plan_removal,
        source::Source,
        tree::Tree,
    },
};

/// Copy a tree, with its ACLs, counters and quotas
#[derive(Args)]
pub(crate) struct Cp {
    source: String,
    /// The path of the copy itself, not of its parent; missing ancestors are created
    dest: String,
    /// A copy always takes the whole tree.
    #[arg(short = 'r', short_alias = 'R', long = "recursive", hide = true)]
    _recursive: bool,
    #[command(flatten)]
    other: OtherCluster,
    #[command(flatten)]
    merge: Merge,
    #[command(flatten)]
    restore: Restore,
}

impl Cp {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let root = self.merge.source_path(cx, &self.source)?;
        self.copy(cx, root, false).await.map(drop)
    }

    /// Gives the source, as it was copied.
    async fn copy(&self, cx: &mut Context, root: String, is_move: bool) -> Result<(Tree, Source)> {
        let dest = cx.target(&self.dest)?;
        cx.may_write_unless(self.merge.dry_run)?;
        let (mut from, mut to) = (Tree::open(cx, root).await?, self.other.tree(cx, dest).await?);
        if (is_move || self.merge.prune) && overlap(&from, &to).await? {
            return Err(Failure::refused(
                "the source and the destination overlap, so this would delete the source. The \
                 servers are the same, or were restored from the same snapshot",
            ));
        }
        if !self.restore.no_quotas {
            from.load_quotas().await?;
        }
        let exclude = self.merge.exclude.below(cx, &[&from.root, &to.root], None);
        let mut source = from.read(&exclude).await?;
        if is_move {
            source.check(&from.root, |entry| match entry.kind {
                Kind::Ephemeral => Err(Failure::refused("an ephemeral node cannot be moved")
                    .advise("nothing was written. --exclude leaves it where it is")),
                _ => Ok(()),
            })?;
        }
        let tally = self.merge.to_tree(cx, &mut source, &mut to, &self.restore, &exclude).await?;
        report_differences(tally);
        self.merge.report(&mut cx.out, &to.root, tally)?;
        if is_move && tally.unverified > 0 {
            Err(Failure::refused("the source was kept, since the copy could not be checked"))
        } else if is_move && tally.counters_behind > 0 {
            Err(Failure::refused("the source was kept, since the copy's counters are behind")
                .advise("`--counters children` accepts that"))
        } else {
            Ok((from, source))
        }
    }
}

/// Whether one tree holds the other. Servers have many names, so it goes by whether the
/// destination's servers have the very node that is the source.
async fn overlap(from: &Tree, to: &Tree) -> Result<bool> {
    let (source, dest) = (from.server_path("/"), to.server_path("/"));
    if !path::is_within(&source, &dest) && !path::is_within(&dest, &source) {
        return Ok(false);
    }
    let birth = async |tree: &Tree| {
        let client = &tree.unrooted;
        match Retry::default().idempotent(client, || client.exists(&source)).await {
            Err(error) if error.kind() == ErrorKind::NoAuth => Ok(None),
            // Every cluster's root was created alike, so its latest change of children counts too.
            stat => stat.map(|stat| {
                stat.map(|stat| (stat.czxid, stat.ctime, (stat.czxid == 0).then_some(stat.pzxid)))
            }),
        }
    };
    let original = birth(from).await?;
    Ok(original.is_some() && original == birth(to).await?)
}

/// Copy a tree, and then delete what was copied
///
/// It is not atomic. A node that changes meanwhile is not deleted, and stops it.
#[derive(Args)]
#[command(
    mut_arg("skip_existing", |arg| arg.hide(true)),
    mut_arg("prune", |arg| arg.hide(true)),
    mut_arg("no_preserve_root", |arg| arg.hide(true))
)]
pub(crate) struct Mv {
    #[command(flatten)]
    copy: Cp,
}

impl Mv {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let Self { copy } = self;
        let root = cx.target(&copy.source)?;
        if copy.merge.skip_existing {
            return Err(Failure::usage(
                "mv takes no --skip-existing, which would lose the skipped nodes",
            ));
        } else if copy.merge.prune {
            return Err(Failure::usage(
                "mv takes no --prune, with which a second run would delete what the first has moved",
            )
            .advise("use `cp --prune`, and then `rm -r`"));
        } else if root == "/" {
            return Err(Failure::refused("the root cannot be moved"));
        }
        refuse_system_path(&cx.client().await?, &root)?;
        let (from, mut source) = copy.copy(cx, root, true).await?;
        let mut removal = plan_removal(&mut source.entries, &copy.merge, &from)?;
        if copy.merge.dry_run {
            return print_steps(&mut cx.out, &from.root, &mut removal.steps);
        }
        delete_nodes(&from, &mut removal.steps).await.map_err(|failure| {
            failure.advise("the copy was made, but not all of the source was deleted")
        })?;
        delete_quotas(&from, &mut removal).await?;
        note(format_args!("{} deleted from the source", nodes(removal.tally.deleted)));
        Ok(())
    }
}
