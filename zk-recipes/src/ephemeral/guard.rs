//! The owner of a lock or a permit.

use std::{fmt, ops::Deref};

use super::{node::EphemeralNode, tenure::Tenure};
use crate::error::Result;

/// A lock or a permit, which belongs to the session that acquired it.
///
/// Having a guard does not prove that it is still held. It dereferences to a [`Tenure`], which says
/// whether it is, and carries the fencing token.
///
/// Dropping it queues the release at once, and repeats that until it is done or the session is over.
#[must_use = "dropping a guard releases it"]
pub struct Guard {
    tenure: Tenure,
    node: EphemeralNode,
}

impl Guard {
    /// A view of this guard that can be kept elsewhere, and does not put off its release.
    pub fn tenure(&self) -> Tenure {
        self.tenure.clone()
    }

    /// Releases it, and waits for 5 s at most until a server confirms that its node is gone.
    ///
    /// An error means that the node may stay until its session ends. The guard is given up in any
    /// case, and the release goes on in the background, as it does if the future is dropped.
    pub async fn release(self) -> Result<()> {
        self.node.release().await
    }

    pub(crate) fn new(tenure: Tenure, node: EphemeralNode) -> Self {
        Self { tenure, node }
    }

    pub(crate) fn into_node(self) -> EphemeralNode {
        self.node
    }
}

impl Deref for Guard {
    type Target = Tenure;

    fn deref(&self) -> &Tenure {
        &self.tenure
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.tenure).finish()
    }
}
