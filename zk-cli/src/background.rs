//! Watches that go on while the shell takes further commands.

use std::thread;

use tokio::sync::oneshot;
use zk_tokio::{ErrorKind, Wait};

use crate::output::note;

/// Each watched path, with a sender whose drop ends the work.
#[derive(Default)]
pub(crate) struct Background(Vec<(String, oneshot::Sender<()>)>);

impl Background {
    pub(crate) fn start(
        &mut self,
        path: &str,
        work: impl Future<Output = zk_tokio::Result<()>> + Send + 'static,
    ) {
        let (stopper, stopped) = oneshot::channel();
        self.0.retain(|(_, stopper)| !stopper.is_closed());
        self.0.push((path.into(), stopper));
        let until_stopped = async {
            tokio::select! {
                biased;
                _ = stopped => {}
                outcome = work => match outcome {
                    Err(error) if error.kind() != ErrorKind::Closed => {
                        note(format_args!("a watch has ended: {error}"));
                    }
                    _ => {}
                }
            }
        };
        // Not a task, since a blocked write would hold up the session's thread.
        thread::spawn(|| until_stopped.wait());
    }

    /// Whether there was any to stop.
    pub(crate) fn stop(&mut self, path: &str) -> bool {
        let stopped = self.0.extract_if(.., |(watched, _)| watched == path);
        stopped.filter(|(_, stopper)| !stopper.is_closed()).count() > 0
    }
}
