//! A member's node, from before its create until it is known to be gone.

use crate::{
    error::found,
    hold::Trace,
    path::{join, parent},
    steady::Steady,
};

/// The persistent child that tells the members that all have come.
pub(super) const READY: &str = "ready";

/// A member's node, and the flag if it was the last.
#[derive(Debug)]
pub(super) struct Membership {
    pub(super) path: String,
}

impl Trace for Membership {
    /// Whoever tries again must not count the node that it gave up, or it could pass alone.
    fn blocks(&self) -> Option<&str> {
        Some(parent(&self.path))
    }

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
