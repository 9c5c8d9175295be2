//! The barrier at which a group starts together and finishes together.

use std::time::Duration;

use futures_lite::future::or;
use zk_client::{Children, Client, CreateMode, ErrorKind, EventKind, Op, validate_path};

use super::membership::{Membership, READY};
use crate::{
    deadline::{at_once, confirmed_while_connected, within},
    error::{Result, found, unless},
    hold::{Footprint, wait_for_removals},
    path::{join, name_of, parent},
    sessions::wait_until_writable,
    steady::Steady,
    tree::create_in_containers,
    uuid::uuid,
};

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
        Ok(self.arrive(true).await?.expect("only the impatient are turned away"))
    }

    /// Like [`enter`](Self::enter), for `timeout` at most, connected or not. Zero enters if all the
    /// others have come and the client is connected.
    pub async fn enter_within(&self, timeout: Duration) -> Result<Option<Entrant>> {
        if timeout.is_zero() {
            return at_once(&self.client, self.arrive(false)).await;
        }
        within(&self.client, timeout, self.enter()).await
    }

    async fn arrive(&self, patient: bool) -> Result<Option<Entrant>> {
        validate_path(&self.path)?;
        let path = join(&self.path, &uuid(&self.client));
        wait_for_removals(&self.client, &self.path).await;
        wait_until_writable(&self.client).await?;
        let mut footprint = Footprint::new(&self.client, Membership { path: path.clone() });
        let session = &footprint.session().with_request_timeout(None);
        let steady = Steady::new(session);
        // Before our node counts, since kazoo deletes the flag as soon as it starts to leave.
        let flag = join(&self.path, READY);
        let (mut ready, mut raised) = steady.repeat(|client| client.watch_exists(&flag)).await?;
        self.create_member(session, &path).await?;
        while ready.is_none() {
            let mut statuses = session.watch_status();
            let children = steady.repeat(|client| client.get_children(&self.path)).await?;
            if children.len() >= self.members {
                let created = steady.repeat(|client| client.create(&flag, "")).await;
                unless(ErrorKind::NodeExists, created)?;
                break;
            }
            if !patient {
                return footprint.erase().await.map(|()| None);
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
        Ok(Some(Entrant { path, footprint }))
    }

    async fn create_member(&self, session: &Client, path: &str) -> Result<()> {
        let create = [Op::create_with(path, "", CreateMode::Ephemeral)];
        loop {
            match create_in_containers(session, &[&self.path], &create).await {
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {}
                created => return Ok(unless(ErrorKind::NodeExists, created).map(drop)?),
            }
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
    ///
    /// Once no server has answered for 5 s, it fails as [`OutcomeUnknown`](ErrorKind::OutcomeUnknown)
    /// and our node is removed in the background.
    pub async fn leave(self) -> Result<()> {
        let (client, path) = (self.footprint.session().clone(), self.path.clone());
        confirmed_while_connected(&client, &path, self.leave_with_all()).await
    }

    /// Like [`leave`](Self::leave), but waits for `timeout`, connected or not, and says whether all
    /// had left. If not, our node is removed in the background.
    pub async fn leave_within(self, timeout: Duration) -> Result<bool> {
        let client = self.footprint.session().clone();
        Ok(within(&client, timeout, self.leave_with_all()).await?.is_some())
    }

    async fn leave_with_all(mut self) -> Result<()> {
        let steady = Steady::new(self.footprint.session());
        let (directory, own) = (parent(&self.path), name_of(&self.path));
        // We may have entered on a notification, and since moved to a server that lags behind it.
        let mut listing = steady.read_settled(|client| client.get_children(directory)).await;
        while let Some(children) = found(listing)? {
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
            listing = steady.repeat(|client| client.get_children(directory)).await;
        }
        self.footprint.erase().await
    }
}

fn members(children: &Children) -> Vec<&str> {
    let mut names = children.sorted();
    names.retain(|&name| name != READY);
    names
}
