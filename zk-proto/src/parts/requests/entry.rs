//! What is kept about one request.

use std::{sync::Arc, time::Instant};

use super::{Effect, storage::Span};
use crate::opcode::{OpCode, Operations};
use crate::parts::{capabilities::Question, connection::Body, lease::RenewalStep};
use crate::{Bytes, Scope, Token, sasl::Exchange};

/// A request of the application's.
pub(crate) struct Submitted {
    pub(crate) token: Token,
    pub(crate) op: OpCode,
    /// All that the server must support, which for a multi includes its operations.
    pub(crate) needs: Operations,
    pub(crate) effect: Option<Box<Effect>>,
    /// Counts up with each request, so both queues are sorted by it.
    pub(super) number: u64,
    pub(super) scope: Scope,
    pub(super) span: Span,
    pub(crate) has_deadline: bool,
    /// Whether it has ended while it waited, and only holds its place in the queue.
    pub(super) is_withdrawn: bool,
}

pub(crate) struct InFlight {
    pub(crate) origin: Origin,
    /// The opcode of the frame, which for a batched read is that of a multi-read.
    pub(crate) op: OpCode,
    pub(crate) sent_at: Instant,
    /// How many requests were in flight when it was sent.
    pub(super) ahead: u32,
    /// The error code of a reply that overtook older ones.
    pub(crate) early_reply: Option<i32>,
    pub(crate) is_batched: bool,
    pub(super) xid: i32,
}

/// Who sent a request and, if the session did, what for.
pub(crate) enum Origin {
    Application(Submitted),
    /// A request of the application's that ended at its deadline. The server may still apply it,
    /// so its reply still has its effect.
    TimedOut {
        number: u64,
        effect: Option<Box<Effect>>,
    },
    SaslToken(Box<dyn Exchange>),
    /// The who-am-I that follows a SASL login which the mechanism could not confirm.
    ConfirmLogin,
    Credential,
    RestoreWatches,
    /// The listing that sets a child watch again after a recursive watch has overwritten it.
    RearmChildWatch(Arc<str>),
    ReleaseWatches,
    ReadConfig,
    /// The transaction ahead of a listing of the ephemeral nodes.
    SettleWrites,
    ListEphemerals,
    Question(Question),
    RenewLease(RenewalStep),
    CloseSession,
}

/// What the server said to one request.
#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) zxid: i64,
    pub(crate) err: i32,
    pub(crate) body: Body,
}

impl Answer {
    pub(crate) fn early(err: i32) -> Self {
        Self { zxid: 0, err, body: Body::Whole(Bytes::new()) }
    }
}
