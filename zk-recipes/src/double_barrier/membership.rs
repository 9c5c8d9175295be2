//! A member's node, from before its create until it is known to be gone.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use zk_client::Client;

use crate::{
    error::found,
    hold::Trace,
    path::{join, local_name, name_of, parent},
    steady::Steady,
};

/// The persistent child that tells the members that all have come.
pub(super) const READY: &str = "ready";

/// Kept by a member for as long as it takes part.
pub(super) type Interest = Arc<()>;

/// A member's node, and the flag if it was the last.
#[derive(Debug)]
pub(super) struct Membership {
    path: String,
    name: (usize, String),
}

impl Membership {
    pub(super) fn new(client: &Client, path: &str, interest: &Interest) -> Self {
        let name = local_name(client, path);
        memberships().insert(name.clone(), Arc::downgrade(interest));
        Self { path: path.to_owned(), name }
    }

    /// The nodes in `directory` that this client has given up, but may not have removed yet. Whoever
    /// tries again must not count them, or could pass alone.
    pub(super) fn abandoned(client: &Client, directory: &str) -> Vec<String> {
        let (owner, on_server) = local_name(client, directory);
        let memberships = memberships();
        let given_up = memberships.iter().filter(|((other, path), interest)| {
            *other == owner && parent(path) == on_server && interest.strong_count() == 0
        });
        given_up.map(|((_, path), _)| join(directory, name_of(path))).collect()
    }
}

impl Trace for Membership {
    async fn erase(&self, steady: &Steady) -> zk_client::Result<()> {
        let directory = parent(&self.path);
        found(steady.repeat(|client| client.delete(&self.path)).await)?;
        let children = found(steady.repeat(|client| client.get_children(directory)).await)?;
        if children.is_some_and(|children| children.iter().eq([READY])) {
            found(steady.repeat(|client| client.delete(&join(directory, READY))).await)?;
        }
        Ok(())
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        memberships().remove(&self.name);
    }
}

type Memberships = BTreeMap<(usize, String), Weak<()>>;

fn memberships() -> MutexGuard<'static, Memberships> {
    static MEMBERSHIPS: Mutex<Memberships> = Mutex::new(BTreeMap::new());
    MEMBERSHIPS.lock().unwrap_or_else(PoisonError::into_inner)
}
