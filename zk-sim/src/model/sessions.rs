use std::collections::BTreeMap;
use std::time::Duration;

use super::deadlines::Deadlines;

/// Real ids start with the number of the server that issued them.
const FIRST_ID: i64 = 0x0100_0000_0000_0001;

#[derive(Debug)]
pub(super) struct Session {
    pub(super) timeout: Duration,
    /// The server that it last connected to, and the only one through which it may write.
    pub(super) owner: usize,
    pub(super) isolated: bool,
    pub(super) loses_next_reply: bool,
}

/// The live sessions, as the leader knows them.
#[derive(Debug)]
pub(super) struct Sessions {
    next_id: i64,
    pub(super) live: BTreeMap<i64, Session>,
    pub(super) expiries: Deadlines<i64>,
}

impl Sessions {
    pub(super) fn new(tick: Duration) -> Self {
        Self { next_id: FIRST_ID, live: BTreeMap::new(), expiries: Deadlines::new(tick) }
    }

    pub(super) fn open(&mut self, owner: usize, timeout: Duration) -> i64 {
        let id = self.next_id;
        self.next_id += 1;
        self.live.insert(id, Session { timeout, owner, isolated: false, loses_next_reply: false });
        id
    }

    pub(super) fn touch(&mut self, id: i64, now: Duration) {
        if let Some(session) = self.live.get(&id) {
            self.expiries.set(id, now + session.timeout);
        }
    }

    pub(super) fn touch_all(&mut self, now: Duration) {
        for (id, session) in &self.live {
            self.expiries.set(*id, now + session.timeout);
        }
    }

    /// Returns whether the session was live.
    pub(super) fn end(&mut self, id: i64) -> bool {
        self.expiries.remove(&id);
        self.live.remove(&id).is_some()
    }
}

/// As in ZooKeeper, the password is derived from the id. It catches a wrong id, and is not secret.
pub(super) fn password(session: i64) -> [u8; 16] {
    const SCRAMBLE: i128 = 0x2545_F491_4F6C_DD1D_9E37_79B9_7F4A_7C15;
    i128::from(session).wrapping_mul(SCRAMBLE).to_be_bytes()
}
