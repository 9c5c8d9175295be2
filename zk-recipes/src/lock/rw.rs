//! The read-write lock.

use std::{ops::Deref, time::Duration};

use zk_client::Client;

use crate::{
    contention::{Acquire, Contender, LockDirectory, Marker},
    ephemeral::Guard,
    error::Result,
};

/// A fair lock for many readers or one writer, which Curator's `InterProcessReadWriteLock` can
/// share.
///
/// Waiting and cancelling work as for a [`Mutex`](crate::Mutex). There is no upgrade: a reader that
/// asks to write waits for itself.
///
/// ```
/// use zk_client::{Client, Op};
/// use zk_recipes::{Result, RwLock};
///
/// async fn replace_and_use(client: &Client) -> Result<()> {
///     let writer = RwLock::new(client, "/locks/index").write().await?;
///     writer.multi(&[Op::set_data("/index", "v2")]).await?;
///     let reader = writer.downgrade().await?;
///     // Other readers can join now, and no writer has come in between.
///     reader.release().await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct RwLock(LockDirectory);

impl RwLock {
    /// The lock whose contenders are the children of `path`, which is made when needed. Keep
    /// nothing else in it.
    pub fn new(client: &Client, path: &str) -> Self {
        Self(LockDirectory::new(client, path.into(), Marker::Write))
    }

    /// Writes `id` into our nodes, so that others can see who holds or waits.
    #[must_use]
    pub fn with_id(self, id: &str) -> Self {
        Self(LockDirectory { id: id.into(), ..self.0 })
    }

    /// Makes kazoo's unmodified `ReadLock` and `WriteLock` wait for us, by means of a second node.
    /// We wait for kazoo in any case.
    #[must_use]
    pub fn visible_to_kazoo(self) -> Self {
        Self(LockDirectory { is_visible_to_kazoo: true, ..self.0 })
    }

    /// Waits until every writer that came earlier has gone.
    pub async fn read(&self) -> Result<Guard> {
        self.readers().acquire().await
    }

    /// Takes a read lock if no writer holds the lock or waits for it.
    pub async fn try_read(&self) -> Result<Option<Guard>> {
        self.readers().try_acquire().await
    }

    /// Like [`read`](Self::read), for `timeout` at most. Zero tries once, if connected.
    pub async fn read_within(&self, timeout: Duration) -> Result<Option<Guard>> {
        self.readers().acquire_within(timeout).await
    }

    /// Waits until everyone who came earlier has gone.
    pub async fn write(&self) -> Result<WriteGuard> {
        Ok(self.writer(self.0.acquire().await?))
    }

    /// Takes the write lock if nobody holds the lock or waits for it.
    pub async fn try_write(&self) -> Result<Option<WriteGuard>> {
        Ok(self.0.try_acquire().await?.map(|guard| self.writer(guard)))
    }

    /// Like [`write`](Self::write), for `timeout` at most. Zero tries once, if connected.
    pub async fn write_within(&self, timeout: Duration) -> Result<Option<WriteGuard>> {
        Ok(self.0.acquire_within(timeout).await?.map(|guard| self.writer(guard)))
    }

    /// Who holds the lock and who waits, in order. A contender that is visible to kazoo counts once.
    pub async fn contenders(&self) -> Result<Vec<Contender>> {
        self.0.contenders(usize::MAX).await
    }

    fn readers(&self) -> LockDirectory {
        LockDirectory { marker: Marker::Read, ..self.0.clone() }
    }

    fn writer(&self, guard: Guard) -> WriteGuard {
        WriteGuard { guard, readers: self.readers() }
    }
}

/// A [`Guard`] of a write lock, which can become one of a read lock.
#[derive(Debug)]
#[must_use = "dropping a guard releases it"]
pub struct WriteGuard {
    guard: Guard,
    readers: LockDirectory,
}

impl WriteGuard {
    /// Becomes a reader with the same place in the queue and the same token, so that no writer gets
    /// in between. If this fails or is dropped, the lock is released.
    pub async fn downgrade(self) -> Result<Guard> {
        self.readers.take_over(self.guard).await
    }

    /// See [`Guard::release`].
    pub async fn release(self) -> Result<()> {
        self.guard.release().await
    }
}

impl Deref for WriteGuard {
    type Target = Guard;

    fn deref(&self) -> &Guard {
        &self.guard
    }
}

/// Gives up only the right to downgrade.
impl From<WriteGuard> for Guard {
    fn from(writer: WriteGuard) -> Self {
        writer.guard
    }
}
