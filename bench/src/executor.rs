//! The two async runtimes, behind one type.

use anyhow::Result;
use futures_util::future::Either;

#[derive(Clone, Copy)]
pub(crate) enum Executor {
    Tokio,
    Smol,
}

impl Executor {
    /// Runs `work` as a task, so that with one thread it shares that thread with the client's own
    /// tasks. smol takes its number of threads from `SMOL_THREADS` instead.
    pub(crate) fn run(
        self,
        threads: usize,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<()> {
        match self {
            Self::Tokio => {
                let mut builder = match threads {
                    1 => tokio::runtime::Builder::new_current_thread(),
                    _ => tokio::runtime::Builder::new_multi_thread(),
                };
                let runtime = builder.worker_threads(threads).enable_all().build()?;
                runtime.block_on(runtime.spawn(work))?
            }
            // Unlike `smol::block_on`, this leaves the reactor to the executor's threads.
            Self::Smol => futures_lite::future::block_on(smol::spawn(work)),
        }
    }

    pub(crate) fn spawn(
        self,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> impl Future<Output = Result<()>> {
        match self {
            Self::Tokio => {
                let task = tokio::spawn(work);
                Either::Left(async { task.await? })
            }
            Self::Smol => Either::Right(smol::spawn(work)),
        }
    }
}
