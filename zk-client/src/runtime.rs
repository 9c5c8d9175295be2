//! What the client needs from an async runtime.

use std::{
    hash::{BuildHasher, RandomState},
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use futures_io::{AsyncRead, AsyncWrite};

/// A boxed future that can move between threads.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Time, tasks and sockets. An adapter implements this, and nothing else.
pub trait Runtime: Send + Sync + 'static {
    /// The monotonic time.
    fn now(&self) -> Instant;

    /// Resolves once [`now`](Self::now) has reached `deadline`, or the runtime has shut down. May be
    /// called and polled from any thread.
    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()>;

    /// Runs a task to its end in the background. May be called from any thread, and in `Drop`.
    ///
    /// A driver that is dropped while it is connected, as when the runtime shuts down, spawns a last
    /// task, which sends what was queued. Run that task where it can still reach the server, or else
    /// drop it. If it is kept and never run, a thread that ends will wait 2 s for it.
    fn spawn(&self, task: BoxFuture<()>);

    /// Runs a job that may block, where it does not hold tasks up.
    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>);

    /// Looks up all addresses of a name, without a cache of its own.
    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>>;

    /// Opens a TCP connection, with `TCP_NODELAY` set.
    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>>;

    /// A fresh random number, for a session's seed and for unique names. A simulation draws it
    /// from its own seed.
    fn random(&self) -> u64 {
        RandomState::new().hash_one(())
    }

    /// The calendar time, for timestamps that are stored in nodes. No timer depends on it. A
    /// simulation gives its own.
    fn system_time(&self) -> SystemTime {
        SystemTime::now()
    }

    /// How long the machine has been suspended in all, where [`now`](Self::now) does not count that
    /// time. The servers' clocks run on meanwhile, so the client adds it to its own. The default
    /// asks the operating system. A simulation overrides it.
    fn time_suspended(&self) -> Duration {
        crate::suspension::total()
    }

    /// Whether [`time_suspended`](Self::time_suspended) can ever grow. If so, a client that holds a
    /// lease looks at it four times a second.
    fn can_be_suspended(&self) -> bool {
        true
    }
}

/// Lets one client's [`runtime`](crate::Client::runtime) start another.
impl<R: Runtime + ?Sized> Runtime for Arc<R> {
    fn now(&self) -> Instant {
        (**self).now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        (**self).sleep_until(deadline)
    }

    fn spawn(&self, task: BoxFuture<()>) {
        (**self).spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        (**self).spawn_blocking(job);
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        (**self).resolve(name, port)
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        (**self).connect(address)
    }

    fn random(&self) -> u64 {
        (**self).random()
    }

    fn system_time(&self) -> SystemTime {
        (**self).system_time()
    }

    fn time_suspended(&self) -> Duration {
        (**self).time_suspended()
    }

    fn can_be_suspended(&self) -> bool {
        (**self).can_be_suspended()
    }
}

/// A byte stream to a server. Dropping it closes it.
pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// Runs `job` on the runtime's blocking threads. Fails if it panics or is never run.
pub(crate) fn unblock<T: Send + 'static>(
    runtime: &dyn Runtime,
    job: impl FnOnce() -> T + Send + 'static,
) -> BoxFuture<io::Result<T>> {
    let (sender, receiver) = futures_channel::oneshot::channel();
    runtime.spawn_blocking(Box::new(move || _ = sender.send(job())));
    Box::pin(async {
        receiver.await.map_err(|_| io::Error::other("a blocking job did not finish"))
    })
}
