//! What an ephemeral node is called, which decides how it is recognised after a lost reply.

use zk_client::{Client, CreateMode, validate_path};

use crate::{
    error::{Error, Result},
    path::{self, join, parent},
    tree::Parents,
    uuid::uuid,
};

/// Leaves an operator some 500 million creates in which to act.
pub(crate) const NEARLY_EXHAUSTED: i32 = i32::MAX / 4 * 3;

/// The name of an [`EphemeralNode`](crate::EphemeralNode), and what its missing ancestors become.
#[derive(Clone, Debug)]
pub struct NodeName {
    /// The path of each node, or what stands before its number. Several are made in one transaction.
    pub(super) prefixes: Vec<String>,
    pub(super) mode: CreateMode,
    /// Whether no other node will ever have the name, so that it can be deleted without a look.
    pub(super) is_unique: bool,
    /// Whether it is to be made unique. Each node gets its own UUID, so a name can be used again.
    needs_uuid: bool,
    /// How many of the deepest ancestors become containers if they are missing.
    pub(super) containers: usize,
}

impl NodeName {
    /// Exactly this path.
    pub fn exact(path: &str) -> Self {
        Self::new(vec![path.into()], CreateMode::Ephemeral)
    }

    /// This prefix, and then the server's ten digits. They start again from zero if the parent is a
    /// container and has been swept.
    pub fn sequential(prefix: &str) -> Self {
        Self::new(vec![prefix.into()], CreateMode::EphemeralSequential)
    }

    /// Like [`sequential`](Self::sequential), with Curator's `_c_<uuid>-` before the last segment.
    /// As no other node can ever have that name, a [fenced write](crate::Tenure::multi) cannot
    /// mistake one for it, and its removal takes a single request.
    pub fn protected(prefix: &str) -> Self {
        Self { needs_uuid: true, ..Self::sequential(prefix) }
    }

    /// What missing ancestors become. By default the node's parent becomes a container.
    #[must_use]
    pub fn parents(self, parents: Parents) -> Self {
        self.containers(usize::from(parents == Parents::Container))
    }

    pub(crate) fn unique(prefixes: Vec<String>, mode: CreateMode) -> Self {
        Self { is_unique: true, ..Self::new(prefixes, mode) }
    }

    pub(super) fn with_uuid(self, client: &Client) -> Self {
        // A bad name is to fail as it was given.
        if !self.needs_uuid || validate_path(&format!("{}0", self.prefix())).is_err() {
            return self;
        }
        let name = protected_prefix(client) + path::name(self.prefix());
        Self::unique(vec![join(self.directory(), &name)], self.mode).containers(self.containers)
    }

    pub(crate) fn containers(self, containers: usize) -> Self {
        Self { containers, ..self }
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.prefixes[0]
    }

    pub(crate) fn is_sequential(&self) -> bool {
        self.mode.is_sequential()
    }

    pub(super) fn directory(&self) -> &str {
        parent(self.prefix())
    }

    /// The number that the server gave to `path`, if that has this name.
    pub(super) fn sequence_of(&self, path: &str) -> Option<i32> {
        let numbers = self.prefixes.iter().filter_map(|prefix| path.strip_prefix(prefix));
        numbers.filter(|number| number.len() >= 10).find_map(|number| number.parse().ok())
    }

    fn new(prefixes: Vec<String>, mode: CreateMode) -> Self {
        Self { prefixes, mode, is_unique: false, needs_uuid: false, containers: 1 }
    }
}

pub(crate) fn protected_prefix(client: &Client) -> String {
    format!("_c_{}-", uuid(client))
}

/// Refuses a number from a counter that has overflowed. It sticks at its maximum, and hands out
/// negative numbers in between, so the order of the children would be lost.
pub(crate) fn check_sequence(directory: &str, sequence: Option<i32>) -> Result<()> {
    match sequence {
        None | Some(..0 | i32::MAX) => {
            return Err(Error::SequenceOverflow { path: directory.into() });
        }
        Some(NEARLY_EXHAUSTED..) => tracing::warn!(
            directory,
            sequence,
            "sequence numbers are running out; delete the directory while it is empty"
        ),
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_overflowed_sequence_is_refused() {
        let is_refused = |sequence| check_sequence("/l", Some(sequence)).is_err();
        let refused = [0, i32::MAX - 1, i32::MAX, i32::MIN, -1].map(is_refused);
        assert_eq!(refused, [false, false, true, true, true]);
    }
}
