//! Waiting for the removal of an ephemeral node.

use std::sync::Arc;

use zk_client::{Cause, Client, Error, ErrorKind, Result};

use crate::{deadline::confirmed, error, watched::Watched};

/// Tells how the removal of a node has ended.
#[derive(Clone, Debug)]
pub(crate) struct Removal {
    session: Client,
    path: String,
    outcome: Arc<Watched<Option<Result<()>>>>,
}

impl Removal {
    pub(super) fn new(session: &Client, path: &str) -> Self {
        Self { session: session.clone(), path: path.into(), outcome: Arc::default() }
    }

    /// The means to report the outcome. It keeps no session open.
    pub(super) fn reporter(&self) -> impl FnOnce(Result<()>) + use<> {
        let outcome = self.outcome.clone();
        move |result| outcome.change(|outcome| *outcome = Some(result))
    }

    /// Waits until a server has confirmed that the node or its session is gone.
    pub(crate) async fn wait(&self) -> error::Result<()> {
        match self.outcome.wait(|outcome| outcome.clone()).await {
            Err(error) if self.has_ended_on_server(&error).await => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    /// Resolves when the removal has ended in any way. It keeps no session open.
    pub(crate) fn ended(&self) -> impl Future<Output = ()> + use<> {
        let outcome = self.outcome.clone();
        async move { outcome.wait(|outcome| outcome.as_ref().map(drop)).await }
    }

    /// Like [`wait`](Self::wait), for a bounded time.
    pub(crate) async fn confirmed(self) -> error::Result<()> {
        confirmed(&self.session, &self.path, self.wait()).await
    }

    /// Whether a server has confirmed the end of the session, which `error` reported. If the session
    /// is being closed, this waits for the outcome.
    async fn has_ended_on_server(&self, error: &Error) -> bool {
        if error.kind() != ErrorKind::Closed {
            return error.cause() == Some(&Cause::ExpiredByServer);
        }
        let mut statuses = self.session.watch_status();
        while statuses.recv().await.is_some() {}
        // A pinned view has no id if the session that was closed is a later one.
        self.session.status().cause == Cause::Closed && self.session.session_id().is_some()
    }
}
