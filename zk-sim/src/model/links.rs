use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::acl::Identities;
use super::wire::Writer;

/// One connection between a client and a server. Ids are never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

/// Something that a server does to a link.
///
/// The caller must act on every variant, so this is exhaustive on purpose.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// Sends one whole frame, or the answer to a four-letter word.
    Send(LinkId, Vec<u8>),
    /// Closes the link, after all that was sent on it. It is the last output of every link.
    Close(LinkId),
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) server: usize,
    /// `None` until the handshake.
    pub(super) session: Option<i64>,
    /// The session timeout that the handshake settles.
    pub(super) timeout: Duration,
    pub(super) has_read_only_flag: bool,
    pub(super) identities: Identities,
    /// The requests that are not yet answered. The first is always one for the leader.
    pub(super) queued: VecDeque<Queued>,
    pub(super) unread: Vec<u8>,
    /// Whether the client has closed the link. The server handles the unread bytes first.
    pub(super) ended: bool,
}

/// A request that waits its turn, because a server answers each link in order.
#[derive(Debug)]
pub(super) enum Queued {
    ForLeader,
    Read { xid: i32, opcode: i32, body: Vec<u8> },
}

/// The open links, and what is on its way to their clients.
#[derive(Debug, Default)]
pub(super) struct Links {
    opened: u64,
    pub(super) open: BTreeMap<LinkId, Link>,
    pub(super) outputs: VecDeque<Output>,
    /// Links whose handshake has just been answered, so that the bytes behind it can be read.
    pub(super) unblocked: VecDeque<LinkId>,
}

impl Links {
    pub(super) fn add(&mut self, server: usize) -> LinkId {
        self.opened += 1;
        let id = LinkId(self.opened);
        let link = Link {
            server,
            session: None,
            timeout: Duration::ZERO,
            has_read_only_flag: false,
            identities: Identities::default(),
            queued: VecDeque::new(),
            unread: Vec::new(),
            ended: false,
        };
        self.open.insert(id, link);
        id
    }

    pub(super) fn on_server(&self, server: usize) -> Vec<LinkId> {
        self.open.iter().filter(|(_, link)| link.server == server).map(|(id, _)| *id).collect()
    }

    /// Does nothing if the link has closed.
    pub(super) fn send(&mut self, link: LinkId, frame: Writer) {
        if self.open.contains_key(&link) {
            self.outputs.push_back(Output::Send(link, frame.finish()));
        }
    }
}
