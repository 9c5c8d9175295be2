//! The barrier at which a group starts together and finishes together.

use std::time::Duration;

use futures_lite::future::or;
use zk_client::{Children, Client, CreateMode, ErrorKind, EventKind, validate_path};

use crate::{
    error::{Result, found, unless},
    hold::{Footprint, Trace},
    path::{join, name_of, parent},
    steady::{Steady, within},
    tree::{Parents, ensure_path},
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
        validate_path(&self.path)?;
        let path = join(&self.path, &uuid(&self.client));
        let footprint = Footprint::new(&self.client, Membership { path: path.clone() });
        let session = footprint.session();
        let steady = Steady::new(session);
        // Before our node counts, since kazoo deletes the flag as soon as it starts to leave.
        let flag = join(&self.path, READY);
        let (mut ready, mut raised) = steady.repeat(|client| client.watch_exists(&flag)).await?;
        self.create(session, &path, CreateMode::Ephemeral).await?;
        while ready.is_none() {
            let mut statuses = session.watch_status();
            let children = steady.repeat(|client| client.get_children(&self.path)).await?;
            if children.len() >= self.members {
                self.create(session, &flag, CreateMode::Persistent).await?;
                break;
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
            (ready, raised) = steady.repeat(|client| client.watch_exists(&flag)).await?;
            if let Some(Ok(_)) = earlier.try_recv() {
                break;
            }
        }
        Ok(Entrant { path, footprint })
    }

    /// Like [`enter`](Self::enter), for `timeout` at most, connected or not.
    pub async fn enter_within(&self, timeout: Duration) -> Result<Option<Entrant>> {
        within(&self.client, timeout, self.enter()).await
    }

    async fn create(&self, session: &Client, path: &str, mode: CreateMode) -> Result<()> {
        let steady = Steady::new(session);
        loop {
            let created = steady.repeat(|client| client.create_with(path, "", mode)).await;
            if found(unless(ErrorKind::NodeExists, created))?.is_some() {
                return Ok(());
            }
            ensure_path(session, &self.path, Parents::Persistent).await?;
        }
    }
}

/// A member inside a [`DoubleBarrier`]. Dropping it leaves without waiting for the others.
#[derive(Debug)]
#[must_use = "dropping an entrant leaves the barrier"]
pub struct Entrant {
    path: String,
    footprint: Footprint<Membership>,
}

impl Entrant {
    /// Waits until every member has left, or has lost its session.
    pub async fn leave(mut self) -> Result<()> {
        let steady = Steady::new(self.footprint.session());
        let (directory, own) = (parent(&self.path), name_of(&self.path));
        while let Some(children) = found(steady.repeat(|it| it.get_children(directory)).await)? {
            // The lowest stays to the end, and so each departure wakes one member at most.
            let awaited = match members(&children)[..] {
                [] => break,
                [only] if only == own => break,
                [lowest, .., highest] if lowest == own => highest,
                [lowest, ..] => {
                    if children.contains(own) {
                        found(steady.repeat(|client| client.delete(&self.path)).await)?;
                    }
                    lowest
                }
            };
            steady.changed(&join(directory, awaited)).await?;
        }
        self.footprint.erase().await
    }

    /// Like [`leave`](Self::leave), for `timeout` at most, and says whether all had left. We have
    /// in either case.
    pub async fn leave_within(self, timeout: Duration) -> Result<bool> {
        let client = self.footprint.session().clone();
        Ok(within(&client, timeout, self.leave()).await?.is_some())
    }
}

/// A member's node, and the flag if it was the last.
#[derive(Debug)]
struct Membership {
    path: String,
}

impl Trace for Membership {
    async fn erase(&self, steady: &Steady) -> zk_client::Result<()> {
        let directory = parent(&self.path);
        found(steady.repeat(|client| client.delete(&self.path)).await)?;
        let children = found(steady.repeat(|client| client.get_children(directory)).await)?;
        if children.is_some_and(|children| children.iter().eq([READY])) {
            found(steady.repeat(|client| client.delete(&join(directory, READY))).await)?;
        }
        Ok(())
    }
}

fn members(children: &Children) -> Vec<&str> {
    let mut names = children.sorted();
    names.retain(|&name| name != READY);
    names
}
