//! The owner of an ephemeral node.

use std::fmt;

use futures_lite::future::or;
use futures_util::FutureExt;
use zk_client::{Client, Data, ErrorKind, Op, Payload, State};

use super::{
    cleanup::Cleanup, guard::Guard, name::NodeName, removal::Removal, reservation::Reservation,
    tenure::Tenure,
};
use crate::{
    error::{Error, Result, found},
    retrying::RetryingClient,
};

/// An ephemeral node that is created exactly once and always removed, whichever reply is lost and
/// wherever a future is dropped.
///
/// It belongs to the session that created it, and is not created again; a
/// [`Registration`](crate::Registration) does that. Dropping it removes the node in the background,
/// for as long as that takes. It never deletes a node of another session that has taken its name.
///
/// After a lost reply, a node of its name that belongs to the session is taken for its own. Several
/// of these may want one name, but do not also create that name with the plain client.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// use zk_recipes::{EphemeralNode, NodeName};
///
/// let node = EphemeralNode::create(&client, NodeName::sequential("/workers/id-"), "").await?;
/// let tenure = node.tenure().await?;
/// println!("{} is ours until it is {:?}", node.path(), tenure.in_doubt().await);
/// node.release().await
/// # }
/// ```
#[must_use = "dropping an ephemeral node removes it"]
pub struct EphemeralNode {
    /// Pinned to the session that owns the node.
    pub(super) session: Client,
    pub(super) cleanup: Cleanup,
    /// Once the node is created. It does not depend on the lease until it is confirmed.
    pub(super) tenure: Option<Tenure>,
    removal: Removal,
}

impl EphemeralNode {
    /// Creates the node and any missing ancestors. It waits through outages, but fails if the
    /// session expires once the create may have been sent. An exact name that exists already is
    /// [`NameTaken`](Error::NameTaken).
    pub async fn create(client: &Client, name: NodeName, data: impl Payload) -> Result<Self> {
        let (data, path) = (Data::copy_from(data), name.prefix().to_owned());
        loop {
            let mut node = Self::reserve(client, name.clone()).await?;
            match node.send(&data, &[]).await {
                Err(error) if error.client_kind() == Some(ErrorKind::NodeExists) => {}
                created => return created.map(|()| node),
            }
            if let Some(stat) = node.retrying().idempotent(|session| session.exists(&path)).await? {
                return Err(Error::NameTaken { path, owner: stat.ephemeral_owner });
            }
        }
    }

    /// The number that the server gave it, if its name is sequential or protected.
    pub fn sequence(&self) -> Option<i32> {
        self.cleanup.name.sequence_of(self.path())
    }

    /// The node's path.
    pub fn path(&self) -> &str {
        self.unconfirmed_tenure().path()
    }

    /// A view for the requests that rest on this node. They fail once its session is over.
    pub fn retrying(&self) -> RetryingClient {
        RetryingClient::new(&self.session)
    }

    /// Replaces the node's data, through lost connections. Fails as [`Lost`](Error::Lost) if the
    /// node is gone.
    pub async fn set_data(&self, data: impl Payload) -> Result<()> {
        let (data, retrying, path) = (Data::copy_from(data), self.retrying(), self.path());
        let czxid = self.unconfirmed_tenure().czxid().await?;
        let write = |session: &Client| {
            let (session, data) = (session.clone(), &data);
            async move {
                let stat = session.exists(path).await?.filter(|stat| stat.czxid == czxid);
                let version = stat.ok_or(ErrorKind::NoNode)?.version;
                session.set_data_if(path, data, version).await
            }
        };
        loop {
            match found(retrying.idempotent_write(path, data.len(), write).await) {
                Err(error) if error.kind() == ErrorKind::BadVersion => {}
                written => {
                    return written?.map(drop).ok_or_else(|| self.unconfirmed_tenure().loss());
                }
            }
        }
    }

    /// Waits until the node is gone, and then gives [`Lost`](Error::Lost), or else the reason why
    /// it can no longer be watched. It costs the server nothing meanwhile.
    pub async fn lost(&self) -> Error {
        self.unconfirmed_tenure().failure().await
    }

    /// Waits until the session's lease is sure, and gives a tenure that says for how long the node
    /// is. From then on the session renews its lease, until the node is lost.
    pub async fn tenure(&self) -> Result<Tenure> {
        self.unconfirmed_tenure().clone().confirm().await
    }

    /// The node and its [`tenure`](Self::tenure) as one value, for a recipe to hand to its user.
    pub async fn into_guard(self) -> Result<Guard> {
        Ok(Guard::new(self.tenure().await?, self))
    }

    /// Removes the node, and waits for 5 s at most until a server confirms that it is gone.
    ///
    /// An error means that the node may stay until its session ends. The removal goes on in the
    /// background then, as it does if the future is dropped.
    pub fn release(self) -> impl Future<Output = Result<()>> + Send {
        self.remove().confirmed()
    }

    /// The first half of [`create`](Self::create). Giving up here leaves nothing to clean up.
    pub(crate) async fn reserve(client: &Client, name: NodeName) -> Result<Self> {
        let name = name.with_uuid(client);
        if name.is_unique {
            Reservation::wait_for_removals(client, name.directory()).await;
            return Self::in_next_writable_session(client, name, None).await;
        }
        let (path, retrying) = (name.prefix(), RetryingClient::new(client));
        let reservation = Reservation::new(client, path);
        // Another part of this client is creating that node, has it, or has just lost it.
        while !name.is_sequential() && reservation.is_blocked() {
            let (stat, created) = retrying.idempotent(|session| session.watch_exists(path)).await?;
            if let Some(stat) = stat {
                return Err(Error::NameTaken { path: path.into(), owner: stat.ephemeral_owner });
            }
            or(reservation.wait_for_turn().map(|()| Ok(None)), retrying.wait_for(created)).await?;
        }
        reservation.wait_for_turn().await;
        Self::in_next_writable_session(client, name, Some(reservation)).await
    }

    pub(crate) async fn in_next_writable_session(
        client: &Client,
        name: NodeName,
        reservation: Option<Reservation>,
    ) -> Result<Self> {
        loop {
            let session = client.pinned();
            if session.state() == State::Connected && session.session_id().is_some() {
                return Ok(Self::in_session(client, session, name, reservation));
            }
            client.connected().await?;
            RetryingClient::new(client).recover(zk_client::Error::new(ErrorKind::ReadOnly)).await?;
        }
    }

    /// `client` is for the removal, which may outlast `session`.
    pub(crate) fn in_session(
        client: &Client,
        session: Client,
        name: NodeName,
        reservation: Option<Reservation>,
    ) -> Self {
        let removal = Removal::new(&session, name.prefix());
        let cleanup = Cleanup::new(client, &session, name, reservation);
        Self { session, cleanup, tenure: None, removal }
    }

    /// A tenure that is not confirmed, and so only tells whether the node is lost.
    pub(crate) fn unconfirmed_tenure(&self) -> &Tenure {
        self.tenure.as_ref().expect("only a node that was created is handed out")
    }

    pub(crate) fn session(&self) -> &Client {
        &self.session
    }

    /// Tells how the removal ends, once the node has been dropped.
    pub(crate) fn removal(&self) -> Removal {
        self.removal.clone()
    }

    pub(crate) fn remove(self) -> Removal {
        self.removal()
    }

    /// Applies `ops` in one transaction with the node's deletion, and says whether it could. After a
    /// lost reply it gives `OutcomeUnknown` if the node is gone, as others may have deleted it.
    pub(crate) async fn remove_with(&mut self, ops: &[Op]) -> zk_client::Result<bool> {
        let Ok(czxid) = self.unconfirmed_tenure().czxid().await else { return Ok(false) };
        self.unconfirmed_tenure().end();
        self.cleanup.delete_with(czxid, ops).await
    }

    /// For a node that is known to be gone.
    pub(crate) fn forget(mut self) {
        self.cleanup.forget();
    }
}

impl Drop for EphemeralNode {
    fn drop(&mut self) {
        // The tenure ends first, since another holder may start as soon as the node is deleted.
        let watcher = self.tenure.take().map(Tenure::into_ended_watcher);
        self.cleanup.clone().remove(&self.session, watcher, &self.removal);
    }
}

impl fmt::Debug for EphemeralNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.tenure.as_ref().map(Tenure::path);
        f.debug_struct("EphemeralNode").field("path", &path).finish_non_exhaustive()
    }
}
