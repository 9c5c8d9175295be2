//! Restoring a tree.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use zk_recipes::{Parents, ensure_path};
use zk_tokio::{ConnectString, ErrorKind};

use super::{
    apply::{Setback, apply},
    check::{Acls, Destination, check},
    format::Reader,
    plan::{Existing, Plan, Policy, Tally, plan},
    spool::{Spool, Work},
};
use crate::{
    bulk::is_passing,
    context::Context,
    failure::{Exit, Failure, Result},
    json,
    output::{Output, nodes, note},
    path,
};

/// JSON takes up to six bytes for one of data.
const RECORD_BYTES_PER_REQUEST_BYTE: u64 = 8;
/// How often to start over after a lost connection, or a race with another writer.
const ATTEMPTS: u32 = 10;

/// Restore an export under a path
///
/// It checks the whole file and the destination before it writes, and sets ACLs last. After an
/// interruption, run it again.
#[derive(Args)]
pub(crate) struct Import {
    /// Where the exported node goes; missing ancestors are created
    dest: String,
    /// The export, or `-` for standard input
    #[arg(short, long, default_value = "-")]
    file: PathBuf,
    /// Print what would be written, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Replace the data and ACL of nodes that exist and differ
    #[arg(long)]
    overwrite: bool,
    /// Leave nodes that exist and differ as they are
    #[arg(long, conflicts_with = "overwrite")]
    skip_existing: bool,
    /// Which ACL entries to restore
    #[arg(long, value_enum, default_value_t = Acls::All, value_name = "WHICH")]
    acls: Acls,
    /// Refuse a larger file
    #[arg(long, value_name = "BYTES", default_value_t = 4 << 30)]
    max_file_size: u64,
}

impl Import {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let servers: ConnectString = cx.options.server.parse()?;
        let to = Destination {
            root: cx.target(&self.dest)?,
            chroot: servers.chroot().unwrap_or("/").into(),
            max_request: cx.options.max_request(),
        };
        let source = cx.open(&self.file)?.limited(self.max_file_size)?;
        let records = source.records(to.max_request as u64 * RECORD_BYTES_PER_REQUEST_BYTE);
        let mut checked = check(Reader::open(records)?, &to, self.acls)?;

        let client = cx.writer_unless(self.dry_run).await?;
        let mut first = plan(&client, &mut checked, &to.root, self.policy()).await?;
        let tally = first.tally;
        if self.dry_run {
            print_steps(&mut cx.out, &mut first.steps)?;
        } else {
            let written = self.write(cx, &to, &mut checked, first).await;
            written.map_err(|failure| {
                failure.advise("the import is incomplete, and can be run again")
            })?;
        }
        self.report(&mut cx.out, &to.root, tally)
    }

    fn policy(&self) -> Policy {
        let existing = match (self.overwrite, self.skip_existing) {
            (true, _) => Existing::Overwrite,
            (_, true) => Existing::Skip,
            _ => Existing::Refuse,
        };
        Policy { existing, compares_acls: self.acls != Acls::None }
    }

    async fn write(
        &self,
        cx: &Context,
        to: &Destination,
        checked: &mut Spool,
        mut next: Plan,
    ) -> Result {
        let client = cx.writer().await?;
        if let Some((parent, _)) = path::split(&to.root) {
            ensure_path(&client, parent, Parents::Persistent).await?;
        }
        let mut attempts = 0;
        loop {
            attempts += 1;
            match apply(&client, next, to.max_request).await {
                Ok(()) => return Ok(()),
                Err(Setback::Request(error)) if attempts < ATTEMPTS && may_pass(&error) => {}
                Err(Setback::Request(error)) => return Err(error.into()),
                Err(Setback::Local(failure)) => return Err(failure),
            }
            cx.ask(|zk| zk.sync("/")).await?;
            next = plan(&client, checked, &to.root, self.policy()).await?;
        }
    }

    fn report(&self, out: &mut Output, root: &str, tally: Tally) -> Result {
        let Tally { created, updated, unchanged, skipped, unverified } = tally;
        if !self.dry_run {
            out.receipt(json::node(root).and(tally))?;
        }
        out.flush()?;
        note(format_args!(
            "{}{} created, {updated} updated, {unchanged} unchanged, {skipped} skipped",
            if self.dry_run { "it would be " } else { "" },
            nodes(created),
        ));
        let unread = format!("{} may not be read, and so could not be compared", nodes(unverified));
        match unverified {
            0 => {}
            // They may hold other data, which was to be replaced.
            _ if self.overwrite => return Err(Failure::new(Exit::NotAuthorised, unread)),
            _ => note(unread),
        }
        Ok(())
    }
}

fn may_pass(error: &zk_tokio::Error) -> bool {
    use ErrorKind::*;
    is_passing(error) || matches!(error.kind(), NodeExists | NoNode | BadVersion)
}

fn print_steps(out: &mut Output, steps: &mut Spool) -> Result {
    let mut steps = steps.replay()?;
    while let Some((entry, Work { create, .. })) = steps.next()? {
        let action = if create { "create" } else { "update" };
        let object = json::node(&entry.path).and(json!({ "action": action }));
        out.item(format_args!("{action} {}", entry.path), object)?;
    }
    Ok(())
}
