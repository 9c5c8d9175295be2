//! The exclusive lock.

use std::time::Duration;

use zk_client::Client;

use crate::{
    contention::{Acquire, Contender, LockDirectory, Marker},
    ephemeral::Guard,
    error::Result,
};

/// A fair, exclusive lock, which Curator's `InterProcessMutex` can share.
///
/// It is not re-entrant: each call contends by itself, also within one session. Waiting goes on
/// through disconnects, and through expiry if the client renews its session. A future can be dropped
/// at any point, and leaves no node behind.
///
/// ```
/// use futures_lite::future::or;
/// use zk_client::Client;
/// use zk_recipes::{Mutex, Result};
///
/// # async fn migrate(token: i64) {}
/// async fn migrate_alone(client: &Client) -> Result<()> {
///     let guard = Mutex::new(client, "/locks/schema").lock().await?;
///     let doubt = async { eprintln!("stopped, as the lock is {:?}", guard.in_doubt().await) };
///     or(doubt, migrate(guard.token())).await;
///     guard.release().await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Mutex(LockDirectory);

impl Mutex {
    /// The lock whose contenders are the children of `path`, which is made when needed. Keep
    /// nothing else in it.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(LockDirectory::new(client, path.into(), Marker::Lock))
    }

    /// Writes `id` into our node, so that others can see who holds or waits.
    #[must_use]
    pub fn with_id(self, id: &str) -> Self {
        Self(LockDirectory { id: id.into(), ..self.0 })
    }

    /// Makes an unmodified kazoo `Lock` wait for us, by means of a second node. We wait for kazoo
    /// in any case.
    #[must_use]
    pub fn visible_to_kazoo(self) -> Self {
        Self(LockDirectory { is_visible_to_kazoo: true, ..self.0 })
    }

    /// Waits for the lock.
    pub async fn lock(&self) -> Result<Guard> {
        self.0.acquire().await
    }

    /// Takes the lock if nobody holds it or waits for it. It waits for the server, as any request
    /// does, but never for another contender.
    pub async fn try_lock(&self) -> Result<Option<Guard>> {
        self.0.try_acquire().await
    }

    /// Waits for the lock for `timeout` at most, connected or not.
    ///
    /// Zero tries once. It gives `None` at once while the client is disconnected, and within 5 s if
    /// the server has fallen silent.
    pub async fn lock_within(&self, timeout: Duration) -> Result<Option<Guard>> {
        self.0.acquire_within(timeout).await
    }

    /// Who holds the lock and who waits, in order. A contender that is visible to kazoo counts once.
    pub async fn contenders(&self) -> Result<Vec<Contender>> {
        self.0.contenders(usize::MAX).await
    }
}
