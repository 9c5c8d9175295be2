//! Watches that go on while the shell takes further commands.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use tokio::sync::oneshot;
use zk_tokio::{ErrorKind, Wait};

use crate::output::note;

#[derive(Default)]
pub(crate) struct Background {
    /// Each watched path, with a sender whose drop ends the work.
    watches: Vec<(String, WatchKind, oneshot::Sender<()>)>,
    pub(crate) printing: Printing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum WatchKind {
    Data,
    Children,
    Persistent,
    Recursive,
}

/// Whether events are printed, which `printwatches` decides. They are at first.
#[derive(Clone, Default)]
pub(crate) struct Printing {
    is_off: Arc<AtomicBool>,
}

impl Printing {
    pub(crate) fn is_on(&self) -> bool {
        !self.is_off.load(Ordering::Relaxed)
    }

    pub(crate) fn turn(&self, on: bool) {
        self.is_off.store(!on, Ordering::Relaxed);
    }
}

impl Background {
    pub(crate) fn start(
        &mut self,
        path: &str,
        kind: WatchKind,
        work: impl Future<Output = zk_tokio::Result<()>> + Send + 'static,
    ) {
        let (stopper, stopped) = oneshot::channel();
        self.watches.retain(|(.., stopper)| !stopper.is_closed());
        self.watches.push((path.into(), kind, stopper));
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

    /// Stops those of these kinds, or of all if none is given. Tells whether there was any.
    pub(crate) fn stop(&mut self, path: &str, kinds: &[WatchKind]) -> bool {
        let stopped = self.watches.extract_if(.., |(watched, kind, _)| {
            watched == path && (kinds.is_empty() || kinds.contains(kind))
        });
        stopped.filter(|(.., stopper)| !stopper.is_closed()).count() > 0
    }
}
