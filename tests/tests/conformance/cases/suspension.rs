//! Time in which the machine was suspended, which its monotonic clock leaves out.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_lite::future::poll_once;
use zk_client::{BoxFuture, Cause, Client, Runtime, Transport};
use zk_recipes::{Hold, Mutex as Lock};

use crate::rig::{Expect, ExpectResult, Fixture, cases};

cases![a_short_suspension_shortens_the_lease, a_long_suspension_ends_a_hold_at_once];

fn a_short_suspension_shortens_the_lease(t: &Fixture) {
    let (client, suspended) = suspendable(t);
    let lease = client.hold_lease();
    let before = lease.valid_until().unwrap();
    t.proxy.partition();
    *suspended.lock().unwrap() = Duration::from_secs(100);
    assert_eq!(lease.valid_until(), Some(before - Duration::from_secs(100)));
}

fn a_long_suspension_ends_a_hold_at_once(t: &Fixture) {
    let (client, suspended) = suspendable(t);
    let guard = Lock::new(&client, "/lock").lock().resolves().unwrap();
    let mut doubt = Box::pin(guard.in_doubt());
    assert_eq!(poll_once(&mut doubt).resolves(), None);
    *suspended.lock().unwrap() = Duration::from_secs(3600);
    assert!(!guard.is_held());
    assert_ne!(doubt.resolves(), Hold::Held);
    // Waiting for the loss looks at no clock, so the driver has to notice by itself.
    guard.lost().resolves();
    assert_eq!(client.status().cause, Cause::ExpiredLocally);
}

/// A client whose own timers are minutes away, and the time that its machine has been suspended.
fn suspendable(t: &Fixture) -> (Client, Arc<Mutex<Duration>>) {
    let suspended = Arc::<Mutex<Duration>>::default();
    let runtime = Suspendable { inner: t.client.runtime().clone(), suspended: suspended.clone() };
    let config = t.config().session_timeout(Duration::from_secs(600));
    (Client::connect(runtime, config).ok(), suspended)
}

struct Suspendable {
    inner: Arc<dyn Runtime>,
    suspended: Arc<Mutex<Duration>>,
}

impl Runtime for Suspendable {
    fn now(&self) -> Instant {
        self.inner.now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        self.inner.sleep_until(deadline)
    }

    fn spawn(&self, task: BoxFuture<()>) {
        self.inner.spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.inner.spawn_blocking(job);
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        self.inner.resolve(name, port)
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        self.inner.connect(address)
    }

    fn time_suspended(&self) -> Duration {
        *self.suspended.lock().unwrap()
    }
}
