//! Writing a tree out.

use clap::Args;
use zk_tokio::{Acl, ErrorKind};

use super::format;
use crate::{
    bulk::{Tour, Visit, pipeline},
    context::Context,
    failure::{Failure, Result},
    output::{nodes, note, report},
    path,
};

/// Write a tree to standard output, as sorted JSON lines
#[derive(Args)]
pub(crate) struct Export {
    path: String,
    /// Accept that nodes which may not be read are left out, with all below them
    #[arg(long)]
    skip_unreadable: bool,
}

#[derive(Default)]
struct Tally {
    exported: u64,
    ephemeral: u64,
    masked: u64,
    invalid: u64,
}

impl Export {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let root = cx.path(&self.path)?;
        let client = cx.client().await?;
        let mut tour = Tour::new(&client, &root, cx.out.progress("exporting"));
        let mut tally = Tally::default();
        // A node that went after it was read. Children that came after its return would be orphans.
        let mut gone = None::<String>;
        while let batch = tour.batch().await?
            && !batch.is_empty()
        {
            let acls = pipeline(&client, &batch, |visit| client.get_acl(&visit.path)).await;
            for (Visit { path, node, depth }, acl) in batch.into_iter().zip(acls) {
                match acl {
                    _ if gone.as_ref().is_some_and(|gone| path::is_within(gone, &path)) => {}
                    _ if node.stat.ephemeral_owner.is_some() => tally.ephemeral += 1,
                    Ok((acl, _)) => {
                        if depth == 0 {
                            cx.out.object(format::header())?;
                        }
                        cx.out.object(format::entry(
                            path::relative(&root, &path),
                            &node.data,
                            &acl,
                        ))?;
                        tally.count(&acl);
                    }
                    Err(error) => {
                        match error.kind() {
                            ErrorKind::NoNode if depth > 0 => {}
                            ErrorKind::NoAuth if depth > 0 => tour.leave_out(error),
                            _ => return Err(error.into()),
                        }
                        gone = Some(path);
                    }
                }
            }
        }
        match tour.finish() {
            Err(failure) if self.skip_unreadable => report(&failure),
            Err(failure) => {
                let advice = "the file has no end marker, so import will refuse it. Give \
                              credentials, or --skip-unreadable";
                return Err(failure.advise(advice));
            }
            Ok(()) if tally.exported == 0 => {
                return Err(Failure::refused(format!(
                    "{root:?}: an ephemeral node is not exported"
                )));
            }
            Ok(()) => {}
        }
        cx.out.object(format::end())?;
        cx.out.flush()?;
        tally.report();
        Ok(())
    }
}

impl Tally {
    fn count(&mut self, acl: &[Acl]) {
        self.exported += 1;
        if acl.iter().any(format::is_masked) {
            self.masked += 1;
        } else if Acl::validate(acl).is_err() {
            self.invalid += 1;
        }
    }

    fn report(&self) {
        note(format_args!(
            "exported {}. The protocol does not tell container and TTL nodes from persistent ones, \
             and cannot restore versions, times or sequence counters",
            nodes(self.exported)
        ));
        let caveats = [
            (self.ephemeral, "left out as ephemeral"),
            (self.masked, "with digests that only an admin may read; import needs --acls for them"),
            (self.invalid, "with an ACL entry that can match nobody; import needs --acls for them"),
        ];
        for (count, caveat) in caveats.into_iter().filter(|&(count, _)| count > 0) {
            note(format_args!("{} {caveat}", nodes(count)));
        }
    }
}
