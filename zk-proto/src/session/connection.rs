//! What belongs to one link, and is forgotten with it.

use std::{collections::VecDeque, time::Instant};

use super::event::Link;
use crate::{
    cause::Cause,
    sasl::Exchange,
    wire::{Deframer, OpCode, Packet, xid},
};

pub(super) struct Connection {
    pub(super) link: Link,
    /// For [`Session::handle_input`](crate::Session::handle_input); made on first use.
    pub(super) deframer: Option<Deframer>,
    /// Whole frames that wait for `poll_transmit`.
    pub(super) out: Vec<u8>,
    /// The frames whose replies are due, in order. Pings are kept apart.
    pub(super) awaited: VecDeque<Awaited>,
    /// When each unanswered ping was sent.
    pub(super) pings: VecDeque<Instant>,
    /// When the latest frame that keeps the session alive was sent.
    pub(super) last_sent: Instant,
    /// When the current phase began.
    pub(super) since: Instant,
    /// The SASL exchange, while a token is with the server.
    pub(super) exchange: Option<Box<dyn Exchange>>,
    /// How the handshake went, to be announced once the connection is ready.
    pub(super) granted: Cause,
    pub(super) read_only: bool,
    /// Whether to move to another server as soon as nothing is in flight.
    pub(super) leaving: bool,
    /// When to read the ensemble's config again.
    pub(super) config_due: Option<Instant>,
    pub(super) probes_sent: u32,
    pub(super) last_probe: Instant,
}

pub(super) struct Awaited {
    pub(super) xid: i32,
    pub(super) purpose: Purpose,
    pub(super) sent_at: Instant,
    /// The code of a reply that overtook older ones, held until their turn has passed.
    pub(super) early: Option<i32>,
}

impl Awaited {
    /// The server answers auth and SASL packets without restarting the session's clock.
    pub(super) fn keeps_session_alive(&self) -> bool {
        self.xid != xid::AUTH && self.purpose != Purpose::Own(OpCode::Sasl)
    }
}

/// What a frame was sent for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The application's next request.
    Request,
    /// Its next so many reads, as one multi-read.
    Reads(u16),
    /// Something of the session's own.
    Own(OpCode),
}

impl Purpose {
    /// How many of the application's requests the frame carries.
    pub(super) fn requests(self) -> usize {
        match self {
            Self::Request => 1,
            Self::Reads(count) => count.into(),
            Self::Own(_) => 0,
        }
    }
}

impl Connection {
    pub(super) fn new(link: Link, now: Instant) -> Self {
        Self {
            link,
            deframer: None,
            out: Vec::new(),
            awaited: VecDeque::new(),
            pings: VecDeque::new(),
            last_sent: now,
            since: now,
            exchange: None,
            granted: Cause::Established,
            read_only: false,
            leaving: false,
            config_due: None,
            probes_sent: 0,
            last_probe: now,
        }
    }

    /// Queues a packet of the session's own.
    pub(super) fn send(&mut self, now: Instant, xid: i32, packet: &Packet<'_>) {
        packet.encode(xid, &mut self.out);
        match packet {
            Packet::Ping => self.pings.push_back(now),
            _ => self.expect(now, xid, Purpose::Own(packet.opcode())),
        }
    }

    #[inline]
    pub(super) fn expect(&mut self, now: Instant, xid: i32, purpose: Purpose) {
        let awaited = Awaited { xid, purpose, sent_at: now, early: None };
        if awaited.keeps_session_alive() {
            self.last_sent = now;
        }
        self.awaited.push_back(awaited);
    }

    /// The opcode of the oldest unanswered frame, if that is one of the session's own.
    pub(super) fn oldest_own(&self) -> Option<OpCode> {
        match self.awaited.front()?.purpose {
            Purpose::Own(op) => Some(op),
            _ => None,
        }
    }
}
