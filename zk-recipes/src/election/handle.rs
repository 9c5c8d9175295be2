//! An election's path and layout.

use zk_client::Client;

use super::{
    candidate::Candidate,
    leader::{LeaderWatch, Participant},
};
use crate::{
    contention::{LockDirectory, Marker},
    error::Result,
};

/// An election in which the candidate that has stood the longest leads.
///
/// Curator has two layouts that ignore each other, so the constructor says which one to use. Without
/// Java peers, either will do.
///
/// ```
/// use futures_lite::future::or;
/// use zk_client::Client;
/// use zk_recipes::{Election, Result};
///
/// # async fn schedule_jobs(token: i64) {}
/// async fn schedule_while_leading(client: &Client) -> Result<()> {
///     let candidate = Election::latch(client, "/scheduler").with_id("host-1").join();
///     loop {
///         let term = candidate.elected().await?;
///         or(async { _ = term.in_doubt().await }, schedule_jobs(term.token())).await;
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Election(LockDirectory);

impl Election {
    /// The election at `path`, in the layout of Curator's `LeaderLatch`.
    pub fn latch(client: &Client, path: &str) -> Self {
        Self(LockDirectory::new(client, path.into(), Marker::Latch))
    }

    /// The election at `path`, in the layout of Curator's `LeaderSelector`.
    pub fn selector(client: &Client, path: &str) -> Self {
        Self(LockDirectory::new(client, path.into(), Marker::Lock))
    }

    /// The name under which we stand, such as an address at which the leader can be reached.
    #[must_use]
    pub fn with_id(self, id: &str) -> Self {
        Self(LockDirectory { id: id.into(), ..self.0 })
    }

    /// Makes an unmodified kazoo `Election` wait for us, by means of a second node. We wait for
    /// kazoo in any case.
    #[must_use]
    pub fn visible_to_kazoo(self) -> Self {
        Self(LockDirectory { is_visible_to_kazoo: true, ..self.0 })
    }

    /// Stands for election, in the background, until the candidate is dropped.
    pub fn join(&self) -> Candidate {
        Candidate::start(self.0.clone())
    }

    /// Who leads now, if anyone stands.
    pub async fn leader(&self) -> Result<Option<Participant>> {
        Ok(self.0.contenders(1).await?.pop().map(Participant::of))
    }

    /// Everyone who stands, in the order in which they would lead.
    pub async fn participants(&self) -> Result<Vec<Participant>> {
        Ok(self.0.contenders(usize::MAX).await?.into_iter().map(Participant::of).collect())
    }

    /// Follows who leads, without standing.
    pub fn watch(&self) -> LeaderWatch {
        LeaderWatch::new(&self.0)
    }
}
