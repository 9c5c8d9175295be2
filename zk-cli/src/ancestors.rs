//! The nodes above a path that is about to be created.
//!
//! ZooKeeper lets no node inherit an ACL, and whoever may write to a parent can delete and replace
//! its children. So an open ancestor would undo the protection of the restricted tree around it,
//! and `zk` gives a missing one the ACL of the nearest node above it.

use zk_recipes::{Parents, Retry, ensure_path};
use zk_tokio::{Acl, Client, ErrorKind};

use crate::{
    failure::{Exit, Failure, Result},
    path,
    transfer::inheritable,
};

pub(crate) struct Ancestors {
    client: Client,
    parent: Option<String>,
    pub(crate) highest_missing: Option<String>,
    /// The ACL of the nearest one that exists, unless the server hides any of it.
    pub(crate) acl: Option<Vec<Acl>>,
}

impl Ancestors {
    /// `unrooted` is the same session without its chroot, whose own ACL comes from above it.
    pub(crate) async fn read(
        client: &Client,
        unrooted: &Client,
        path: &str,
    ) -> zk_tokio::Result<Self> {
        let on_server = path::join(client.root(), path);
        let (mut below, mut highest_missing, mut acl) = (&*on_server, None, None);
        while let Some(above) = path::parent(below) {
            match Retry::default().idempotent(unrooted, || unrooted.get_acl(above)).await {
                Err(error) if error.kind() == ErrorKind::NoNode => below = above,
                Err(error) if error.kind() != ErrorKind::NoAuth => return Err(error),
                found => {
                    acl = found.ok().and_then(|(acl, _)| inheritable(&acl));
                    break;
                }
            }
            highest_missing = Some(above);
        }
        // What is missing above the chroot is not ours to create, and `ensure_path` says so.
        let highest_missing =
            highest_missing.map(|missing| match path::is_within(client.root(), missing) {
                true => path::relative(client.root(), missing).to_owned(),
                false => "/".to_owned(),
            });
        let parent = path::parent(path).map(str::to_owned);
        Ok(Self { client: client.clone(), parent, highest_missing, acl })
    }

    /// Fails if one is missing and its ACL cannot be known.
    pub(crate) fn check(&self) -> Result {
        match (&self.highest_missing, &self.acl) {
            (Some(missing), None) => {
                Err(hidden_acl(missing).advise("create it first, with `zk create --acl`"))
            }
            _ => Ok(()),
        }
    }

    /// An ACL that has let the writer create the first of them also lets it create the rest.
    pub(crate) async fn create_missing(&self) -> Result {
        self.check()?;
        if let (Some(_), Some(acl)) = (&self.highest_missing, &self.acl) {
            let parent = self.parent.as_deref().unwrap_or("/");
            ensure_path(&self.client.with_default_acl(acl)?, parent, Parents::Persistent).await?;
        }
        Ok(())
    }
}

/// The refusal to create `path` with the ACL of a parent that does not show it.
pub(crate) fn hidden_acl(path: &str) -> Failure {
    let message = format!(
        "{path:?} would get its parent's ACL, which only an admin may read; nothing was written"
    );
    Failure::new(Exit::NotAuthorised, message)
}
