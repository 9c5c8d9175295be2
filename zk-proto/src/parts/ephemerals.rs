//! How much room the paths of the session's ephemeral nodes take.
//!
//! From 3.6, the end of a session is one transaction that lists all these paths. The server never
//! checks its size. One that it cannot read back drops the followers, and keeps it from restarting.
//!
//! The session does not learn of every deletion, so it adds up only what it creates. When that sum
//! reaches the limit, the next create waits while the server lists the nodes that really exist.

use super::connection::Body;
use crate::transaction_size::ALLOWED_EXCESS;
use crate::{Config, Error, ErrorKind, Result};

pub(crate) struct Ephemerals {
    limit: usize,
    /// The paths take no more bytes than this.
    at_most: usize,
    is_listing: bool,
}

impl Ephemerals {
    pub(crate) fn new(config: &Config) -> Self {
        let limit = config.limits.request_frame + ALLOWED_EXCESS;
        // A session that another process has handed over may own any number.
        let at_most = if config.resume.is_some() { limit } else { 0 };
        Self { limit, at_most, is_listing: false }
    }

    /// Whether the application's requests wait for a listing.
    #[inline]
    pub(crate) fn is_listing(&self) -> bool {
        self.is_listing
    }

    /// Counts paths of so many bytes in, and tells whether they surely fit. If they may not, they
    /// are not counted, and the session must send the listing.
    pub(crate) fn try_add(&mut self, bytes: usize) -> bool {
        self.is_listing = self.check(bytes).is_err();
        self.at_most += if self.is_listing { 0 } else { bytes };
        !self.is_listing
    }

    /// The listing is encoded as the transaction is, so its length is all that counts.
    pub(crate) fn on_listing(&mut self, err: i32, body: &Body) {
        self.is_listing = false;
        if err == 0 {
            self.at_most = body.len();
        }
    }

    pub(crate) fn on_link_closed(&mut self) {
        self.is_listing = false;
    }

    pub(crate) fn check(&self, bytes: usize) -> Result<()> {
        if self.at_most + bytes <= self.limit {
            return Ok(());
        }
        Err(Error::new(ErrorKind::RequestTooLarge).with_detail(format!(
            "the paths of this session's ephemeral nodes would take {} bytes, and a server cannot \
             end a session in which they take over {}; spread them over more sessions",
            self.at_most + bytes,
            self.limit
        )))
    }
}
