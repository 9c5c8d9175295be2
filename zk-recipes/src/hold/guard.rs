//! The owner of a lock or a permit.

use std::{fmt, ops::Deref};

use super::{footprint::Footprint, nodes::Nodes, tenure::Tenure};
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
    footprint: Footprint<Nodes>,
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
        self.footprint.release(self.tenure.path()).await
    }

    pub(crate) fn new(tenure: Tenure, mut footprint: Footprint<Nodes>) -> Self {
        footprint.uphold(&tenure);
        Self { tenure, footprint }
    }

    /// For a guard whose nodes were deleted in some other way.
    pub(crate) fn forget(mut self) {
        self.footprint.forget();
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
