//! A claimed item.

use futures_lite::future::zip;
use zk_client::{Client, Data, ErrorKind, Op};

use crate::{
    ephemeral::{EphemeralNode, Hold, NodeName, Tenure},
    error::{Error, Result, ends_session},
    path,
    tree::Parents,
    uuid::hex,
};

/// An item of a [`Queue`](crate::Queue) that we have claimed. Dropping it gives it back, in the
/// background; [`release`](Self::release) waits for that.
///
/// It offers no fenced multi, since the next taker's claim has the same name and would pass a check.
#[derive(Debug)]
#[must_use = "an item that is not consumed goes back into the queue"]
pub struct Delivery {
    data: Data,
    entry: String,
    claim: EphemeralNode,
    tenure: Tenure,
}

impl Delivery {
    /// The item.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The item's name in the queue, by which a second delivery of it can be recognised.
    pub fn name(&self) -> &str {
        path::name(&self.entry)
    }

    /// Whether the item is still ours alone.
    pub fn state(&self) -> Hold {
        self.tenure.state()
    }

    /// Waits until the item may go to someone else; see [`Tenure::in_doubt`].
    pub async fn in_doubt(&self) -> Hold {
        self.tenure.in_doubt().await
    }

    /// Removes the item from the queue.
    ///
    /// Fails with [`Error::Lost`](crate::Error::Lost) if the claim was gone, so that the item is
    /// delivered again, and as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) if the session ended
    /// before a lost reply could be looked into.
    pub async fn consume(mut self) -> Result<()> {
        match self.claim.remove_with(&[Op::delete(&self.entry)]).await {
            Ok(true) => Ok(()),
            // The claim went while a reply was lost, and only the item tells whether that was us.
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                match self.claim.retrying().idempotent(|it| it.exists(&self.entry)).await {
                    Ok(None) => Ok(()),
                    Ok(Some(_)) => Err(self.tenure.loss()),
                    Err(_) => Err(error.into()),
                }
            }
            // Someone has deleted the item, and what is left to remove is the claim.
            Err(error) if error.kind() == ErrorKind::NoNode && error.op_index() == Some(0) => {
                self.claim.release().await
            }
            Err(error) if error.kind() != ErrorKind::NoNode && !ends_session(&error) => {
                Err(error.into())
            }
            _ => Err(self.tenure.loss()),
        }
    }

    /// Gives the item back, and waits for a server to confirm that as
    /// [`Guard::release`](crate::Guard::release) does.
    pub async fn release(self) -> Result<()> {
        self.claim.release().await
    }

    /// Claims the item at `entry`, by a node at `claim`.
    pub(super) async fn claim(client: &Client, entry: String, claim: String) -> Result<Claimed> {
        let claimed = async {
            let name = NodeName::exact(&claim).parents(Parents::Persistent);
            let mut claim = EphemeralNode::reserve(client, name).await?;
            // kazoo knows its own claims by such an id.
            claim.send(&Data::copy_from(hex(client)), &[Op::check_exists(&entry)]).await?;
            let retrying = claim.retrying();
            let item = retrying.idempotent(|session| session.get_data(&entry));
            let (tenure, item) = zip(claim.tenure(), item).await;
            Ok(Self { data: item?.data, entry: entry.clone(), tenure: tenure?, claim })
        };
        match claimed.await {
            Ok(delivery) => Ok(Claimed::Ours(Box::new(delivery))),
            Err(Error::Lost { .. } | Error::NameTaken { .. }) => Ok(Claimed::ByRival),
            Err(Error::Client(error)) => match error.kind() {
                ErrorKind::NodeExists => Ok(Claimed::ByRival),
                ErrorKind::NoNode if error.path() == Some(&entry) => Ok(Claimed::Gone),
                ErrorKind::NoAuth if error.path() == Some(&entry) => {
                    tracing::warn!(%error, "passing over an item that may not be read");
                    Ok(Claimed::Unreadable)
                }
                _ => Err(error.into()),
            },
            Err(error) => Err(error),
        }
    }
}

/// How a claim has ended.
pub(super) enum Claimed {
    Ours(Box<Delivery>),
    ByRival,
    Gone,
    Unreadable,
}
