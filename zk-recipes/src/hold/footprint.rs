//! Removing what a recipe has left on the server, however the recipe ends.

use zk_client::{Client, ErrorKind, Op};

use super::tenure::Tenure;
use crate::{
    error::{Result, ends_session},
    steady::Steady,
};

/// Nodes that may exist, and the way to remove them.
pub(crate) trait Trace: Send + Sync + 'static {
    /// A transaction that usually does the whole job, and is safe to send without looking.
    fn shortcut(&self) -> Option<Vec<Op>> {
        None
    }

    /// Removes the nodes. It must be safe to drop at any point and to run again.
    fn erase(&self, steady: &Steady) -> impl Future<Output = zk_client::Result<()>> + Send;
}

/// Owns a [`Trace`]. It is made before the first create is sent, so that every way out of a recipe,
/// a dropped future included, ends in the removal.
#[derive(Debug)]
pub(crate) struct Footprint<T: Trace> {
    session: Client,
    /// Works in the background. Unless it is pinned, it also clears away a dead session's nodes,
    /// which the server may keep for a while yet.
    sweeper: Steady,
    trace: Option<T>,
    tenure: Option<Tenure>,
}

impl<T: Trace> Footprint<T> {
    /// For nodes that are about to be made in the current session of `client`.
    pub(crate) fn new(client: &Client, trace: T) -> Self {
        let (session, sweeper) = (client.pinned(), Steady::new(client));
        Self { session, sweeper, trace: Some(trace), tenure: None }
    }

    /// The client, pinned to the session that owns the nodes.
    pub(crate) fn session(&self) -> &Client {
        &self.session
    }

    /// Replaces the trace with a more exact one.
    pub(crate) fn narrow(&mut self, trace: T) {
        self.trace = Some(trace);
    }

    /// Has `tenure` end before any node is deleted, since another holder may start at once.
    pub(crate) fn uphold(&mut self, tenure: &Tenure) {
        self.tenure = Some(tenure.clone());
    }

    /// For nodes that are known to be gone.
    pub(crate) fn forget(&mut self) {
        self.end_tenure();
        self.trace = None;
    }

    /// Removes the nodes, and waits until they are gone or their session is.
    pub(crate) async fn erase(&mut self) -> Result<()> {
        self.end_tenure();
        let Some(trace) = &self.trace else { return Ok(()) };
        match trace.erase(&Steady::new(&self.session)).await {
            Err(error) if ends_session(&error) => Ok(()),
            outcome => {
                self.trace = None;
                Ok(outcome?)
            }
        }
    }

    fn end_tenure(&self) {
        if let Some(tenure) = &self.tenure {
            tenure.end();
        }
    }
}

impl<T: Trace> Drop for Footprint<T> {
    fn drop(&mut self) {
        self.end_tenure();
        let Some(trace) = self.trace.take() else { return };
        // Queued here and now, so that the session's next request finds the nodes gone.
        let shortcut = trace.shortcut().map(|ops| self.session.multi(&ops));
        let sweeper = self.sweeper.clone();
        self.session.runtime().spawn(Box::pin(async move {
            if let Some(call) = shortcut
                && call.await.is_ok()
            {
                return;
            }
            if let Some(error) =
                sweep(&trace, &sweeper).await.err().filter(|error| !ends_session(error))
            {
                tracing::warn!(%error, "cannot remove a node, which stays until its session ends");
            }
        }));
    }
}

/// Erases a trace, and tries again in each new session for as long as there are new ones.
async fn sweep(trace: &impl Trace, sweeper: &Steady) -> zk_client::Result<()> {
    loop {
        let generation = sweeper.client()?.status().generation;
        match trace.erase(sweeper).await {
            Err(error)
                if error.kind() == ErrorKind::SessionExpired
                    && sweeper.client()?.status().generation != generation => {}
            outcome => return outcome,
        }
    }
}
