//! Telling our own ephemeral node from others that have had its name, or will.

use std::ops::RangeInclusive;

use zk_client::{Client, SessionId, Stat};

#[derive(Clone, Debug)]
pub(super) struct NodeIdentity {
    owner: Option<SessionId>,
    /// The transactions that may have created the node. The session's other nodes of this name are
    /// older or newer, since those who want one name take turns.
    czxids: RangeInclusive<i64>,
}

impl NodeIdentity {
    /// For a node that `session` has yet to create.
    pub(super) fn before_create(session: &Client) -> Self {
        Self { owner: session.session_id(), czxids: session.stats().last_zxid + 1..=i64::MAX }
    }

    /// Takes the news that the node exists, with its `czxid` if that came with it.
    pub(super) fn note_created(&mut self, session: &Client, czxid: Option<i64>) {
        let last_zxid = session.stats().last_zxid;
        match czxid {
            Some(czxid) => self.set_czxid(czxid),
            // A session that has been renewed counts its transactions from the start again.
            None if session.session_id() != self.owner => {}
            None => self.czxids = *self.czxids.start()..=last_zxid,
        }
    }

    pub(super) fn czxid(&self) -> Option<i64> {
        Some(*self.czxids.start()).filter(|first| first == self.czxids.end())
    }

    pub(super) fn set_czxid(&mut self, czxid: i64) {
        self.czxids = czxid..=czxid;
    }

    pub(super) fn matches(&self, stat: &Stat) -> bool {
        self.owner.is_some()
            && stat.ephemeral_owner == self.owner
            && self.czxids.contains(&stat.czxid)
    }
}
