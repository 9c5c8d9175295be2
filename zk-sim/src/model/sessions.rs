use std::collections::BTreeMap;
use std::time::Duration;

use super::deadlines::Deadlines;

#[derive(Debug)]
pub(super) struct Session {
    /// The timeout that it was opened with. Only this one is in the log, so a new leader knows
    /// nothing of a timeout that was granted on a resume.
    pub(super) first_timeout: Duration,
    /// The server that it last connected to, and the only one through which it may write.
    pub(super) owner: usize,
    /// When its newest request was committed. Only Keeper keeps track of that.
    pub(super) last_commit: Duration,
    pub(super) isolated: bool,
    pub(super) loses_next_reply: bool,
    /// Whether a leader has called it expired, without the quorum to commit that.
    pub(super) was_called_expired: bool,
}

/// The sessions that are live according to the log.
#[derive(Debug)]
pub(super) struct Sessions {
    opened: i64,
    pub(super) live: BTreeMap<i64, Session>,
}

/// When a leader will expire each session.
#[derive(Clone, Debug)]
pub(super) struct SessionTracker {
    pub(super) expiries: Deadlines<i64>,
}

impl Sessions {
    pub(super) fn new() -> Self {
        Self { opened: 0, live: BTreeMap::new() }
    }

    pub(super) fn open(&mut self, owner: usize, first_timeout: Duration, now: Duration) -> i64 {
        self.opened += 1;
        // The first byte is the id of the server that issues it. Those ids count from 1.
        let id = (owner as i64 + 1) << 56 | self.opened;
        let session = Session {
            first_timeout,
            owner,
            last_commit: now,
            isolated: false,
            loses_next_reply: false,
            was_called_expired: false,
        };
        self.live.insert(id, session);
        id
    }
}

impl SessionTracker {
    pub(super) fn new(tick: Duration) -> Self {
        Self { expiries: Deadlines::new(tick) }
    }

    pub(super) fn track(&mut self, id: i64, timeout: Duration, now: Duration) {
        self.expiries.set(id, now + timeout);
    }

    /// Whether a session's clock is still running.
    pub(super) fn is_live(&self, id: i64, now: Duration) -> bool {
        self.expiries.get(&id).is_some_and(|expiry| now < expiry)
    }

    /// Restarts a session's clock. Returns false if that has already run out.
    pub(super) fn touch(&mut self, id: i64, timeout: Duration, now: Duration) -> bool {
        let is_live = self.is_live(id, now);
        if is_live {
            self.track(id, timeout, now);
        }
        is_live
    }
}

/// As in ZooKeeper, the password is derived from the id. It catches a wrong id, and is not secret.
pub(super) fn password(session: i64) -> [u8; 16] {
    const SCRAMBLE: i128 = 0x2545_F491_4F6C_DD1D_9E37_79B9_7F4A_7C15;
    i128::from(session).wrapping_mul(SCRAMBLE).to_be_bytes()
}
