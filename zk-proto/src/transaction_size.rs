//! The size of a write as the server stores it, which can be far more than that of its request.
//!
//! The server appends the counter to a sequential name, and replaces each `auth` entry of an ACL
//! with one entry for each of the connection's identities. It never checks the result. A
//! transaction that it cannot read back drops the followers, and keeps the leader from restarting.

use crate::wire::{MultiHeader, REQUEST_HEADER, jute::Writer};
use crate::{Acl, CreateMode, Op, Request, Scope};

/// Every server reads back a transaction of 1,024 bytes more than `jute.maxbuffer`. Its header and
/// digest take some of those.
pub(crate) const ALLOWED_EXCESS: usize = 960;
const SEQUENCE_DIGITS: usize = 10;

/// At most how many bytes the server adds to a request. `identities_len` is the size of the ACL
/// entries that it makes of one `auth` entry.
#[inline]
#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn growth(request: &Request<'_>, scope: &Scope, identities_len: usize) -> usize {
    use Request::*;
    match request {
        Create { mode, acl, .. } => create_growth(*mode, acl.as_deref(), scope, identities_len),
        SetAcl { acl, .. } => acl_growth(acl, identities_len),
        Multi(ops) => ops.iter().map(|op| op_growth(op, scope, identities_len)).sum(),
        Delete { .. } | SetData { .. } | Reconfig { .. } | Sync { .. } | AddAuth(_) | WhoAmI => 0,
        Exists { .. } | GetData { .. } | GetChildren { .. } | GetAcl { .. } | MultiRead(_) => 0,
        AddWatch { .. } | CheckWatches { .. } | RemoveWatches { .. } => 0,
        GetEphemerals { .. } | CountDescendants { .. } => 0,
    }
}

/// How many bytes the ephemeral nodes that a request creates add to the transaction that ends their
/// session.
pub(crate) fn ephemeral_paths(request: &Request<'_>, scope: &Scope) -> usize {
    let listed = |path: &str, mode: CreateMode| {
        let counter = if mode.is_sequential() { SEQUENCE_DIGITS } else { 0 };
        let len = size_of::<i32>() + scope.prefix().len() + path.len() + counter;
        if mode.is_ephemeral() { len } else { 0 }
    };
    let of_op =
        |op: &Op| if let Op::Create { path, mode, .. } = op { listed(path, *mode) } else { 0 };
    match request {
        Request::Create { path, mode, .. } => listed(path, *mode),
        Request::Multi(ops) => ops.iter().map(of_op).sum(),
        _ => 0,
    }
}

/// The limit on the size of a multi, as of a session's current credentials.
#[derive(Clone, Copy, Debug)]
pub struct MultiLimit {
    pub(crate) bytes: usize,
    pub(crate) identities_len: usize,
}

impl MultiLimit {
    /// How many of the first `ops` fit into one multi in this scope. That goes by their size as
    /// the server stores them, which is more than on the wire for sequential names and `auth` ACLs.
    pub fn count_fitting(self, scope: &Scope, ops: &[Op]) -> usize {
        let (mut encoded, mut size) = (Vec::new(), REQUEST_HEADER + MultiHeader::LEN);
        let fits = |op: &&Op| {
            encoded.clear();
            op.encode(scope, &mut Writer(&mut encoded));
            size += encoded.len() + op_growth(op, scope, self.identities_len);
            size <= self.bytes
        };
        ops.iter().take_while(fits).count()
    }
}

fn op_growth(op: &Op, scope: &Scope, identities_len: usize) -> usize {
    match op {
        Op::Create { mode, acl, .. } => create_growth(*mode, acl.as_deref(), scope, identities_len),
        Op::Delete { .. } | Op::SetData { .. } | Op::Check { .. } => 0,
    }
}

fn create_growth(
    mode: CreateMode,
    acl: Option<&[Acl]>,
    scope: &Scope,
    identities_len: usize,
) -> usize {
    let counter = if mode.is_sequential() { SEQUENCE_DIGITS } else { 0 };
    counter + acl_growth(acl.unwrap_or(scope.default_acl()), identities_len)
}

fn acl_growth(acl: &[Acl], identities_len: usize) -> usize {
    acl.iter().filter(|entry| entry.scheme == "auth").count() * identities_len
}
