//! An ephemeral node that outlives sessions.

use std::sync::Arc;

use zk_client::{Client, Data, Payload};

use super::{
    keeper::Keeper,
    standing::{Presence, Standing},
};
use crate::{
    deadline::confirmed,
    error::{Error, Result},
    tree::Parents,
    watched::Watched,
};

/// An ephemeral node that a background task creates again, with its latest data, whenever it is
/// deleted or the client [renews its session](zk_client::Config::renew_session).
///
/// A reconnect within the session leaves the node untouched, and so does someone else's write to
/// it. Someone else's node of the same name is left alone. Dropping the registration removes the
/// node in the background, and until then the session stays open.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// use zk_recipes::{Parents, Registration};
///
/// let node = Registration::start(&client, "/workers/host-1", "starting", Parents::Container);
/// node.registered().await?;
/// node.set_data("ready").await?;
/// node.close().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a registration removes its node"]
pub struct Registration {
    client: Client,
    path: String,
    standing: Arc<Watched<Standing>>,
}

impl Registration {
    /// Starts to create the node, and any missing ancestors.
    pub fn start(client: &Client, path: &str, data: impl Payload, parents: Parents) -> Self {
        let (path, data) = (path.to_owned(), Data::copy_from(data));
        let standing = Arc::new(Watched::new(Standing::default()));
        let keeper = Keeper::new(client, path.clone(), data, parents, standing.clone());
        client.runtime().spawn(Box::pin(keeper.run()));
        Self { client: client.clone(), path, standing }
    }

    /// The node's path.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether the node is in place.
    pub fn presence(&self) -> Presence {
        let status = self.client.status();
        self.standing.lock().presence_at(&status)
    }

    /// Waits until the presence is other than `seen`, and gives it.
    pub async fn changed_from(&self, seen: &Presence) -> Presence {
        self.wait(|now| (now != *seen).then_some(now)).await
    }

    /// Waits until the node is in place. A [conflict](Presence::Conflict) is the error
    /// [`NameTaken`](Error::NameTaken), though the registration goes on waiting for the name.
    pub async fn registered(&self) -> Result<()> {
        self.wait(|now| self.outcome(&now)).await
    }

    /// Like [`registered`](Self::registered), but waits a conflict out. A process that is restarted
    /// after a crash meets its own old node for up to a session timeout.
    pub async fn registered_once_free(&self) -> Result<()> {
        let is_conflict = |outcome: &Result<()>| matches!(outcome, Err(Error::NameTaken { .. }));
        self.wait(|now| self.outcome(&now).filter(|it| !is_conflict(it))).await
    }

    /// Changes the data, for this node and for each that replaces it. The future waits until this
    /// or newer data is on the server; the change goes ahead without it.
    ///
    /// If the server refuses the data, or newer data that overtook it, the node keeps what it had.
    pub fn set_data<P: Payload>(
        &self,
        data: P,
    ) -> impl Future<Output = Result<()>> + Send + use<P> {
        let data = Data::copy_from(data);
        let request = self.standing.change(|standing| {
            standing.wanted = Some(data);
            standing.requested += 1;
            standing.requested
        });
        let standing = self.standing.clone();
        async move {
            let look = |now: &mut Standing| match (&now.refused, &now.presence) {
                (Some((refused, error)), _) if *refused == request => Some(Err(error.clone())),
                _ if now.written >= request => Some(Ok(())),
                (Some((refused, error)), _) if *refused > request => Some(Err(error.clone())),
                (_, Presence::Ended(error)) => Some(Err(error.clone())),
                _ => None,
            };
            Ok(standing.wait(look).await?)
        }
    }

    /// Removes the node, and waits for 5 s at most until a server confirms that it is gone.
    ///
    /// An error means that the node may stay until its session ends. The removal goes on in the
    /// background then, as it does if the future is dropped.
    pub fn close(self) -> impl Future<Output = Result<()>> + Send {
        let (client, path, standing) =
            (self.client.clone(), self.path.clone(), self.standing.clone());
        drop(self);
        async move {
            let removed = standing.wait(|now| now.removed.clone());
            confirmed(&client, &path, removed).await
        }
    }

    async fn wait<T>(&self, look: impl Fn(Presence) -> Option<T>) -> T {
        loop {
            let changed = self.standing.listen();
            match look(self.presence()) {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }

    fn outcome(&self, presence: &Presence) -> Option<Result<()>> {
        match *presence {
            Presence::Pending => None,
            Presence::Registered => Some(Ok(())),
            Presence::Conflict { owner } => {
                Some(Err(Error::NameTaken { path: self.path.clone(), owner }))
            }
            Presence::Ended(ref error) => Some(Err(error.clone().into())),
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.standing.change(|standing| standing.stop = true);
    }
}
