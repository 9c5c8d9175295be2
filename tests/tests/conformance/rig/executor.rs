//! A runtime for one case alone, so that the case can count its tasks and shut it down.

use std::sync::Arc;
use std::thread;

use zk_client::{Client, Config, Result};
use zk_smol::Smol;
use zk_tokio::Tokio;

#[derive(Clone, Copy)]
pub(super) enum Adapter {
    Tokio,
    Smol,
}

/// One worker thread. Dropping this drops all its tasks.
pub(crate) enum Executor {
    Tokio(tokio::runtime::Runtime),
    Smol { executor: Arc<smol::Executor<'static>>, _stop: smol::channel::Sender<()> },
}

impl Executor {
    pub(super) fn new(adapter: Adapter) -> Self {
        match adapter {
            Adapter::Tokio => {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                Self::Tokio(builder.worker_threads(1).enable_all().build().unwrap())
            }
            Adapter::Smol => {
                let executor = Arc::new(smol::Executor::new());
                let (worker, (_stop, stopped)) = (executor.clone(), smol::channel::bounded(1));
                thread::spawn(move || smol::block_on(worker.run(stopped.recv())));
                Self::Smol { executor, _stop }
            }
        }
    }

    pub(crate) fn start(&self, config: Config) -> Result<Client> {
        match self {
            Self::Tokio(runtime) => Client::start(Tokio::from(runtime.handle().clone()), config),
            Self::Smol { executor, .. } => Client::start(Smol::from(executor), config),
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        match self {
            Self::Tokio(runtime) => runtime.metrics().num_alive_tasks() == 0,
            Self::Smol { executor, .. } => executor.is_empty(),
        }
    }
}
