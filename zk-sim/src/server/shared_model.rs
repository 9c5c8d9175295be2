//! The model behind a lock, with the real clock driving its timers.

use std::collections::HashMap;
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::model::{Ensemble, LinkId, Output};

/// What the server's threads share.
#[derive(Debug)]
pub(super) struct SharedModel {
    started: Instant,
    state: Mutex<State>,
    wake_timers: Condvar,
}

#[derive(Debug)]
struct State {
    model: Ensemble,
    /// Dropping a sender tells the link's writer to finish.
    outboxes: HashMap<LinkId, Sender<Vec<u8>>>,
    sockets: HashMap<LinkId, Arc<TcpStream>>,
    timers_wake_at: Duration,
    stopped: bool,
}

impl SharedModel {
    pub(super) fn new(model: Ensemble) -> Self {
        let state = State {
            model,
            outboxes: HashMap::new(),
            sockets: HashMap::new(),
            timers_wake_at: Duration::MAX,
            stopped: false,
        };
        Self { started: Instant::now(), state: Mutex::new(state), wake_timers: Condvar::new() }
    }

    pub(super) fn with_model<T>(&self, action: impl FnOnce(&mut Ensemble) -> T) -> T {
        let mut state = self.lock();
        state.model.advance(self.started.elapsed());
        let result = action(&mut state.model);
        state.flush();
        if state.model.next_deadline().is_some_and(|at| at < state.timers_wake_at) {
            self.wake_timers.notify_one();
        }
        result
    }

    /// Opens a link for a new socket. Returns `None` if the server is down or has stopped.
    pub(super) fn attach(&self, socket: Arc<TcpStream>, outbox: Sender<Vec<u8>>) -> Option<LinkId> {
        let mut state = self.lock();
        if state.stopped {
            return None;
        }
        let link = state.model.connect(0)?;
        state.sockets.insert(link, socket);
        state.outboxes.insert(link, outbox);
        Some(link)
    }

    /// Forgets a socket whose threads have ended, so that `stop` need not shut it down.
    pub(super) fn detach(&self, link: LinkId) {
        self.lock().sockets.remove(&link);
    }

    /// Runs the model's timers as they fall due, until the server stops.
    pub(super) fn run_timers(&self) {
        let mut state = self.lock();
        while !state.stopped {
            let now = self.started.elapsed();
            state.model.advance(now);
            state.flush();
            state.timers_wake_at = state.model.next_deadline().unwrap_or(Duration::MAX);
            let sleep = state.timers_wake_at.saturating_sub(now);
            let woken = self.wake_timers.wait_timeout(state, sleep);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub(super) fn stop(&self) {
        let mut state = self.lock();
        state.stopped = true;
        state.outboxes.clear();
        state.sockets.values().for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        self.wake_timers.notify_one();
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.lock().stopped
    }

    /// Ignores poison, so that the server still stops after an assertion fails in `Server::model`.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn flush(&mut self) {
        while let Some(output) = self.model.poll_output() {
            match output {
                Output::Send(link, frame) => {
                    if let Some(outbox) = self.outboxes.get(&link) {
                        // This fails only if the client has disconnected, so the frame is not
                        // needed.
                        _ = outbox.send(frame);
                    }
                }
                Output::Close(link) => _ = self.outboxes.remove(&link),
            }
        }
    }
}
