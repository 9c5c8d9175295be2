//! The counting semaphore.
//!
//! A lease counts once fewer than the limit are ahead of it, and that alone is safe. But Curator
//! counts *all* leases, so two that wait would block each other. Hence whoever waits must first hold
//! a mutex. A try never waits, and so needs none.

use std::{future::pending, time::Duration};

use futures_lite::future::or;
use zk_client::{Client, Watch};

use crate::{
    contention::{Acquire, Contender, ContenderName, LockDirectory, Marker},
    counter::Counter,
    deadline::like_a_quorum_request,
    ephemeral::{EphemeralNode, Guard},
    error::{Result, found, require},
    path::subdirectory,
    retrying::RetryingClient,
};

/// A limited number of permits, which Curator's `InterProcessSemaphoreV2` can share.
///
/// Waiting and cancelling work as for a [`Mutex`](crate::Mutex).
///
/// ```
/// use zk_client::Client;
/// use zk_recipes::{Result, Semaphore};
///
/// async fn restart_when_allowed(client: &Client) -> Result<()> {
///     let permit = Semaphore::new(client, "/restarts", 2).acquire().await?;
///     // At most one other server is restarting now.
///     permit.release().await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Semaphore(Permits);

impl Semaphore {
    /// The semaphore at `path`, which is made when needed. The number of permits is not stored, so
    /// all parties must give the same.
    pub fn new(client: &Client, path: &str, permits: usize) -> Self {
        Self(Permits::new(client, path, Limit::Fixed(permits)))
    }

    /// Like [`new`](Self::new), with the number of permits kept in a node that must exist: a
    /// [`Counter::int32`], or Curator's `SharedCount`. Raising it wakes those who wait; lowering it
    /// takes no permit away.
    pub fn with_shared_limit(client: &Client, path: &str, limit_path: &str) -> Self {
        Self(Permits::new(client, path, Limit::StoredAt(limit_path.into())))
    }

    /// Writes `id` into our nodes, so that others can see who holds a permit or waits.
    #[must_use]
    pub fn with_id(mut self, id: &str) -> Self {
        (self.0.leases.id, self.0.mutex.id) = (id.into(), id.into());
        self
    }

    /// Makes each call take `count` permits, all at once or none, under one guard. As they are never
    /// taken one by one, two such calls cannot starve each other.
    ///
    /// The call fails if `count` is zero, or above a limit that is fixed.
    #[must_use]
    pub fn many(&self, count: usize) -> Self {
        Self(Permits { count, ..self.0.clone() })
    }

    /// Waits for a permit.
    pub async fn acquire(&self) -> Result<Guard> {
        self.0.checked()?.acquire().await
    }

    /// Takes a permit if one is free. It never waits for another contender.
    pub async fn try_acquire(&self) -> Result<Option<Guard>> {
        self.0.checked()?.try_acquire().await
    }

    /// Waits for a permit for `timeout` at most, connected or not. Zero tries once, as for
    /// [`Mutex::lock_within`](crate::Mutex::lock_within).
    pub async fn acquire_within(&self, timeout: Duration) -> Result<Option<Guard>> {
        self.0.checked()?.acquire_within(timeout).await
    }

    /// Who holds a permit and who waits, in order. A holder is listed once for each permit.
    pub async fn contenders(&self) -> Result<Vec<Contender>> {
        like_a_quorum_request(&self.0.leases.client, &self.0.leases.path, self.0.contenders()).await
    }
}

#[derive(Clone, Debug)]
struct Permits {
    mutex: LockDirectory,
    leases: LockDirectory,
    limit: Limit,
    count: usize,
}

#[derive(Clone, Debug)]
enum Limit {
    Fixed(usize),
    StoredAt(String),
}

impl Permits {
    fn new(client: &Client, path: &str, limit: Limit) -> Self {
        let directory = |name, marker| LockDirectory {
            depth: 2,
            ..LockDirectory::new(client, subdirectory(path, name), marker)
        };
        let (mutex, leases) =
            (directory("locks", Marker::Lock), directory("leases", Marker::Lease));
        Self { mutex, leases, limit, count: 1 }
    }

    /// Someone who asks for more than there can ever be would block all who come later.
    fn checked(&self) -> Result<&Self> {
        let is_too_many = matches!(self.limit, Limit::Fixed(limit) if self.count > limit.max(1));
        let otherwise = "the number of permits to take must be from 1 to the limit";
        require(self.count > 0 && !is_too_many, &self.leases.path, otherwise)?;
        Ok(self)
    }

    async fn limit(&self, retrying: &RetryingClient) -> Result<(usize, Option<Watch>)> {
        match &self.limit {
            Limit::Fixed(limit) => Ok((*limit, None)),
            Limit::StoredAt(path) => {
                let (node, watch) = retrying.idempotent(|client| client.watch_data(path)).await?;
                let limit = Counter::int32(&self.leases.client, path).decode(&node.data)?;
                Ok((usize::try_from(limit).unwrap_or(0), Some(watch)))
            }
        }
    }

    async fn contenders(&self) -> Result<Vec<Contender>> {
        let mut leases = self.leases.read_contenders(usize::MAX).await?;
        let mut waiters = self.mutex.read_contenders(usize::MAX).await?;
        let (limit, _) = self.limit(&RetryingClient::new(&self.leases.client)).await?;
        // The leases of one call share their transaction, and count only together.
        let first_waiting = leases.get(limit).map_or(i64::MAX, |lease| lease.stat.czxid);
        leases.iter_mut().for_each(|lease| lease.is_holder = lease.stat.czxid < first_waiting);
        // The holder of the mutex is among the leases already, if it has made one since.
        if let (Some(lease), Some(first)) = (leases.last(), waiters.first())
            && lease.stat.ephemeral_owner == first.stat.ephemeral_owner
            && lease.stat.czxid > first.stat.czxid
        {
            waiters.remove(0);
        }
        leases.extend(waiters.into_iter().map(|waiter| Contender { is_holder: false, ..waiter }));
        Ok(leases)
    }
}

impl Acquire for Permits {
    fn directory(&self) -> &LockDirectory {
        &self.leases
    }

    fn places(&self) -> usize {
        self.count
    }

    async fn attempt(&self, node: &mut EphemeralNode, blocking: bool) -> Result<bool> {
        let mutex = LockDirectory { client: node.session().clone(), ..self.mutex.clone() };
        let mutex = if blocking { Some(mutex.acquire().await?) } else { None };
        let (mut leases, retrying) = (self.leases.join(node).await?, node.retrying());
        let mut leases_changed = None;
        loop {
            let (limit, limit_changed) = self.limit(&retrying).await?;
            let own = ContenderName::of(node, &leases)?;
            // Curator counts strangers too.
            let is_ahead = |name: &&str| {
                ContenderName::parse(name).is_none_or(|it| it.sequence < own.sequence)
            };
            let fits = leases.iter().filter(is_ahead).count() + self.count <= limit;
            let Some(mutex) = mutex.as_ref().filter(|_| !fits) else { return Ok(fits) };
            // The first listing sets no watch, since most callers never wait.
            if let Some(watch) = leases_changed {
                let changed = or(retrying.wait_for(watch), async {
                    let Some(watch) = limit_changed else { return pending().await };
                    retrying.wait_for(watch).await
                });
                or(async { Err(mutex.failure().await) }, async { Ok(changed.await?) }).await?;
            }
            let listing = retrying.idempotent(|client| client.watch_children(&self.leases.path));
            let (children, watch) =
                found(listing.await)?.ok_or(node.unconfirmed_tenure().loss())?;
            (leases, leases_changed) = (children, Some(watch));
        }
    }
}
