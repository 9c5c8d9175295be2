//! A ZooKeeper client for tokio. Start with [`connect`]; the rest is on [`Client`].
//!
//! ```no_run
//! # async fn example() -> zk_tokio::Result<()> {
//! let client = zk_tokio::connect("localhost:2181").await?;
//! client.create("/greeting", "hello").await?;
//!
//! let (node, changed) = client.watch_data("/greeting").await?;
//! client.set_data_if("/greeting", "hi", node.stat.version).await?;
//! println!("{:?}", changed.await?.kind());
//! client.close().await
//! # }
//! ```

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod socket;
mod standby;

use std::{io, net::SocketAddr, time::Instant};

pub use tokio;
use tokio::{net::TcpStream, runtime::Handle, task::JoinHandle};
pub use zk_client::*;

use crate::socket::Socket;

/// Connects on the current tokio runtime, and waits until the session is ready.
///
/// `config` is a connect string such as `"a:2181,b:2181/app"`, or a [`Config`]. The runtime must
/// have its I/O and time drivers enabled, as `#[tokio::main]` does.
pub async fn connect(config: impl Into<Config>) -> Result<Client> {
    Client::connect(Tokio::current()?, config).await
}

/// The [`Runtime`] of a tokio runtime, for [`Client::start`] and [`Client::connect`].
///
/// ```no_run
/// use zk_tokio::{Client, Tokio, Wait};
///
/// fn connect_blocking(runtime: tokio::runtime::Handle) -> zk_tokio::Result<Client> {
///     Client::connect(Tokio::from(runtime), "localhost:2181").wait()
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Tokio(Handle);

impl Tokio {
    /// The runtime that the caller is running on.
    pub fn current() -> Result<Self> {
        Handle::try_current().map(Self).map_err(|_| {
            Error::new(ErrorKind::InvalidConfig).with_detail(
                "no tokio runtime is running here; name one with `Tokio::from(handle)`",
            )
        })
    }
}

impl From<Handle> for Tokio {
    fn from(handle: Handle) -> Self {
        Self(handle)
    }
}

impl Runtime for Tokio {
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        // A tokio timer panics if it is polled after its runtime has shut down, as by a thread in
        // `wait`. Inside a task of that runtime it is dropped instead, and the sleep ends early.
        let sleep = async move { tokio::time::sleep_until(deadline.into()).await };
        Box::pin(AbortOnDrop(standby::runtime_for_task(&self.0).spawn(sleep)).join())
    }

    fn spawn(&self, task: BoxFuture<()>) {
        standby::runtime_for_task(&self.0).spawn(standby::Task::new(task));
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.0.spawn_blocking(job);
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let name = name.to_owned();
        Box::pin(async move { Ok(tokio::net::lookup_host((name, port)).await?.collect()) })
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        Box::pin(async move {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            Ok(Box::new(Socket::new(socket)) as Box<dyn Transport>)
        })
    }
}

struct AbortOnDrop(JoinHandle<()>);

impl AbortOnDrop {
    async fn join(mut self) {
        _ = (&mut self.0).await;
    }
}

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}
