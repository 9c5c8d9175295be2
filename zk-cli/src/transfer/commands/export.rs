//! Writing a tree out.

use clap::Args;
use zk_tokio::Acl;

use crate::{
    context::Context,
    failure::{Exit, Failure, Result},
    output::{nodes, note, report},
    transfer::{entry::Kind, exclude::ExcludeOption, format, tree::Tree},
};

const NO_END: &str = "the file has no end marker, so import will refuse it";

/// Write a tree to standard output, as sorted JSON lines
#[derive(Args)]
pub(crate) struct Export {
    path: String,
    /// Accept that nodes which may not be read are left out, with all below them
    #[arg(long)]
    skip_unreadable: bool,
    /// Accept ACLs that cannot be restored, such as those whose digests only an admin may read
    #[arg(long)]
    allow_masked: bool,
    /// Leave out the quotas
    #[arg(long)]
    no_quotas: bool,
    #[command(flatten)]
    exclude: ExcludeOption,
}

impl Export {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let mut tree = Tree::open(cx, cx.path(&self.path)?).await?;
        if !self.no_quotas {
            tree.load_quotas().await?;
        }
        let exclude = self.exclude.below(cx, &[&tree.root], None);
        let mut reader = tree.reader(&exclude, cx.out.progress("exporting"));
        let (mut exported, mut masked, mut first_masked) = (0, 0, None);
        while let Some(batch) = reader.batch().await? {
            for entry in &batch {
                if entry.kind == Kind::Unreadable {
                    cx.out.object(format::unreadable(entry))?;
                }
                if !entry.is_content() {
                    continue;
                } else if exported == 0 {
                    cx.out.object(format::header(!self.no_quotas))?;
                }
                cx.out.object(format::node(entry))?;
                exported += 1;
                if let Some(Err(flaw)) = entry.acl.as_deref().map(Acl::validate) {
                    masked += 1;
                    first_masked.get_or_insert_with(|| flaw.with_path(tree.path(&entry.path)));
                }
            }
        }
        match reader.finish() {
            Err(failure) if self.skip_unreadable => report(&failure),
            Err(failure) => {
                return Err(
                    failure.advise(format!("{NO_END}. Give credentials, or --skip-unreadable"))
                );
            }
            Ok(()) => {}
        }
        if let Some(first) = first_masked {
            let message =
                format!("the ACLs of {} cannot be restored, such as {first}", nodes(masked));
            if !self.allow_masked {
                let advice = format!("{NO_END}. Give an admin's credentials, or --allow-masked");
                return Err(Failure::new(Exit::NotAuthorised, message).advise(advice));
            }
            note(format_args!("{message}; import needs --acls for them"));
        }
        cx.out.object(format::end())?;
        cx.out.flush()?;
        note(format_args!(
            "exported {}. The protocol does not tell container and TTL nodes from persistent ones",
            nodes(exported)
        ));
        Ok(())
    }
}
