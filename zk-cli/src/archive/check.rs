//! The first stage of an import: all that can be known without a server.

use clap::ValueEnum;
use zk_tokio::Acl;

use super::{
    format::{Entry, Reader},
    frame,
    spool::{Spool, Work},
};
use crate::{
    failure::{Failure, Result},
    path,
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Acls {
    /// Restore every entry, and refuse a file with one that cannot be
    All,
    /// Leave out such entries, as digests that the export could not read
    Usable,
    /// Make new nodes open to all, and leave the ACLs of existing ones
    None,
}

/// Where nodes go.
pub(super) struct Destination {
    pub(super) root: String,
    pub(super) chroot: String,
    pub(super) max_request: usize,
}

/// Reads the whole file, and gives its nodes under their new paths.
pub(super) fn check(mut reader: Reader, to: &Destination, acls: Acls) -> Result<Spool> {
    let mut spool = Spool::new()?;
    while let Some(entry) = reader.next()? {
        let entry = place(entry, to, acls).map_err(|failure| reader.records.blame(failure))?;
        spool.push(entry, Work::default())?;
    }
    Ok(spool)
}

fn place(Entry { path, data, mut acl }: Entry, to: &Destination, acls: Acls) -> Result<Entry> {
    match acls {
        Acls::All => {}
        Acls::Usable => acl.retain(|entry| Acl::validate(std::slice::from_ref(entry)).is_ok()),
        Acls::None => acl = Acl::OPEN.to_vec(),
    }
    Acl::validate(&acl).map_err(|error| {
        Failure::from(error)
            .advise("`--acls usable` leaves out such entries, and `--acls none` all")
    })?;
    let entry = Entry { path: path::join(&to.root, &path), data, acl };
    let refusal = if path::is_within("/zookeeper", &path::join(&to.chroot, &entry.path)) {
        "/zookeeper belongs to the servers".into()
    } else if frame::least_needed(&to.chroot, &entry) > to.max_request {
        format!("the node is too large for a request of {} bytes (--max-request)", to.max_request)
    } else {
        return Ok(entry);
    };
    Err(Failure::refused(refusal).at(format!("{:?}", entry.path)))
}
