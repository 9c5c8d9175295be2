//! Telling the user of a new node that is open to all, inside a tree that is not.
//!
//! That is what zkCli does when it is given no ACL, and scripts rely on it. But many users expect a
//! node to be protected by its parent.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
};

use zk_tokio::{Acl, Call, Client, ErrorKind, Perms, Stat};

use crate::output::note;

/// A script that creates many nodes is told once.
static HAS_TOLD: AtomicBool = AtomicBool::new(false);

/// For each parent, a new node below it and the request for the parent's ACL.
pub(crate) struct OpenNodes<'a>(BTreeMap<&'a str, (&'a str, AclCall)>);

type AclCall = Call<(Vec<Acl>, Stat)>;

impl<'a> OpenNodes<'a> {
    /// Call it just before the write, so that the answers come before the write's own and cost no
    /// further round trip.
    pub(crate) fn ask(client: &Client, paths: impl IntoIterator<Item = &'a str>) -> Self {
        let mut parents = BTreeMap::new();
        for path in paths.into_iter().filter(|_| !HAS_TOLD.load(Ordering::Relaxed)) {
            // A sequential node's path may end with a slash.
            let parent = &path[..path.rfind('/').unwrap_or(0).max(1)];
            parents.entry(parent).or_insert_with(|| (path, client.get_acl(parent)));
        }
        Self(parents)
    }

    /// Call it once the write has succeeded.
    pub(crate) async fn tell(self) {
        for (parent, (path, answer)) in self.0 {
            let is_restricted = match answer.await {
                Ok((acl, _)) => !is_open(&acl),
                Err(error) => error.kind() == ErrorKind::NoAuth,
            };
            if is_restricted {
                HAS_TOLD.store(true, Ordering::Relaxed);
                return note(format_args!(
                    "anybody may read and write {path:?}, since it was given no ACL and does not \
                     inherit that of {parent:?}; `zk setacl` restricts it"
                ));
            }
        }
    }
}

/// A server lets anyone do anything to a node without entries.
fn is_open(acl: &[Acl]) -> bool {
    let perms = Perms::READ | Perms::WRITE;
    acl.is_empty() || acl.iter().any(|entry| entry.scheme == "world" && entry.perms.contains(perms))
}
