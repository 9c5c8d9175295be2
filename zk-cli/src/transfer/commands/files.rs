//! Between a directory and a tree.

use std::path::PathBuf;

use clap::Args;
use zk_tokio::Acl;

use crate::{
    context::Context,
    failure::{Failure, Result},
    transfer::{
        directory::Directory,
        options::{Advance, Merge, Restore},
        source::Source,
        tree::Tree,
    },
};

/// Copy a directory's files into nodes
#[derive(Args)]
pub(crate) struct Upload {
    directory: PathBuf,
    /// The node that stands for the directory; missing ancestors are created
    dest: String,
    /// The ACL of every node. By default a new node gets its parent's, and others keep their own
    #[arg(long)]
    acl: Option<String>,
    /// With --prune, leave the quotas of the deleted nodes
    #[arg(long, requires = "prune")]
    no_quotas: bool,
    #[command(flatten)]
    merge: Merge,
    #[command(flatten)]
    advance: Advance,
}

impl Upload {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let root = cx.target(&self.dest)?;
        self.merge.check_directory(cx, &self.directory)?;
        cx.may_write_unless(self.merge.dry_run)?;
        let acl = self.acl.as_deref().map(Acl::parse_list).transpose().map_err(Failure::usage)?;
        let exclude = self.merge.exclude.below(cx, &[&root], Some(&self.directory));
        let directory = Directory::source(&self.directory, cx.options.max_request() as u64)?;
        let mut source = Source::from(directory.read(&exclude)?);
        if acl.is_some() {
            source.rewrite(&root, |entry| {
                entry.acl.clone_from(&acl);
                Ok(())
            })?;
        }
        let mut tree = Tree::open(cx, root).await?;
        let restore =
            Restore { advance: self.advance, no_quotas: self.no_quotas, ..Restore::default() };
        let tally = self.merge.to_tree(cx, &mut source, &mut tree, &restore, &exclude).await?;
        self.merge.report(&mut cx.out, &tree.root, tally)
    }
}

/// Copy a tree's nodes into files
#[derive(Args)]
pub(crate) struct Download {
    path: String,
    /// The directory that stands for the node; it is created if need be
    directory: PathBuf,
    #[command(flatten)]
    merge: Merge,
}

impl Download {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let root = self.merge.source_path(cx, &self.path)?;
        self.merge.check_directory(cx, &self.directory)?;
        let directory = Directory::destination(&self.directory, cx.options.max_reply() as u64)?;
        let (tree, name) = (Tree::open(cx, root).await?, self.directory.to_string_lossy());
        let exclude = self.merge.exclude.below(cx, &[&tree.root], Some(&self.directory));
        let mut source = tree.read(&exclude).await?;
        let tally =
            self.merge.to_directory(&mut cx.out, &mut source, &directory, &name, &exclude)?;
        self.merge.report(&mut cx.out, &name, tally)
    }
}
