//! A ZooKeeper client for smol. Start with [`connect`]; the rest is on [`Client`].
//!
//! ```no_run
//! # async fn example() -> zk_smol::Result<()> {
//! let client = zk_smol::connect("localhost:2181").await?;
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

use std::{
    io,
    net::{SocketAddr, TcpStream},
    sync::{Arc, Weak},
    time::Instant,
};

pub use smol;
use smol::{Async, Executor, Timer};
pub use zk_client::*;

use crate::socket::Socket;

/// Connects on smol's global executor, and waits until the session is ready.
///
/// `config` is a connect string such as `"a:2181,b:2181/app"`, or a [`Config`]. That executor has
/// a thread of its own, so blocking code can call `connect(..).wait()` with no other set-up.
pub async fn connect(config: impl Into<Config>) -> Result<Client> {
    Client::connect(Smol::global(), config).await
}

/// The [`Runtime`] of a smol executor, for [`Client::start`] and [`Client::connect`].
///
/// Make it from your own executor to keep the driver on the threads that its callers run on, which
/// saves a thread switch for each reply. Dropping that executor ends the session's requests, and
/// leaves the clean-up to the global one.
#[derive(Clone, Debug)]
pub struct Smol(Option<Weak<Executor<'static>>>);

impl Smol {
    /// The executor behind `smol::spawn`.
    pub fn global() -> Self {
        Self(None)
    }
}

impl From<&Arc<Executor<'static>>> for Smol {
    fn from(executor: &Arc<Executor<'static>>) -> Self {
        // The executor owns the driver, which owns this, so a strong reference would be a cycle.
        Self(Some(Arc::downgrade(executor)))
    }
}

impl Runtime for Smol {
    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep_until(&self, deadline: Instant) -> BoxFuture<()> {
        Box::pin(async move { _ = Timer::at(deadline).await })
    }

    fn spawn(&self, task: BoxFuture<()>) {
        match self.0.as_ref().and_then(Weak::upgrade) {
            Some(executor) => executor.spawn(task).detach(),
            None => smol::spawn(task).detach(),
        }
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        smol::unblock(job).detach();
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        Box::pin(smol::net::resolve((name.to_owned(), port)))
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Transport>>> {
        Box::pin(async move {
            let socket = Async::<TcpStream>::connect(address).await?;
            socket.get_ref().set_nodelay(true)?;
            Ok(Box::new(Socket::new(socket)) as Box<dyn Transport>)
        })
    }
}
