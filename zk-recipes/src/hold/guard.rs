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

    /// Releases it, and waits until the server has confirmed that or the session is over. Releasing
    /// a lost guard succeeds. If the future is dropped, the release goes on in the background.
    pub async fn release(mut self) -> Result<()> {
        self.footprint.erase().await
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
