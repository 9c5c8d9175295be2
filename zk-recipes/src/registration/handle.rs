//! Starting a registration, and asking how it stands.

use std::{convert::Infallible, future::pending, sync::Arc};

use futures_lite::future::or;
use zk_client::{Cause, Client, Data, ErrorKind, Payload};

use super::{
    state::{Presence, State},
    task::Registrar,
};
use crate::{
    ephemeral::{Hold, NodeName, Tenure},
    error::{Error, Result},
    task::{Task, reporting},
    tree::Parents,
    watched::Watched,
};

/// An ephemeral node that a background task creates again, with its latest data, whenever it is
/// deleted or the client [renews its session](zk_client::Config::renew_session).
///
/// A reconnect within the session leaves the node untouched, and so does someone else's write to
/// it. Someone else's node of the same name is left alone. Dropping the registration removes the
/// node in the background.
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
    state: Arc<Watched<State>>,
    _task: Task,
}

impl Registration {
    /// Starts to create the node, and any missing ancestors.
    pub fn start(client: &Client, path: &str, data: impl Payload, parents: Parents) -> Self {
        Self::start_as(client, NodeName::exact(path).parents(parents), Data::copy_from(data))
    }

    /// Like [`start`](Self::start), with the server's ten digits after `prefix`. Each node that
    /// replaces an earlier one gets a new number. Numbers start again from zero when a container is
    /// swept, so use [`Parents::Persistent`] if none may come twice.
    pub fn start_sequential(
        client: &Client,
        prefix: &str,
        data: impl Payload,
        parents: Parents,
    ) -> Self {
        Self::start_as(client, NodeName::sequential(prefix).parents(parents), Data::copy_from(data))
    }

    /// The node's path, or for a sequential one its prefix.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The path of the node that is in place, with its number if it is sequential.
    pub fn current_path(&self) -> Option<String> {
        self.node().map(|node| node.path().to_owned())
    }

    /// Whether the node is in place.
    pub fn presence(&self) -> Presence {
        let presence = self.state.lock().presence.clone();
        match presence {
            Presence::Ended(_) => presence,
            _ if self.client.state() != zk_client::State::Connected => Presence::Pending,
            Presence::Registered if self.node().is_none() => Presence::Pending,
            _ => presence,
        }
    }

    /// Waits until the node is in place and the session's lease is sure, and gives the node's tenure,
    /// which tells doubt, has a token, and fences writes. It waits a conflict out.
    ///
    /// Unlike the presence, a tenure sees through a server that is cut off from the quorum. For that
    /// the session renews its lease, from this call until the node is lost. The node that replaces
    /// it has a tenure of its own, with a greater token.
    pub async fn tenure(&self) -> Result<Tenure> {
        loop {
            self.registered_once_free().await?;
            let Some(node) = self.node() else { continue };
            match node.confirm().await {
                Err(Error::Lost { .. }) => {}
                tenure => return tenure,
            }
        }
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
        let request = self.state.change(|state| {
            state.wanted = Some(data);
            state.requested += 1;
            state.requested
        });
        let state = self.state.clone();
        async move {
            let look = |now: &mut State| match (&now.refused, &now.presence) {
                (Some((refused, error)), _) if *refused == request => Some(Err(error.clone())),
                _ if now.written >= request => Some(Ok(())),
                (Some((refused, error)), _) if *refused > request => Some(Err(error.clone())),
                (_, Presence::Ended(error)) => Some(Err(error.clone())),
                _ => None,
            };
            Ok(state.wait(look).await?)
        }
    }

    /// Removes the node, and waits for 5 s at most until a server confirms that it is gone.
    ///
    /// An error means that the node may stay until its session ends. The removal goes on in the
    /// background then, as it does if the future is dropped.
    pub fn close(self) -> impl Future<Output = Result<()>> + Send {
        let state = self.state.clone();
        drop(self);
        let removal = state.lock().removal.take();
        async move {
            let Some(removal) = removal else { return Ok(()) };
            removal.confirmed().await
        }
    }

    fn start_as(client: &Client, name: NodeName, data: Data) -> Self {
        let (path, state) = (name.prefix().to_owned(), Arc::<Watched<State>>::default());
        let (registrar, ended) = (Registrar::new(client, name, data, state.clone()), state.clone());
        let report = move |Err(error): Result<Infallible>| {
            let error = match error {
                Error::Client(error) => error,
                other => {
                    zk_client::Error::new(ErrorKind::BadArguments).with_detail(other.to_string())
                }
            };
            ended.change(|state| state.show(Presence::Ended(error), None));
        };
        let _task = Task::spawn(client, reporting(registrar.run(), report));
        Self { client: client.clone(), path, state, _task }
    }

    fn node(&self) -> Option<Tenure> {
        let node = self.state.lock().node.clone();
        node.filter(|node| node.state() != Hold::Lost)
    }

    async fn wait<T>(&self, look: impl Fn(Presence) -> Option<T>) -> T {
        let mut statuses = self.client.watch_status();
        loop {
            let changed = self.state.listen();
            if let Some(found) = look(self.presence()) {
                return found;
            }
            or(changed, async {
                if statuses.recv().await.is_none() {
                    pending().await
                }
            })
            .await;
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
        self.state.change(|state| state.show(Presence::Ended(Cause::Closed.into()), None));
    }
}
