//! Joining the queue.

use futures_lite::future::zip;
use zk_client::{Children, Client, CreateMode, Data, ErrorKind, Op, validate_path};

use super::name::{ContenderName, Marker};
use crate::{
    ephemeral::{EphemeralNode, Guard, Hold, NodeName, protected_prefix},
    error::{Result, found},
    path::{self, join},
};

/// Where and as what to contend.
#[derive(Clone, Debug)]
pub(crate) struct LockDirectory {
    pub(crate) client: Client,
    pub(crate) path: String,
    pub(crate) marker: Marker,
    pub(crate) id: String,
    /// Whether to make a second node, in kazoo's style. No single name queues rightly for both.
    pub(crate) is_visible_to_kazoo: bool,
    /// How many directories are the recipe's own: this one, or its parent too.
    pub(crate) depth: usize,
}

impl LockDirectory {
    pub(crate) fn new(client: &Client, path: String, marker: Marker) -> Self {
        let (client, id) = (client.clone(), String::new());
        Self { client, path, marker, id, is_visible_to_kazoo: false, depth: 1 }
    }

    /// The nodes of one attempt, which takes so many `places`. They are not created yet.
    pub(crate) async fn reserve(&self, places: usize) -> Result<EphemeralNode> {
        validate_path(&self.path)?;
        let prefixes = self.prefixes().into_iter().flat_map(|prefix| vec![prefix; places]);
        // kazoo makes its directory only once, and fails if a container has been swept.
        let containers = if self.is_visible_to_kazoo { 0 } else { self.depth };
        let name = NodeName::unique(prefixes.collect(), CreateMode::EphemeralSequential);
        EphemeralNode::reserve(&self.client, name.containers(containers)).await
    }

    /// Joins at the back, and gives the queue as it stood afterwards.
    pub(crate) async fn join(&self, node: &mut EphemeralNode) -> Result<Children> {
        let (retrying, data) = (node.retrying(), Data::copy_from(&self.id));
        let listing = retrying.idempotent(|session| session.get_children(&self.path));
        let (created, listing) = zip(node.send(&data, &[]), listing).await;
        created?;
        match listing {
            Ok(children) if children.contains(path::name(node.path())) => Ok(children),
            // The create took more than one request, and the listing went in between.
            _ => self.list(node).await,
        }
    }

    /// The queue, unless `node` is no longer in it.
    pub(crate) async fn list(&self, node: &EphemeralNode) -> Result<Children> {
        let listing = node.retrying().idempotent(|it| it.get_children(&self.path)).await;
        let children = found(listing)?.unwrap_or_default();
        ContenderName::of(node, &children)?;
        Ok(children)
    }

    /// Swaps a guard's nodes for this directory's in one step, keeping their numbers. With new ones,
    /// a writer that is already waiting would get in between. The token is kept for that reason too.
    pub(crate) async fn take_over(&self, old: Guard) -> Result<Guard> {
        let numbered = self.prefixes().into_iter().zip(old.paths()).filter_map(|(prefix, old)| {
            Some(format!("{prefix}{:010}", ContenderName::parse(path::name(old))?.sequence))
        });
        let name = NodeName::unique(numbered.collect(), CreateMode::Ephemeral).containers(0);
        let mut node = EphemeralNode::in_session(&self.client, old.session().clone(), name, None);
        let deletes: Vec<_> = old.paths().iter().map(Op::delete).collect();
        if old.state() == Hold::Lost {
            return Err(old.loss());
        }
        old.end();
        match node.send(&Data::copy_from(&self.id), &deletes).await {
            Err(error) if error.client_kind() == Some(ErrorKind::NoNode) => return Err(old.loss()),
            swapped => swapped?,
        }
        let token = old.token();
        old.into_node().forget();
        Ok(Guard::new(node.tenure().await?.with_token(token), node))
    }

    /// The paths of a new contender's nodes without their numbers, Curator's first.
    fn prefixes(&self) -> Vec<String> {
        let unique = protected_prefix(&self.client);
        let markers =
            [Some(self.marker), self.is_visible_to_kazoo.then(|| self.marker.for_kazoo())];
        let prefix = |marker: Marker| join(&self.path, &format!("{unique}{}", marker.text()));
        markers.into_iter().flatten().map(prefix).collect()
    }
}
