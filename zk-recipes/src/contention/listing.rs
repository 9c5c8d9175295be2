//! Showing who holds and who waits.

use zk_client::{Data, Stat};

use super::{directory::LockDirectory, name::ContenderName};
use crate::{
    deadline::like_a_quorum_request,
    error::{Result, found},
    path::join,
    retrying::RetryingClient,
    tree::read_many,
};

/// Someone who holds a lock or a permit, or waits for one, from whichever library.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contender {
    /// The name of its node.
    pub name: String,
    /// The path of its node.
    pub path: String,
    /// The id that it gave. Curator gives its address.
    pub data: Data,
    /// Its node's stat, which has its session, and when it came.
    pub stat: Stat,
    /// Whether it asks for a read lock.
    pub is_reader: bool,
    /// Whether its turn has come.
    pub is_holder: bool,
}

impl LockDirectory {
    /// The first `limit` contenders in the order of their turns, as holders of a lock. One that goes
    /// between the listing and its read is passed over.
    pub(crate) async fn contenders(&self, limit: usize) -> Result<Vec<Contender>> {
        like_a_quorum_request(&self.client, &self.path, self.read_contenders(limit)).await
    }

    pub(crate) async fn read_contenders(&self, limit: usize) -> Result<Vec<Contender>> {
        let retrying = RetryingClient::new(&self.client);
        let listing = retrying.read_synced(|session| session.get_children(&self.path)).await;
        let children = found(listing)?.unwrap_or_default();
        let mut contenders: Vec<Contender> = Vec::new();
        for names in ContenderName::queue(&children).chunks(limit) {
            let paths: Vec<_> = names.iter().map(|it| join(&self.path, it.name)).collect();
            let nodes = retrying.idempotent(|session| read_many(session, paths.clone())).await?;
            for ((name, path), node) in names.iter().zip(paths).zip(nodes) {
                let Some(node) = found(node)? else { continue };
                let is_reader = name.marker.is_shared();
                let is_holder =
                    contenders.last().is_none_or(|it| it.is_holder && it.is_reader && is_reader);
                let (name, data, stat) = (name.name.into(), node.data, node.stat);
                contenders.push(Contender { name, path, data, stat, is_reader, is_holder });
            }
            if contenders.len() >= limit {
                break;
            }
        }
        Ok(contenders)
    }
}
