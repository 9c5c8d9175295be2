//! The part that a server plays in the ensemble, and what servers send to each other.
//!
//! As in ZooKeeper, a *learner* is a follower or an observer, and its *master* is the server that
//! it learns from: the leader, or a follower that acts as an observer master.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::acl::Identities;
use super::links::LinkId;
use super::sessions::SessionTracker;
use super::wire::{Code, Writer};

#[derive(Debug)]
pub(super) enum Role {
    /// It is in no quorum and knows it, so it hangs up on clients.
    Looking,
    Leader(SessionTracker),
    Learner(Learner),
    /// The others have gone on without it, and it will notice at `until`. Until then it answers
    /// what needs no other server. A deposed leader still has its own view of the sessions.
    Abandoned {
        until: Duration,
        tracker: Option<SessionTracker>,
    },
}

/// A learner's connection to its master. As with TCP, each direction keeps its order, and holds
/// its messages for as long as it is blocked.
#[derive(Debug)]
pub(super) struct Learner {
    pub(super) master: usize,
    pub(super) to_master: Channel<ToMaster>,
    pub(super) from_master: Channel<FromMaster>,
    /// The sessions that were active since the master's last ping.
    pub(super) touches: Touches,
}

#[derive(Debug)]
pub(super) struct Channel<T> {
    pub(super) messages: VecDeque<T>,
    pub(super) stalled_since: Option<Duration>,
}

/// Session ids, each with the timeout of the connection that it was active on.
pub(super) type Touches = BTreeMap<i64, Duration>;

#[derive(Debug)]
pub(super) enum ToMaster {
    /// The answer to a ping. No other message restarts a session's clock, apart from a handshake.
    Touches(Touches),
    Request(Origin, LeaderRequest),
}

#[derive(Debug)]
pub(super) enum FromMaster {
    Ping,
    Commit(i64),
    Answer(Origin, Answer),
}

/// Where a request came from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin {
    pub(super) server: usize,
    pub(super) link: LinkId,
    pub(super) session: i64,
    pub(super) xid: i32,
}

/// A request that only the leader can answer.
#[derive(Debug)]
pub(super) enum LeaderRequest {
    OpenSession { timeout: Duration },
    ResumeSession { timeout: Duration },
    Write { opcode: i32, body: Vec<u8>, identities: Identities },
    Sync,
    CloseSession,
}

/// What the server that took a [`LeaderRequest`] is to do on the client's link.
#[derive(Debug)]
pub(super) enum Answer {
    SessionOpened(i64),
    SessionResumed(i64),
    SessionExpired,
    Reply(Writer),
    /// Go on with the link's next request.
    NoReply,
    ReplyAndClose(Writer),
    Close,
}

/// What waits at the leader for a quorum.
#[derive(Debug)]
pub(super) enum Proposal {
    Request(Origin, LeaderRequest),
    /// A write whose session is closing or has moved. Its failure is a transaction too.
    Refusal {
        origin: Origin,
        code: Code,
        /// How many operations it has, if it is a multi.
        multi_length: Option<usize>,
    },
    Expiry(i64),
}

impl Role {
    pub(super) fn learner(&self) -> Option<&Learner> {
        if let Self::Learner(learner) = self { Some(learner) } else { None }
    }

    pub(super) fn learner_mut(&mut self) -> Option<&mut Learner> {
        if let Self::Learner(learner) = self { Some(learner) } else { None }
    }

    /// The session clocks of a server that believes that it leads.
    pub(super) fn tracker_mut(&mut self) -> Option<&mut SessionTracker> {
        match self {
            Self::Leader(tracker) | Self::Abandoned { tracker: Some(tracker), .. } => Some(tracker),
            _ => None,
        }
    }
}

impl Learner {
    pub(super) fn new(master: usize) -> Self {
        Self {
            master,
            to_master: Channel { messages: VecDeque::new(), stalled_since: None },
            from_master: Channel { messages: VecDeque::new(), stalled_since: None },
            touches: Touches::new(),
        }
    }

    /// Since when one of the directions has passed nothing.
    pub(super) fn stalled_since(&self) -> Option<Duration> {
        self.to_master.stalled_since.into_iter().chain(self.from_master.stalled_since).min()
    }
}
