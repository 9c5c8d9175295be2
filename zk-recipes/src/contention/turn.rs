//! Waiting in the queue.
//!
//! When the node just ahead goes, its owner may only have given up, so the usual recipe lists the
//! queue again. That doubles the time of a handover. But nobody can join ahead of a contender, so one
//! that has seen all who are ahead needs no further listing: its turn has come when those are gone.
//! Hence it watches the nearest two. When the second goes, it lists the queue while the first holds.
//!
//! It keeps no more names than that, since otherwise each of many waiters would keep a long list.

use std::{future::poll_fn, pin::Pin, task::Poll};

use futures_lite::future::or;
use futures_util::future::try_join_all;
use zk_client::{Children, EventKind, Watch};

use super::{
    acquire::Acquire,
    directory::LockDirectory,
    name::{ContenderName, Marker},
};
use crate::{
    ephemeral::{EphemeralNode, NEARLY_EXHAUSTED},
    error::{Result, found},
    path::join,
    retrying::RetryingClient,
};

const WATCHED: usize = 2;

/// The nearest of those that a contender has to wait for.
#[derive(Default)]
struct Blockers {
    nearest: Vec<(String, Option<Watch>)>,
    /// Whether there are no others, and never will be.
    is_complete: bool,
}

impl Acquire for LockDirectory {
    fn directory(&self) -> &LockDirectory {
        self
    }

    async fn attempt(&self, node: &mut EphemeralNode, blocking: bool) -> Result<bool> {
        let mut blockers = Blockers::default();
        let children = self.join(node).await?;
        blockers.update(node, &self.path, children)?;
        let retrying = node.retrying();
        while blocking && !blockers.nearest.is_empty() {
            let lost = async { Err(node.lost().await) };
            let is_one_gone = or(lost, blockers.wait_for_change(&retrying)).await?;
            if !(is_one_gone && blockers.is_complete) {
                blockers.update(node, &self.path, self.list(node).await?)?;
            }
        }
        Ok(blockers.nearest.is_empty())
    }
}

impl Blockers {
    fn update(&mut self, node: &EphemeralNode, directory: &str, children: Children) -> Result<()> {
        let own = ContenderName::of(node, &children)?;
        let mut ahead = own.blockers(children.iter());
        // A writer that downgrades leaves a reader in its place. After an overflow, even a newcomer
        // can have a lower number.
        self.is_complete = ahead.len() <= WATCHED
            && ahead.iter().all(|blocker| blocker.marker != Marker::Write)
            && own.sequence < NEARLY_EXHAUSTED;
        ahead.truncate(WATCHED);
        let mut before = std::mem::take(&mut self.nearest);
        for path in ahead.iter().map(|blocker| join(directory, blocker.name)) {
            let watch = before.iter_mut().find(|it| it.0 == path).and_then(|it| it.1.take());
            self.nearest.push((path, watch));
        }
        Ok(())
    }

    /// Waits until something happens to one of the nodes, and says whether that one is gone.
    async fn wait_for_change(&mut self, retrying: &RetryingClient) -> Result<bool> {
        let unwatched = self.nearest.iter_mut().filter(|(_, watch)| watch.is_none());
        try_join_all(unwatched.map(|(path, watch)| async move {
            // Unlike `exists`, this leaves no watch behind if the node has already gone.
            let read = found(retrying.idempotent(|session| session.watch_data(path)).await);
            read.map(|read| *watch = read.map(|(_, watch)| watch))
        }))
        .await?;
        let changed = poll_fn(|cx| {
            let has_changed = |(_, watch): &mut (_, Option<Watch>)| {
                watch.as_mut().is_none_or(|watch| Pin::new(watch).poll(cx).is_ready())
            };
            self.nearest.iter_mut().position(has_changed).map_or(Poll::Pending, Poll::Ready)
        });
        let index = changed.await;
        let Some(watch) = self.nearest.remove(index).1 else { return Ok(true) };
        Ok(retrying.wait_for(watch).await?.is_some_and(|event| event.kind() == EventKind::Deleted))
    }
}
