//! Removing what a recipe has left on the server, however the recipe ends.

use std::sync::Arc;

use zk_client::{Client, ErrorKind, Op};

use super::{abandoned::Removal, sentry::Sentry, tenure::Tenure};
use crate::{
    deadline::confirmed,
    error::{Result, ends_session},
    sessions::has_ended_on_server,
    steady::Steady,
};

/// Nodes that may exist, and the way to remove them.
pub(crate) trait Trace: Send + Sync + 'static {
    /// A transaction that usually does the whole job, and is safe to send without looking.
    fn shortcut(&self) -> Option<Vec<Op>> {
        None
    }

    /// The directory in which a new attempt has to wait until these nodes are removed, if any.
    fn blocks(&self) -> Option<&str> {
        None
    }

    /// Removes the nodes. It must be safe to drop at any point, and to run again in any session.
    fn erase(&self, steady: &Steady) -> impl Future<Output = zk_client::Result<()>> + Send;
}

/// Owns a [`Trace`]. It is made before the first create is sent, so that every way out of a recipe,
/// a dropped future included, ends in the removal.
#[derive(Debug)]
pub(crate) struct Footprint<T: Trace> {
    session: Client,
    /// Unless it is pinned, it also clears away a dead session's nodes, which
    /// the server may keep for a while yet.
    sweeper: Steady,
    trace: Option<T>,
    sentry: Option<Arc<Sentry>>,
}

impl<T: Trace> Footprint<T> {
    /// For nodes that are about to be made in the current session of `client`.
    pub(crate) fn new(client: &Client, trace: T) -> Self {
        let (session, sweeper) = (client.pinned(), Steady::new(client));
        Self { session, sweeper, trace: Some(trace), sentry: None }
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
        self.sentry = Some(tenure.sentry().clone());
    }

    /// For nodes that are known to be gone.
    pub(crate) fn forget(&mut self) {
        self.end_tenure();
        self.trace = None;
    }

    /// Like [`erase`](Self::erase), for a bounded time. If that passes, the removal goes on in the
    /// background. `path` is for the error.
    pub(crate) async fn release(mut self, path: &str) -> Result<()> {
        confirmed(&self.session.clone(), path, self.erase()).await
    }

    /// Removes the nodes, and waits until a server has confirmed that they or their session are gone.
    pub(crate) async fn erase(&mut self) -> Result<()> {
        self.end_tenure();
        let Some(trace) = &self.trace else { return Ok(()) };
        let outcome = sweep(trace, &self.sweeper).await;
        self.trace = None;
        match outcome {
            Err(error) if has_ended_on_server(&self.session, &error).await => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    fn end_tenure(&self) {
        if let Some(sentry) = &self.sentry {
            sentry.stand_down();
        }
    }
}

impl<T: Trace> Drop for Footprint<T> {
    fn drop(&mut self) {
        self.end_tenure();
        let Some(trace) = self.trace.take() else { return };
        // Queued here and now, so that the session's next request finds the nodes gone.
        let shortcut = trace.shortcut().map(|ops| self.session.multi(&ops));
        let removal = trace.blocks().map(|directory| Removal::start(&self.session, directory));
        let (sweeper, sentry) = (self.sweeper.clone(), self.sentry.take());
        self.session.runtime().spawn(Box::pin(async move {
            // The deletion uses the sentry's watches up. Dropping them before would cost a request.
            let _kept_until_the_end = (removal, sentry);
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
