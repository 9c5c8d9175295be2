//! How large the requests of an import are, in the bytes that `jute.maxbuffer` limits.

use zk_tokio::Acl;

use super::format::Entry;

/// An xid and an opcode, the path's length, and a version or flags.
const FIXED: usize = 8 + 4 + 4;
/// No less than either ACL that a node has while it is unfinished.
const INTERIM_ACL: usize = 64;

/// The smallest limit under which a node can be restored at all, in several steps if need be.
pub(super) fn least_needed(chroot: &str, entry: &Entry) -> usize {
    let largest_part = (4 + entry.data.len()).max(acl(&entry.acl)).max(4 + INTERIM_ACL);
    FIXED + path(chroot, entry) + largest_part
}

/// No less than the size of its creation, alone or as a part of a multi.
pub(super) fn create(chroot: &str, entry: &Entry) -> usize {
    FIXED + path(chroot, entry) + 4 + entry.data.len() + INTERIM_ACL
}

fn path(chroot: &str, entry: &Entry) -> usize {
    crate::path::join(chroot, &entry.path).len()
}

fn acl(list: &[Acl]) -> usize {
    4 + list.iter().map(|entry| 12 + entry.scheme.len() + entry.id.len()).sum::<usize>()
}
