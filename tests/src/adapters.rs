//! Clients on either runtime, for tests that block.

use std::sync::LazyLock;
use std::thread;

use zk_smol::{Client, Config, Result, Smol, Wait};
use zk_tokio::Tokio;

use crate::wait::PATIENCE;

/// The runtime that runs a client's driver.
#[derive(Clone, Copy, Debug)]
pub enum Adapter {
    /// `zk-tokio`.
    Tokio,
    /// `zk-smol`.
    Smol,
}

/// Both adapters, for a test to loop over.
pub const ADAPTERS: [Adapter; 2] = [Adapter::Tokio, Adapter::Smol];

impl Adapter {
    /// Starts a client without waiting for a session. Each adapter runs all its drivers on one thread.
    pub fn start(self, config: Config) -> Result<Client> {
        static TOKIO: LazyLock<Tokio> = LazyLock::new(|| {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            let handle = runtime.handle().clone();
            thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
            handle.into()
        });
        match self {
            Self::Tokio => Client::start(TOKIO.clone(), config),
            Self::Smol => Client::start(Smol::global(), config),
        }
    }

    /// Starts a client, and waits until it has a session or has given up.
    pub fn try_connect(self, config: Config) -> Result<Client> {
        let client = self.start(config)?;
        finish(client.connected()).map(|()| client)
    }

    /// Like [`try_connect`](Self::try_connect), but panics on an error.
    #[track_caller]
    pub fn connect(self, config: Config) -> Client {
        self.try_connect(config).unwrap()
    }
}

/// Like `wait`, but a hang fails the test.
#[track_caller]
pub fn finish<T>(future: impl Future<Output = T>) -> T {
    let timeout = async {
        smol::Timer::after(PATIENCE).await;
        None
    };
    smol::future::or(async { Some(future.await) }, timeout).wait().expect("no outcome in time")
}
