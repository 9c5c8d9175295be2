//! The barrier at which a group starts together and finishes together.
//!
//! Whoever sees that all have come creates the child `ready`. kazoo needs care with that flag. It
//! deletes the flag as it starts to leave, and from then on counts every child as a member, so a flag
//! that is created late would keep it waiting for ever. And it does not pass for a flag that was there
//! before its watch, so it must still find all the members when it counts them.

use std::time::Duration;

use futures_lite::future::or;
use zk_client::{Children, Client, CreateMode, Data, ErrorKind, EventKind, Stat, validate_path};

use crate::{
    deadline::{at_once, confirmed_while_connected, within},
    ephemeral::{EphemeralNode, NodeName, Removal, Reservation},
    error::{Result, found, unless},
    path::{self, join},
    retrying::RetryingClient,
    uuid::uuid,
};

/// The persistent child that tells the members that all have come.
const READY: &str = "ready";

/// Lets a number of members start together and finish together. Curator's
/// `DistributedDoubleBarrier` and kazoo's `DoubleBarrier` can share it.
///
/// Use a new path for each round: whoever comes while a round is under way walks straight in.
///
/// ```
/// use zk_client::Client;
/// use zk_recipes::{DoubleBarrier, Result};
///
/// async fn take_part(client: &Client, round: u32) -> Result<()> {
///     let entrant = DoubleBarrier::new(client, &format!("/rounds/{round}"), 3).enter().await?;
///     // All three have come.
///     entrant.leave().await
///     // All three have finished.
/// }
/// ```
#[derive(Clone, Debug)]
pub struct DoubleBarrier {
    client: Client,
    path: String,
    members: usize,
}

impl DoubleBarrier {
    /// The barrier at `path`, which is made when needed. The number of members is not stored, so
    /// all must give the same.
    pub fn new(client: &Client, path: &str, members: usize) -> Self {
        Self { client: client.clone(), path: path.into(), members }
    }

    /// Waits until all members have come. If this fails or is dropped, we no longer count as one.
    ///
    /// An expiry fails it even if the client renews its session, as the round may be over by then.
    pub async fn enter(&self) -> Result<Entrant> {
        Ok(self.arrive(true).await?.expect("one who waits is never refused"))
    }

    /// Like [`enter`](Self::enter), for `timeout` at most, connected or not. Zero enters if all the
    /// others have come and the client is connected.
    pub async fn enter_within(&self, timeout: Duration) -> Result<Option<Entrant>> {
        if timeout.is_zero() {
            return at_once(&self.client, self.arrive(false)).await;
        }
        within(&self.client, timeout, self.enter()).await
    }

    async fn arrive(&self, blocking: bool) -> Result<Option<Entrant>> {
        validate_path(&self.path)?;
        let name =
            NodeName::unique(vec![join(&self.path, &uuid(&self.client))], CreateMode::Ephemeral);
        let node = EphemeralNode::reserve(&self.client, name).await?;
        let (retrying, session) = (node.retrying(), node.session().clone());
        // Before our node counts, since kazoo deletes the flag as soon as it starts to leave.
        let flag = join(&self.path, READY);
        let look = |session: &Client| {
            let (directory, flag) = (session.exists(&self.path), session.watch_exists(&flag));
            async { Ok((directory.await?, flag.await?)) }
        };
        let connection = session.status().connections;
        let (mut before, (mut ready, mut raised)) = retrying.idempotent(look).await?;
        let (client, path) = (self.client.clone(), self.path.clone());
        let mut entrant = Entrant { client, path, node: None, is_raising_flag: false };
        entrant.node.insert(node).send(&Data::default(), &[]).await?;
        while ready.is_none() {
            let mut statuses = session.watch_status();
            let (children, stat) =
                retrying.idempotent(|it| it.get_children_with_stat(&self.path)).await?;
            match raised.try_recv() {
                Some(Ok(_)) => break,
                // The watch has missed nothing, so there has been no flag until now.
                None if session.status().connections == connection => before = Some(stat),
                _ => {}
            }
            if children.len() >= self.members {
                entrant.is_raising_flag = true;
                self.raise_flag(&retrying, before.unwrap_or_default()).await?;
                entrant.is_raising_flag = false;
                break;
            }
            if !blocking {
                return entrant.remove().await.map(|()| None);
            }
            // A flag that comes and goes during a disconnect fires nothing, so count again then.
            statuses.recv().await;
            let disconnected = async {
                statuses.recv().await;
                Ok(None)
            };
            let event = async { unless(ErrorKind::WatchRemoved, (&mut raised).await) };
            if or(event, disconnected).await?.is_some_and(|it| it.kind() == EventKind::Created) {
                break;
            }
            let earlier = raised;
            (ready, raised) = retrying.idempotent(|client| client.watch_exists(&flag)).await?;
            if let Some(Ok(_)) = earlier.try_recv() {
                break;
            }
        }
        Ok(Some(entrant))
    }

    /// Creates the flag. Beside kazoo it deletes the flag again if any child has been deleted since
    /// `before`, because that may have been an earlier flag, which kazoo deleted as it left.
    async fn raise_flag(&self, retrying: &RetryingClient, before: Stat) -> Result<()> {
        let flag = join(&self.path, READY);
        let raise = |session: &Client| {
            let created = session.create(&flag, "");
            let listing = session.get_children_with_stat(&self.path);
            async {
                unless(ErrorKind::NodeExists, created.await)?;
                listing.await
            }
        };
        let (children, after) = retrying.idempotent(raise).await?;
        // `cversion` counts creations and deletions, so only a deletion changes this.
        let deletions = |stat: Stat| stat.cversion.wrapping_sub(stat.num_children);
        if deletions(after) != deletions(before) && has_kazoo(&children) {
            found(retrying.idempotent(|session| session.delete(&flag)).await)?;
        }
        Ok(())
    }
}

/// A member inside a [`DoubleBarrier`]. Dropping it leaves without waiting for the others.
#[derive(Debug)]
#[must_use = "dropping an entrant leaves the barrier"]
pub struct Entrant {
    client: Client,
    path: String,
    /// `None` once it is being removed.
    node: Option<EphemeralNode>,
    /// Whether it may have created the flag, and has not yet seen whether that came too late.
    is_raising_flag: bool,
}

impl Entrant {
    /// Waits until every member has left, or has lost its session.
    ///
    /// Once no server has answered for 5 s, it fails as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown)
    /// and our node is removed in the background.
    pub async fn leave(self) -> Result<()> {
        let (client, path) = (self.client.clone(), self.path.clone());
        confirmed_while_connected(&client, &path, self.leave_with_all()).await
    }

    /// Like [`leave`](Self::leave), but waits for `timeout`, connected or not, and says whether all
    /// had left. If not, our node is removed in the background.
    pub async fn leave_within(self, timeout: Duration) -> Result<bool> {
        let client = self.client.clone();
        Ok(within(&client, timeout, self.leave_with_all()).await?.is_some())
    }

    async fn leave_with_all(self) -> Result<()> {
        let Some(node) = &self.node else { return Ok(()) };
        let (retrying, own) = (node.retrying(), path::name(node.path()));
        // We may have entered on a notification, and since moved to a server that lags behind it.
        let mut listing = retrying.read_settled(|client| client.get_children(&self.path)).await;
        while let Some(children) = found(listing)? {
            // The lowest stays to the end, and so each departure wakes one member at most.
            let awaited = match members(&children)[..] {
                // kazoo has surely counted the members once it has deleted the flag.
                _ if children.contains(READY) && has_kazoo(&children) => None,
                [] => break,
                [only] if only == own => break,
                [lowest, .., highest] if lowest == own => Some(highest),
                [lowest, ..] => {
                    if children.contains(own) {
                        found(retrying.idempotent(|client| client.delete(node.path())).await)?;
                    }
                    Some(lowest)
                }
            };
            let watch = match awaited.map(|name| join(&self.path, name)) {
                Some(path) => {
                    let read = found(retrying.idempotent(|client| client.watch_data(&path)).await)?;
                    read.map(|(_, watch)| watch)
                }
                None => {
                    let read =
                        found(retrying.idempotent(|it| it.watch_children(&self.path)).await)?;
                    read.filter(|(now, _)| *now == children).map(|(_, watch)| watch)
                }
            };
            if let Some(watch) = watch {
                retrying.wait_for(watch).await?;
            }
            listing = retrying.idempotent(|client| client.get_children(&self.path)).await;
        }
        self.remove().await
    }

    async fn remove(mut self) -> Result<()> {
        let Some(node) = self.node.take() else { return Ok(()) };
        let removal = node.remove();
        // The drop of a future that waits must not stop the clean-up, so that has a task of its own.
        let cleaned_up = self.clean_up(&removal);
        removal.wait().await?;
        cleaned_up.await;
        Ok(())
    }

    /// Takes the flag down if we were the last, or if ours may be a late one. A timely flag stays,
    /// because kazoo counts it as a member. One that has yet to count would otherwise come up short.
    fn clean_up(&self, removal: &Removal) -> impl Future<Output = ()> + use<> {
        // Whoever tries again must not count the node that it gave up, or it could pass alone.
        let reservation = Reservation::new(&self.client, &self.path).for_removal();
        let over = Reservation::wait_for_removals(&self.client, &self.path);
        let (retrying, path, removed) =
            (RetryingClient::weak(&self.client), self.path.clone(), removal.ended());
        let may_be_late = self.is_raising_flag;
        self.client.runtime().spawn(Box::pin(async move {
            removed.await;
            if let Ok(children) = retrying.idempotent(|client| client.get_children(&path)).await
                && children.contains(READY)
                && (children.len() == 1 || (may_be_late && has_kazoo(&children)))
            {
                _ = retrying.idempotent(|client| client.delete(&join(&path, READY))).await;
            }
            drop(reservation);
        }));
        over
    }
}

impl Drop for Entrant {
    fn drop(&mut self) {
        if let Some(node) = self.node.take() {
            drop(self.clean_up(&node.remove()));
        }
    }
}

/// kazoo's members have 32 hex digits for a name, and Curator's and ours a UUID with dashes.
fn has_kazoo(children: &Children) -> bool {
    children.iter().any(|name| name.len() == 32 && name.bytes().all(|it| it.is_ascii_hexdigit()))
}

fn members(children: &Children) -> Vec<&str> {
    let mut names = children.sorted();
    names.retain(|&name| name != READY);
    names
}
