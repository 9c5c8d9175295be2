//! Who is in a group.

use zk_client::{Client, Data, Payload};

use super::{
    registration::Registration,
    roster::{Roster, RosterWatch},
};
use crate::{error::Result, path::child, tree::Parents, uuid::hex};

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
        // Persistent, because kazoo makes the directory only once.
        Ok(Registration::start(&self.client, &child(&self.path, id)?, data, Parents::Persistent))
    }

    /// Like [`join`](Self::join), under a unique id of the form that kazoo's `Party` counts. The
    /// identifier is the member's data.
    pub fn join_party(&self, identifier: &str) -> Result<Registration> {
        self.join(&(hex(&self.client) + "__party__"), identifier)
    }

    /// Reads the members and their data.
    pub async fn members(&self) -> Result<Roster<Data>> {
        Roster::read(&self.client, &self.path, as_it_is).await
    }

    /// Follows the members and their data.
    pub fn watch(&self) -> RosterWatch<Data> {
        RosterWatch::new(&self.client, &self.path, as_it_is)
    }
}

fn as_it_is(data: &Data) -> Result<Data, String> {
    Ok(data.clone())
}
