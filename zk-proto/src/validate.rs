//! Checks that a request must pass before it is queued.
//!
//! The server validates only writes, and answers some mistakes with a misleading code or with
//! success.

use crate::path::{self, validate_path};
use crate::{Acl, CreateMode, Error, ErrorKind, Op, Request, Result, WatchType};

/// The server keeps a TTL in 40 bits of milliseconds.
const LONGEST_TTL_MILLIS: u128 = (1 << 40) - 1;

#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn request(request: &Request<'_>) -> Result<()> {
    match request {
        Request::Create { path, mode, acl, .. } => create(path, *mode, acl.as_deref()),
        Request::Delete { path, version } | Request::SetData { path, version, .. } => {
            versioned(path, *version)
        }
        Request::SetAcl { path, acl, version } => {
            versioned(path, *version)?;
            Acl::validate(acl).map_err(|error| error.with_path(*path))
        }
        Request::Multi(ops) => each(ops, op),
        Request::MultiRead(reads) => each(reads, |read| validate_path(read.path())),
        Request::GetEphemerals { prefix } => path::validate(prefix, true),
        Request::RemoveWatches { path, which } if *which != WatchType::Any => {
            Err(bad("only all watches on a path can be removed together").with_path(*path))
        }
        Request::Reconfig { joining, leaving, members, .. } => {
            if [joining, leaving, members].contains(&&Some("")) {
                Err(bad("a list of servers is empty"))
            } else if members.is_some() == joining.or(*leaving).is_some() {
                Err(bad("give either the servers that join and leave, or the whole list"))
            } else {
                Ok(())
            }
        }
        Request::Exists { path, .. }
        | Request::GetData { path, .. }
        | Request::GetAcl { path }
        | Request::GetChildren { path, .. }
        | Request::Sync { path }
        | Request::AddWatch { path, .. }
        | Request::CheckWatches { path, .. }
        | Request::RemoveWatches { path, .. }
        | Request::CountDescendants { path } => validate_path(path),
        Request::WhoAmI | Request::AddAuth(_) => Ok(()),
    }
}

fn each<T>(items: &[T], check: impl Fn(&T) -> Result<()>) -> Result<()> {
    (items.iter().enumerate())
        .try_for_each(|(index, item)| check(item).map_err(|error| error.with_op_index(index)))
}

fn op(op: &Op) -> Result<()> {
    match op {
        Op::Create { path, mode, acl, .. } => create(path, *mode, acl.as_deref()),
        Op::Delete { path, version }
        | Op::SetData { path, version, .. }
        | Op::Check { path, version } => versioned(path, *version),
    }
}

fn create(path: &str, mode: CreateMode, acl: Option<&[Acl]>) -> Result<()> {
    path::validate(path, mode.is_sequential())?;
    if mode.ttl().is_some_and(|ttl| !(1..=LONGEST_TTL_MILLIS).contains(&ttl.as_millis())) {
        return Err(bad("a TTL must be from 1 ms to 34 years").with_path(path));
    }
    acl.map_or(Ok(()), Acl::validate).map_err(|error| error.with_path(path))
}

fn versioned(path: &str, version: Option<i32>) -> Result<()> {
    validate_path(path)?;
    // A node's version can wrap round to -1, and a conditional write must not become unconditional.
    if version == Some(-1) {
        return Err(
            bad("version -1 cannot be required: to the server it means any").with_path(path)
        );
    }
    Ok(())
}

fn bad(detail: &'static str) -> Error {
    Error::new(ErrorKind::BadArguments).with_detail(detail)
}
