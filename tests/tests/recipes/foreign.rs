//! The one Curator process and the one kazoo process that all tests share.

use std::sync::{LazyLock, Mutex, PoisonError};

use zk_tests::{Peer, Server, wait_until};

static CURATOR: LazyLock<Mutex<Peer>> =
    LazyLock::new(|| Peer::java("Contender", &[&Server::shared().hosts()]).into());
static KAZOO: LazyLock<Mutex<Peer>> =
    LazyLock::new(|| Peer::python("contender.py", &[&Server::shared().hosts()]).into());

/// One recipe of another library, on one path. The peers' sources list the kinds.
pub(crate) struct Foreign {
    peer: &'static Mutex<Peer>,
    subject: String,
}

pub(crate) type Library = fn(&str, &str) -> Foreign;

pub(crate) fn curator(kind: &str, path: &str) -> Foreign {
    Foreign { peer: &CURATOR, subject: format!("{kind} {path}") }
}

pub(crate) fn kazoo(kind: &str, path: &str) -> Foreign {
    Foreign { peer: &KAZOO, subject: format!("{kind} {path}") }
}

impl Foreign {
    #[track_caller]
    pub(crate) fn ask(&self, verb: &str, argument: &str) -> String {
        let mut peer = self.peer.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = peer.ask(format!("{verb} {} {argument}", self.subject).trim_end());
        assert!(!answer.starts_with("failed"), "{verb} {}: {answer}", self.subject);
        answer
    }

    /// Whether it gets the lock at once. It does not keep it.
    pub(crate) fn can_lock(&self) -> bool {
        self.ask("try", "").parse().unwrap()
    }

    /// Starts to contend, and holds on until [`release`](Self::release).
    pub(crate) fn contend(&self) {
        self.ask("hold", "");
    }

    pub(crate) fn hold(&self) {
        self.contend();
        self.await_stage("held");
    }

    pub(crate) fn release(&self) {
        self.ask("release", "");
        self.await_stage("done");
    }

    /// `waiting`, `held` or `done`.
    pub(crate) fn stage(&self) -> String {
        self.ask("stage", "")
    }

    #[track_caller]
    pub(crate) fn await_stage(&self, stage: &str) {
        wait_until(&format!("{} to be {stage}", self.subject), || self.stage() == stage);
    }
}
