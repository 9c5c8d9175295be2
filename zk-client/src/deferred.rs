//! What is put off until the lock is released, because it could run for long or take the lock.

use std::task::Waker;

use zk_proto::{Cause, LinkError, State, Status};

use crate::spare_memory::is_too_much_to_keep;

#[derive(Default)]
pub(crate) struct Deferred {
    pub(crate) to_log: Vec<Status>,
    pub(crate) to_wake: Vec<Waker>,
}

impl Deferred {
    pub(crate) fn run(&mut self) {
        self.to_log.drain(..).for_each(|status| log_status(&status));
        self.to_wake.drain(..).for_each(Waker::wake);
        if is_too_much_to_keep::<Waker>(self.to_wake.capacity()) {
            self.to_wake = Vec::new();
        }
    }
}

fn log_status(Status { state, cause, session_id, server, .. }: &Status) {
    let expected = matches!(
        cause,
        Cause::Closed | Cause::Detached | Cause::Renewing | Cause::LinkLost(LinkError::Moving)
    );
    if *state == State::Connected || expected {
        tracing::debug!(?state, %cause, ?session_id, ?server, "session state changed");
    } else {
        tracing::warn!(?state, %cause, ?session_id, ?server, "session state changed");
    }
}
