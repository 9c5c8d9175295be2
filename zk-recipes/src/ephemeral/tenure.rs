//! What a holder knows about its hold.

use std::{fmt, future::pending, iter, sync::Arc, time::Instant};

use futures_lite::future::or;
use zk_client::{Client, ErrorKind, Op, OpResult, State};

use super::watcher::NodeWatcher;
use crate::error::{Error, Result, ends_session};

/// A pause or a failover makes one renewal late, but not this many.
const LATE_RENEWALS: u32 = 8;

/// What a holder may assume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hold {
    /// The session is certainly alive, and its node has not been seen to go.
    Held,
    /// The connection is lost or has gone quiet, so another holder may soon start: stop working.
    /// This ends as [`Held`](Self::Held) or as [`Lost`](Self::Lost).
    InDoubt,
    /// The session is over, or the node was deleted or given up. Final.
    Lost,
}

/// One spell of holding an ephemeral node, and with it a lock, a permit, a name or the leadership.
///
/// It only looks on: clones can be handed to workers, and they all say [`Hold::Lost`] once the
/// node's owner is dropped or the leader has resigned. Its waits are cancel safe, and
/// any number may run at once.
#[derive(Clone)]
pub struct Tenure {
    session: Client,
    paths: Arc<[String]>,
    /// Whether no other node can ever have these paths.
    is_unique: bool,
    token: i64,
    watcher: Arc<NodeWatcher>,
}

impl Tenure {
    /// What the holder may assume at this instant. It asks no server.
    pub fn state(&self) -> Hold {
        self.assess().0
    }

    /// Whether the state is [`Hold::Held`].
    pub fn is_held(&self) -> bool {
        self.state() == Hold::Held
    }

    /// While it is held: when doubt begins, unless the lease is renewed before. No other holder
    /// starts until a twelfth of the session timeout after that.
    pub fn held_until(&self) -> Option<Instant> {
        self.assess().1
    }

    /// The fencing token, which is greater than that of every earlier exclusive holder of the path.
    ///
    /// A holder can be paused between a look at its state and a write. So send the token along, and
    /// have the resource refuse any that is lower than the highest it has seen.
    pub fn token(&self) -> i64 {
        self.token
    }

    /// The path of the holder's own node.
    pub fn path(&self) -> &str {
        &self.paths[0]
    }

    /// Waits until it is no longer held, and says how things stand. Race the work against this.
    pub async fn in_doubt(&self) -> Hold {
        self.changed_from(Hold::Held).await
    }

    /// Waits until the doubt is over, and gives [`Hold::Held`] or [`Hold::Lost`].
    pub async fn settled(&self) -> Hold {
        self.changed_from(Hold::InDoubt).await
    }

    /// Waits until it is lost. Another holder may have started well before, so stop the work at
    /// [`in_doubt`](Self::in_doubt).
    pub async fn lost(&self) {
        self.watcher.wait_until(|hold| hold == Hold::Lost).await;
    }

    /// An operation that fails a multi once no node has the holder's path. Where a successor can
    /// have the same path, use [`multi`](Self::multi), which also fails with the holder's session.
    pub fn check(&self) -> Op {
        Op::check_exists(self.path())
    }

    /// Applies `ops` as one transaction if the holder's node still exists, and otherwise fails with
    /// [`Error::Lost`]. The server decides, so this is safe after a pause of any length.
    ///
    /// The server checks only that the session lives and that a node of that name exists. So where
    /// others can have the name too, as a registration's, this also fails as
    /// [`NotSent`](ErrorKind::NotSent) while in doubt. One case gets through even so: someone has
    /// deleted the node, a rival has created it again, and the news has not reached this client.
    ///
    /// Like [`Client::multi`], it is queued by this call, never sent twice, and withdrawn if its
    /// future is dropped while the client is disconnected.
    pub fn multi(&self, ops: &[Op]) -> impl Future<Output = Result<Vec<OpResult>>> + Send + use<> {
        let ops: Vec<_> = iter::once(self.check()).chain(ops.iter().cloned()).collect();
        let lost = self.loss();
        let call = match self.state() {
            Hold::Lost => Err(lost.clone()),
            Hold::InDoubt if !self.is_unique => {
                let error = zk_client::Error::new(ErrorKind::NotSent).with_path(self.path());
                Err(error.with_detail("the node is in doubt, and a rival may have its name").into())
            }
            _ => Ok(self.session.multi(&ops)),
        };
        async move {
            match call?.await {
                Ok(results) => Ok(results.into_iter().skip(1).collect()),
                Err(error) => Err(match error.op_index() {
                    Some(0) if error.kind() == ErrorKind::NoNode => lost,
                    Some(index @ 1..) => error.with_op_index(index - 1).into(),
                    None if ends_session(&error) => lost,
                    _ => error.into(),
                }),
            }
        }
    }

    /// Starts a tenure that rests on all of `paths`. It is in doubt until it is
    /// [confirmed](Self::confirm), so that waiting for one's turn costs no renewals.
    pub(super) fn new(
        session: &Client,
        paths: Vec<String>,
        is_unique: bool,
        watcher: NodeWatcher,
    ) -> Self {
        Self {
            session: session.clone(),
            paths: paths.into(),
            is_unique,
            token: 0,
            watcher: watcher.into(),
        }
    }

    /// Starts to depend on the session's lease, and waits until it is held. That may take a renewal
    /// of the lease.
    pub(crate) async fn confirm(self) -> Result<Self> {
        self.watcher.keep(self.session.hold_lease());
        if !self.is_held() {
            or(async { Ok(self.settled().await) }, self.renewals_come_too_late()).await?;
        }
        let token = self.czxid().await?;
        Ok(self.with_token(token))
    }

    /// Waits until the nodes have been seen to be ours.
    pub(crate) async fn czxid(&self) -> Result<i64> {
        if self.watcher.czxid().is_none() {
            self.watcher.wait_until(|hold| hold != Hold::InDoubt).await;
        }
        match self.watcher.czxid().filter(|_| self.watcher.hold() != Hold::Lost) {
            Some(czxid) => Ok(czxid),
            None => Err(self.loss()),
        }
    }

    pub(crate) async fn failure(&self) -> Error {
        self.lost().await;
        self.loss()
    }

    /// Resolves only with an error. Without this, a contender on a slow link would block all others for ever.
    async fn renewals_come_too_late(&self) -> Result<Hold> {
        let lease = self.session.hold_lease();
        let (mut late, mut counted) = (0, None);
        while late < LATE_RENEWALS {
            let before = lease.end();
            lease.changed_from(before).await;
            let is_renewal = before.is_some() && lease.end() > before;
            // After one stall, the lease catches up in several small steps.
            let step = self.session.status().timeout / 3;
            let is_another = lease.end() >= counted.map(|end| end + step);
            if is_renewal && is_another && lease.valid_until().is_none() {
                (late, counted) = (late + 1, lease.end());
            }
        }
        Err(Error::LeaseTooShort { path: self.path().into() })
    }

    pub(crate) fn with_token(self, token: i64) -> Self {
        Self { token, ..self }
    }

    pub(crate) fn session(&self) -> &Client {
        &self.session
    }

    pub(crate) fn paths(&self) -> &[String] {
        &self.paths
    }

    pub(crate) fn end(&self) {
        self.watcher.end();
    }

    /// [`Error::Lost`], unless the nodes could not be watched.
    pub(crate) fn loss(&self) -> Error {
        self.watcher.failure().map_or_else(|| Error::Lost { path: self.path().into() }, Into::into)
    }

    /// Waits for a state other than `seen`. A disconnect counts even if it is already over.
    pub(crate) async fn changed_from(&self, seen: Hold) -> Hold {
        let mut statuses = self.session.watch_status();
        let mut interrupted = false;
        loop {
            let watcher_changed = self.watcher.listen();
            let held_until = match self.assess() {
                (state, _) if state != seen => return state,
                (Hold::Held, _) if interrupted => return Hold::InDoubt,
                (_, held_until) => held_until,
            };
            let session_changed = async {
                match statuses.recv().await {
                    Some(status) => interrupted |= status.state != State::Connected,
                    None => pending().await,
                }
            };
            let lease_ended = async {
                match held_until {
                    Some(end) => self.session.runtime().sleep_until(end).await,
                    None => pending().await,
                }
            };
            or(session_changed, or(watcher_changed, lease_ended)).await;
        }
    }

    pub(super) fn into_ended_watcher(self) -> Arc<NodeWatcher> {
        self.end();
        self.watcher
    }

    fn assess(&self) -> (Hold, Option<Instant>) {
        match (self.watcher.hold(), self.watcher.valid_until()) {
            (Hold::Lost, _) => (Hold::Lost, None),
            (Hold::Held, Some(end)) => (Hold::Held, Some(end)),
            _ => (Hold::InDoubt, None),
        }
    }
}

impl fmt::Debug for Tenure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tenure = f.debug_struct("Tenure");
        tenure.field("path", &self.path()).field("token", &self.token);
        tenure.field("state", &self.state()).finish()
    }
}
