//! Deleting a tree, children first, in transactions of many nodes.

use std::mem;

use zk_client::{Client, Error, ErrorKind, Op, Result, validate_path};

use super::walk::{WalkEntry, walk};
use super::write::{PartialWrite, TRANSACTION_OPS, write_many};
use crate::{
    deadline::like_a_quorum_request, error::require, path::join, retry::is_transient,
    retrying::RetryingClient,
};

/// How often to go over a tree in which others keep creating nodes.
const PASSES: usize = 16;

/// Deletes `root` and all below it, and gives the number of nodes that went. A missing root is 0.
///
/// It is not atomic, but rides out lost connections and other clients' deletes, and can be run again
/// after an error. It stops at a node that it may not delete, and with
/// [`NotEmpty`](ErrorKind::NotEmpty) if others create nodes without end. The server's own `/` and
/// all in `/zookeeper` are refused before anything is deleted. A chroot is emptied, but stays.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_client::Result<()> {
/// let count = zk_recipes::delete_tree(&client, "/jobs/finished").await?;
/// println!("deleted {count} nodes");
/// # Ok(()) }
/// ```
pub async fn delete_tree(client: &Client, root: &str) -> Result<u64> {
    delete_tree_with_progress(client, root, |_| {}).await
}

/// Like [`delete_tree`], and tells `progress` the count so far after each batch.
pub async fn delete_tree_with_progress(
    client: &Client,
    root: &str,
    progress: impl FnMut(u64),
) -> Result<u64> {
    validate_path(root)?;
    let on_server = join(client.root(), &root[1..]);
    let is_the_servers = matches!(on_server.split('/').nth(1), Some("" | "zookeeper"));
    require(!is_the_servers, root, "the server's own nodes cannot be deleted")?;
    // A lagging server would list too little, or call the root missing.
    let retrying = RetryingClient::new(client);
    like_a_quorum_request(client, root, retrying.idempotent(|session| session.sync(root))).await?;
    let mut deleter = Deleter { client, batch: Vec::new(), deleted: 0, not_empty: None, progress };
    let mut passes = 0;
    loop {
        deleter.pass(root).await?;
        passes += 1;
        match deleter.not_empty.take() {
            None => return Ok(deleter.deleted),
            Some(error) if passes == PASSES => return Err(error),
            Some(_) => {}
        }
    }
}

async fn delete_one(client: &Client, path: &str) -> Result<()> {
    let retrying = RetryingClient::new(client);
    like_a_quorum_request(client, path, retrying.idempotent(|session| session.delete(path))).await
}

struct Deleter<'a, P> {
    client: &'a Client,
    batch: Vec<Op>,
    deleted: u64,
    /// The first node of this pass that had children after all.
    not_empty: Option<Error>,
    progress: P,
}

impl<P: FnMut(u64)> Deleter<'_, P> {
    async fn pass(&mut self, root: &str) -> Result<()> {
        let mut walk = walk(self.client, root).paths_only();
        let mut ancestors: Vec<WalkEntry<()>> = Vec::new();
        loop {
            let next = match walk.recv().await {
                Err(error) if error.kind() == ErrorKind::NoNode => None,
                next => next?,
            };
            let depth = next.as_ref().map_or(0, |entry| entry.depth);
            while let Some(done) = ancestors.pop_if(|entry| entry.depth >= depth) {
                self.delete(done).await?;
            }
            match next {
                Some(entry) => ancestors.push(entry),
                None => return self.flush().await,
            }
        }
    }

    async fn delete(&mut self, entry: WalkEntry<()>) -> Result<()> {
        if entry.path == "/" {
            return entry.node;
        }
        let Err(unlisted) = entry.node else {
            self.batch.push(Op::delete(entry.path));
            let is_full = self.batch.len() == TRANSACTION_OPS;
            return if is_full { self.flush().await } else { Ok(()) };
        };
        // A node that cannot be listed may be a leaf. If it is not, no further pass will help.
        match delete_one(self.client, &entry.path).await {
            Err(error) if error.kind() == ErrorKind::NotEmpty => Err(unlisted),
            outcome => self.count(outcome),
        }
    }

    async fn flush(&mut self) -> Result<()> {
        let batch = mem::take(&mut self.batch);
        if batch.is_empty() {
            return Ok(());
        }
        let outcome = match write_many(self.client, &batch).await {
            Ok(()) => {
                self.deleted += batch.len() as u64;
                Ok(())
            }
            Err(PartialWrite { applied, cause, .. }) => {
                self.deleted += applied as u64;
                match cause.kind() {
                    ErrorKind::SessionExpired | ErrorKind::NoAuth => Err(cause),
                    _ => self.delete_singly(&batch[applied..]).await,
                }
            }
        };
        (self.progress)(self.deleted);
        outcome
    }

    /// One node fails a whole transaction, whereas here each has its own outcome.
    async fn delete_singly(&mut self, batch: &[Op]) -> Result<()> {
        let client = self.client;
        let mut rest = batch;
        while let Some((first, others)) = rest.split_first() {
            self.count(delete_one(client, first.path()).await)?;
            rest = others;
            let calls: Vec<_> = others.iter().map(|op| client.delete(op.path())).collect();
            for call in calls {
                match call.await {
                    Err(error) if is_transient(error.kind()) => break,
                    outcome => self.count(outcome)?,
                }
                rest = &rest[1..];
            }
        }
        Ok(())
    }

    /// A node that is already gone counts too, since a delete whose reply was lost looks the same.
    fn count(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::NotEmpty => {
                self.not_empty.get_or_insert(error);
            }
            Err(error) if error.kind() != ErrorKind::NoNode => return Err(error),
            _ => self.deleted += 1,
        }
        Ok(())
    }
}
