//! The counting semaphore.
//!
//! A lease counts once fewer than the limit are ahead of it, and that alone is safe. But Curator
//! counts *all* leases, so two that wait would block each other. Hence whoever waits must first hold
//! the gate, a mutex. A try never waits, and so needs no gate.

use std::{future::pending, time::Duration};

use futures_lite::future::or;
use zk_client::{Client, Watch};

use crate::{
    contest::{Acquire, Attempt, Contender, Contest, Entry, Marker},
    counter::Counter,
    error::{Result, found},
    hold::{Guard, Hold},
    path::subdirectory,
    steady::{Steady, fired},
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

    /// Writes `id` into our leases, so that others can see who holds a permit.
    #[must_use]
    pub fn with_id(mut self, id: &str) -> Self {
        self.0.leases.id = id.into();
        self
    }

    /// Waits for a permit.
    pub async fn acquire(&self) -> Result<Guard> {
        self.0.acquire().await
    }

    /// Takes a permit if one is free. It never waits for another contender.
    pub async fn try_acquire(&self) -> Result<Option<Guard>> {
        self.0.try_acquire().await
    }

    /// Waits for a permit for `timeout` at most, connected or not. Zero tries once, as for
    /// [`Mutex::lock_within`](crate::Mutex::lock_within).
    pub async fn acquire_within(&self, timeout: Duration) -> Result<Option<Guard>> {
        self.0.acquire_within(timeout).await
    }
}

#[derive(Clone, Debug)]
struct Permits {
    gate: Contest,
    leases: Contest,
    limit: Limit,
}

#[derive(Clone, Debug)]
enum Limit {
    Fixed(usize),
    StoredAt(String),
}

impl Permits {
    fn new(client: &Client, path: &str, limit: Limit) -> Self {
        let contest = |name, marker| Contest {
            is_nested: true,
            ..Contest::new(client, subdirectory(path, name), marker)
        };
        Self {
            gate: contest("locks", Marker::Lock),
            leases: contest("leases", Marker::Lease),
            limit,
        }
    }

    async fn limit(&self, steady: &Steady) -> Result<(usize, Option<Watch>)> {
        match &self.limit {
            Limit::Fixed(limit) => Ok((*limit, None)),
            Limit::StoredAt(path) => {
                let (node, watch) = steady.repeat(|client| client.watch_data(path)).await?;
                let limit = Counter::int32(&self.leases.client, path).decode(&node.data)?;
                Ok((usize::try_from(limit).unwrap_or(0), Some(watch)))
            }
        }
    }
}

impl Acquire for Permits {
    fn contest(&self) -> &Contest {
        &self.leases
    }

    async fn attempt(&self, entry: &mut Entry, patient: bool) -> Result<Attempt> {
        let gate = if patient { Some(self.gate.acquire().await?) } else { None };
        let Some(mut ticket) = self.leases.join(entry).await? else { return Ok(Attempt::Void) };
        let steady = Steady::new(ticket.tenure.session());
        let mut leases_changed = None;
        loop {
            let (limit, limit_changed) = self.limit(&steady).await?;
            let Some(own) = ticket.find_self() else { return Ok(Attempt::Void) };
            // Curator counts strangers too.
            let is_ahead =
                |name: &&str| Contender::parse(name).is_none_or(|it| it.sequence < own.sequence);
            if ticket.children.iter().filter(is_ahead).count() < limit {
                return Ok(Attempt::Won(ticket.tenure));
            }
            let Some(gate) = &gate else { return Ok(Attempt::Refused) };
            // The first listing sets no watch, since most callers never wait.
            if let Some(watch) = leases_changed {
                let limit_changed = async {
                    let Some(watch) = limit_changed else { return pending().await };
                    fired(watch).await
                };
                let gate_lost = async {
                    gate.lost().await;
                    Ok(())
                };
                or(fired(watch), or(limit_changed, gate_lost)).await?;
            }
            if gate.state() == Hold::Lost {
                return Ok(Attempt::Void);
            }
            let listing = steady.repeat(|client| client.watch_children(&self.leases.directory));
            let Some((children, watch)) = found(listing.await)? else {
                return Ok(Attempt::Void);
            };
            (ticket.children, leases_changed) = (children, Some(watch));
        }
    }
}
