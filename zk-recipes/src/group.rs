//! Who is in a group.

use std::{convert::Infallible, fmt::Display};

use zk_client::{Client, Data, Payload};

#[cfg(feature = "tower")]
use crate::roster::{Endpoints, Member};
use crate::{
    error::Result,
    path::child,
    registration::Registration,
    roster::{Roster, RosterWatch},
    tree::Parents,
    uuid::hex,
};

/// A set of live members, each an ephemeral child of one node. Curator's `GroupMember` and kazoo's
/// `Party` can share it.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
/// let group = zk_recipes::Group::new(&client, "/workers");
/// let me = group.join("host-1", "10.0.0.1:8080")?;
/// me.registered().await?;
/// let mut rosters = group.watch();
/// loop {
///     println!("now {:?}", rosters.recv().await?.members.keys());
/// }
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Group {
    client: Client,
    path: String,
}

impl Group {
    /// The group at `path`. The first member creates that node.
    pub fn new(client: &Client, path: &str) -> Self {
        Self { client: client.clone(), path: path.to_owned() }
    }

    /// Starts to join under `id`, for as long as the registration is kept. Fails if `id` cannot be
    /// a node's name.
    pub fn join(&self, id: &str, data: impl Payload) -> Result<Registration> {
        Ok(Registration::start(&self.client, &child(&self.path, id)?, never_null(&data), PARENTS))
    }

    /// Like [`join`](Self::join), under `prefix` and the server's ten digits, which no other member
    /// has. Finagle's server sets use the prefix `member_`.
    pub fn join_sequential(&self, prefix: &str, data: impl Payload) -> Result<Registration> {
        let mut path = child(&self.path, &format!("{prefix}0"))?;
        path.pop();
        Ok(Registration::start_sequential(&self.client, &path, never_null(&data), PARENTS))
    }

    /// Like [`join`](Self::join), under a unique id of the form that kazoo's `Party` counts. The
    /// identifier is the member's data.
    pub fn join_party(&self, identifier: &str) -> Result<Registration> {
        self.join(&(hex(&self.client) + "__party__"), identifier)
    }

    /// Reads the members and their data.
    pub async fn members(&self) -> Result<Roster<Data>> {
        self.members_with(as_it_is).await
    }

    /// Follows the members and their data.
    pub fn watch(&self) -> RosterWatch<Data> {
        self.watch_with(as_it_is)
    }

    /// Like [`members`](Self::members), with what `parse` makes of each name and its data. A member
    /// that it refuses is [skipped](Roster::skipped).
    pub async fn members_with<T, E: Display>(
        &self,
        parse: impl Fn(&str, &Data) -> Result<T, E>,
    ) -> Result<Roster<T>> {
        Roster::read(&self.client, &self.path, parse).await
    }

    /// Like [`watch`](Self::watch), with a parser as for [`members_with`](Self::members_with). It is
    /// called only for the members that have changed.
    pub fn watch_with<T: Send + Sync + 'static, E: Display>(
        &self,
        parse: impl Fn(&str, &Data) -> Result<T, E> + Send + 'static,
    ) -> RosterWatch<T> {
        RosterWatch::new(&self.client, &self.path, parse)
    }

    /// Follows the members as the endpoints of a tower balancer. `make` is called for each member
    /// that joins or changes, and gives its service, or `None` to leave it out.
    #[cfg(feature = "tower")]
    pub fn discover<S: 'static>(
        &self,
        make: impl FnMut(&Member<Data>) -> Option<S> + Send + 'static,
    ) -> Endpoints<S> {
        Endpoints::new(self.watch(), make)
    }
}

/// kazoo makes the directory only once, and fails if it has gone.
const PARENTS: Parents = Parents::Persistent;

/// Curator and kazoo fail to list a group in which one member's data is null.
fn never_null(data: &impl Payload) -> &[u8] {
    data.as_payload().unwrap_or_default()
}

fn as_it_is(_name: &str, data: &Data) -> Result<Data, Infallible> {
    Ok(data.clone())
}
