//! What is put off until the lock is released, because it could run for long or take the lock.

use std::task::Waker;

use zk_proto::ErrorKind;

use crate::{
    observe::{LogEntry, RequestSpan},
    spare_memory::is_too_much_to_keep,
};

#[derive(Default)]
pub(crate) struct Deferred {
    pub(crate) to_log: Vec<LogEntry>,
    pub(crate) to_close: Vec<(RequestSpan, Option<ErrorKind>)>,
    pub(crate) to_wake: Vec<Waker>,
}

impl Deferred {
    pub(crate) fn run(&mut self) {
        if !self.to_log.is_empty() || !self.to_close.is_empty() {
            self.tell_subscriber();
        }
        self.to_wake.drain(..).for_each(Waker::wake);
        if is_too_much_to_keep::<Waker>(self.to_wake.capacity()) {
            self.to_wake = Vec::new();
        }
    }

    #[cold]
    fn tell_subscriber(&mut self) {
        self.to_log.drain(..).for_each(|entry| entry.write());
        std::mem::take(&mut self.to_close).into_iter().for_each(|(span, error)| span.close(error));
    }
}
