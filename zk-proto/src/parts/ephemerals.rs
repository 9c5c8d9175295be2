//! How much room the paths of the session's ephemeral nodes take.
//!
//! From 3.6, the end of a session is one transaction that lists all these paths. The server never
//! checks its size. If the transaction is too large to be read back, the followers lose their leader,
//! and no server can restart.
//!
//! The session does not learn of every deletion, so it adds up only what it creates. When that sum
//! reaches the limit, the next create waits while the server lists the nodes that really exist.

use super::connection::Body;
use crate::transaction_size::ALLOWED_EXCESS;
use crate::{Config, Error, ErrorKind, Result};

pub(crate) struct Ephemerals {
    limit: usize,
    /// The paths take no more bytes than this, unless it has reached the limit.
    counted: usize,
    is_listing: bool,
}

impl Ephemerals {
    pub(crate) fn new(config: &Config) -> Self {
        let limit = config.limits.request_frame + ALLOWED_EXCESS;
        // A session that was resumed from another process may own any number.
        let counted = if config.resume.is_some() { limit } else { 0 };
        Self { limit, counted, is_listing: false }
    }

    /// Whether the application's requests wait for a listing.
    #[inline]
    pub(crate) fn is_listing(&self) -> bool {
        self.is_listing
    }

    /// Adds new paths of so many bytes to the count, if they surely fit. Otherwise this gives `false`,
    /// and requests wait until the session has sent a listing and had its reply.
    ///
    /// A server that cannot list the nodes does not put them into one transaction either, so there
    /// all fit. They count all the same, since the session may move on to an upgraded member.
    pub(crate) fn try_add(&mut self, bytes: usize, can_list: bool) -> bool {
        self.is_listing = can_list && self.check(bytes).is_err();
        if !self.is_listing {
            self.counted = self.limit.min(self.counted + bytes);
        }
        !self.is_listing
    }

    /// The listing is encoded as the transaction is, so its length is all that counts.
    pub(crate) fn on_listing(&mut self, err: i32, body: &Body) {
        self.is_listing = false;
        if err == 0 {
            self.counted = body.len();
        }
    }

    pub(crate) fn on_link_closed(&mut self) {
        self.is_listing = false;
    }

    pub(crate) fn check(&self, bytes: usize) -> Result<()> {
        if self.counted + bytes <= self.limit {
            return Ok(());
        }
        Err(Error::new(ErrorKind::RequestTooLarge).with_detail(format!(
            "the paths of this session's ephemeral nodes would take {} bytes, and a server cannot \
             end a session in which they take over {}; spread them over more sessions, or raise \
             max_request_frame if it is below the servers' jute.maxbuffer",
            self.counted + bytes,
            self.limit
        )))
    }
}
