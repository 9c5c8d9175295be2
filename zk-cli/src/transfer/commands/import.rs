//! Restoring a tree.

use std::path::PathBuf;

use clap::Args;

use crate::{
    context::Context,
    failure::Result,
    transfer::{
        file::{self, FileLimit},
        merge::report_differences,
        options::{Merge, Restore},
        tree::Tree,
    },
};

/// Restore an export under a path
///
/// It checks the whole file and the destination before it writes. After an interruption, run it
/// again.
#[derive(Args)]
pub(crate) struct Import {
    /// Where the exported node goes; missing ancestors are created
    dest: String,
    /// The export, which may be gzipped, or `-` for standard input
    #[arg(short, long, default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    merge: Merge,
    #[command(flatten)]
    restore: Restore,
    #[command(flatten)]
    limit: FileLimit,
}

impl Import {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let root = cx.target(&self.dest)?;
        cx.may_write_unless(self.merge.dry_run)?;
        let exclude = self.merge.exclude.below(cx, &[&root], None);
        let mut source = file::read(cx, &self.file, &self.limit, &exclude)?;
        let mut tree = Tree::open(cx, root).await?;
        let tally = self.merge.to_tree(cx, &mut source, &mut tree, &self.restore, &exclude).await?;
        report_differences(tally);
        self.merge.report(&mut cx.out, &tree.root, tally)
    }
}
