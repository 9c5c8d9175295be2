//! Clients on either runtime, for tests that block.

use std::sync::LazyLock;
use std::thread;

use zk_smol::{Client, Config, Result, Smol, Wait};
use zk_tests::PATIENCE;
use zk_tokio::Tokio;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Adapter {
    Tokio,
    Smol,
}

pub(crate) const ADAPTERS: [Adapter; 2] = [Adapter::Tokio, Adapter::Smol];

impl Adapter {
    /// Each adapter runs all its drivers on one thread.
    pub(crate) fn start(self, config: Config) -> Result<Client> {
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

    pub(crate) fn try_connect(self, config: Config) -> Result<Client> {
        let client = self.start(config)?;
        finish(client.connected()).map(|()| client)
    }

    #[track_caller]
    pub(crate) fn connect(self, config: Config) -> Client {
        self.try_connect(config).unwrap()
    }
}

/// Like `wait`, but a hang fails the test.
#[track_caller]
pub(crate) fn finish<T>(future: impl Future<Output = T>) -> T {
    let timeout = async {
        smol::Timer::after(PATIENCE).await;
        None
    };
    smol::future::or(async { Some(future.await) }, timeout).wait().expect("no outcome in time")
}
