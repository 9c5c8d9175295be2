//! What a workload is given.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use futures_lite::FutureExt;
use zk_tests::MemberKind::{self, Observer, Voter};
use zk_tokio::{Client, Config, Error, ErrorKind, Result, Wait};

use crate::adapters::Adapters;

pub(crate) const MEMBERS: [MemberKind; 4] = [Voter, Voter, Voter, Observer];
pub(crate) const SERVERS: usize = MEMBERS.len();
pub(crate) const SESSION_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Context {
    hosts: String,
    adapters: Adapters,
    partitioned: AtomicBool,
    healed: AtomicBool,
    failed: AtomicBool,
}

impl Context {
    pub(crate) fn new(hosts: String) -> Self {
        let [partitioned, healed, failed] = Default::default();
        Self { hosts, adapters: Adapters::new(), partitioned, healed, failed }
    }

    /// A client that goes through the proxies and renews its session: on tokio for an even `index`,
    /// and on smol for an odd one.
    pub(crate) fn connect(&self, index: usize) -> Client {
        self.adapters.connect(index, config(&self.hosts))
    }

    /// Like [`connect`](Self::connect), and knows only the server at `index`.
    pub(crate) fn connect_to(&self, index: usize) -> Client {
        self.adapters.connect(index, config(self.host(index)))
    }

    /// The proxy of the server at `index`, as a connect string.
    pub(crate) fn host(&self, index: usize) -> &str {
        self.hosts.split(',').nth(index).unwrap()
    }

    /// Runs `work` on `count` threads, and collects what they return.
    pub(crate) fn workers<T: Send>(
        &self,
        count: usize,
        work: impl Fn(usize) -> T + Sync,
    ) -> Vec<T> {
        let work = |index| {
            let result = panic::catch_unwind(AssertUnwindSafe(|| work(index)));
            result.inspect_err(|_| self.failed.store(true, Ordering::SeqCst))
        };
        thread::scope(|scope| {
            let threads: Vec<_> =
                (0..count).map(|index| scope.spawn(move || work(index))).collect();
            let results = threads.into_iter().map(|thread| thread.join().and_then(|result| result));
            results
                .map(|result| result.unwrap_or_else(|cause| panic::resume_unwind(cause)))
                .collect()
        })
    }

    /// Whether the present fault is one between the servers.
    pub(crate) fn are_servers_partitioned(&self) -> bool {
        self.partitioned.load(Ordering::SeqCst)
    }

    pub(crate) fn set_servers_partitioned(&self, partitioned: bool) {
        self.partitioned.store(partitioned, Ordering::SeqCst);
    }

    /// Whether the last fault is over and all servers serve. Sessions may still be about to expire.
    pub(crate) fn is_healed(&self) -> bool {
        self.healed.load(Ordering::SeqCst)
    }

    pub(crate) fn declare_healed(&self) {
        self.healed.store(true, Ordering::SeqCst);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failed.load(Ordering::SeqCst)
    }
}

/// Repeats a request for as long as it fails with its connection or its session.
#[track_caller]
pub(crate) fn retry_interrupted<T, F: Future<Output = Result<T>>>(
    mut request: impl FnMut() -> F,
) -> T {
    loop {
        if let Some(value) = unless_interrupted(request().wait()) {
            return value;
        }
    }
}

/// `None` if the connection or the session was lost. Any other error fails the run.
#[track_caller]
pub(crate) fn unless_interrupted<T>(result: Result<T>) -> Option<T> {
    match result {
        Err(error) if is_interruption(&error) => None,
        result => Some(result.unwrap()),
    }
}

pub(crate) fn is_interruption(error: &Error) -> bool {
    error.kind().is_connection_loss() || error.kind() == ErrorKind::SessionExpired
}

/// Makes sure of a persistent node whose parent exists.
pub(crate) fn ensure(client: &Client, path: &str) {
    retry_interrupted(async || match client.create(path, "").await {
        Err(error) if error.kind() == ErrorKind::NodeExists => Ok(()),
        created => created.map(drop),
    });
}

/// Waits for a future, but drops it after `limit`.
pub(crate) fn within<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    let timeout = async {
        smol::Timer::after(limit).await;
        None
    };
    // The timer goes first, or its wake-up would make up for one that the client had lost.
    timeout.or(async { Some(future.await) }).wait()
}

/// A random pause, which paces a workload and shifts it against the others.
pub(crate) fn pause() -> Duration {
    Duration::from_millis(fastrand::u64(..200))
}

fn config(hosts: &str) -> Config {
    Config::new(hosts).session_timeout(SESSION_TIMEOUT).renew_session(true)
}
