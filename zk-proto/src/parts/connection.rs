//! The current link: how far it has come, its bytes in both directions, and its pings.
//!
//! ```text
//! Waiting -> Resolving -> Connecting -> Handshaking -> Authenticating -> Restoring -> Ready
//! ```
//!
//! Any phase can go back to `Waiting`, and an IP address skips `Resolving`. The application's
//! requests flow only in `Ready`, so none overtakes the credentials or the watches.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{mem, net::SocketAddr};

use bytes::{Buf, Bytes, BytesMut};

use super::{lifecycle::Accepted, requests::MOST_READS};
use crate::wire::{ConnectRequest, ConnectResponse, Deframer, Frame, Packet, ReplyHeader, xid};
use crate::{Action, ErrorKind, Host, Link, LinkError, Response, Stats};
use crate::{config::DEFAULT_MAX_BUFFER, wire::OpCode};

/// Keeps idle connections alive through load balancers, however long the session timeout is.
const LONGEST_PING_INTERVAL: Duration = Duration::from_secs(10);
/// A write takes no more requests once it is this long. What stays queued can still be reported as
/// not sent, and a ping waits behind no more than one write.
const WRITE_SIZE: usize = 64 << 10;
/// The length and the xid of the reply to a ping.
const PONG_START: [u8; 8] = [0, 0, 0, 16, 0xff, 0xff, 0xff, 0xfe];
const NOT_ZOOKEEPER: LinkError =
    LinkError::Protocol("no ZooKeeper handshake (is this a TLS port, or another service?)");
pub(crate) const OUT_OF_TURN: LinkError = LinkError::Protocol("a reply out of turn");

/// An error means that the link must be given up.
pub(crate) type LinkResult<T = ()> = Result<T, LinkError>;

pub(crate) enum Phase {
    /// There is no link.
    Waiting,
    Resolving,
    Connecting,
    Handshaking {
        sent_at: Instant,
    },
    Authenticating(Accepted),
    /// The credentials and the watches are sent, and not all acknowledged yet.
    Restoring(Accepted),
    Ready {
        since: Instant,
    },
}

/// A frame from the server.
pub(crate) enum Incoming {
    /// The answer to the handshake that was sent at this time.
    Handshake(Bytes, Instant),
    Notification(ReplyHeader, Bytes),
    Reply(ReplyHeader, Body),
}

/// What follows a reply's header.
#[derive(Clone)]
pub(crate) enum Body {
    Whole(Bytes),
    /// The frame had this length, which is over the limit.
    Skipped(usize),
}

impl Body {
    pub(crate) fn bytes(&self) -> Option<&Bytes> {
        if let Self::Whole(bytes) = self { Some(bytes) } else { None }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.len(),
            Self::Skipped(len) => *len,
        }
    }

    /// The response, unless the reply was an error, was skipped, or is malformed.
    pub(crate) fn decode(&self, op: OpCode) -> Option<Response> {
        Response::decode(op, self.bytes()?).ok()
    }
}

pub(crate) struct Connection {
    reply_limit: usize,
    link: Link,
    phase: Phase,
    input: Deframer,
    /// Whole frames that the embedder has not taken yet.
    output: Vec<u8>,
    /// Holds what the embedder was given, and is reused once the embedder has dropped that.
    transmitted: BytesMut,
    /// When each unanswered ping was sent.
    pings: VecDeque<Instant>,
    /// When the latest frame that keeps the session alive was sent.
    last_sent: Instant,
    /// When the server last answered anything. Notifications do not count, because they also flow
    /// when the server no longer hears the client.
    last_heard: Instant,
    /// Whether the large frame that is being received seems to have a false length.
    is_swallowing_replies: bool,
    /// The counters of all links so far.
    traffic: Stats,
}

impl Connection {
    pub(crate) fn new(reply_limit: usize, now: Instant) -> Self {
        Self {
            reply_limit,
            link: Link(0),
            phase: Phase::Waiting,
            input: Deframer::new(reply_limit),
            output: Vec::new(),
            transmitted: BytesMut::new(),
            pings: VecDeque::new(),
            last_sent: now,
            last_heard: now,
            is_swallowing_replies: false,
            traffic: Stats::default(),
        }
    }

    pub(crate) fn phase(&self) -> &Phase {
        &self.phase
    }

    /// The live link, if there is one.
    pub(crate) fn link(&self) -> Option<Link> {
        (!matches!(self.phase, Phase::Waiting)).then_some(self.link)
    }

    /// The phase, unless `link` is stale.
    pub(crate) fn phase_of(&self, link: Link) -> Option<&Phase> {
        (self.link() == Some(link)).then_some(&self.phase)
    }

    pub(crate) fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready { .. })
    }

    pub(crate) fn last_heard(&self) -> Instant {
        self.last_heard
    }

    pub(crate) fn traffic(&self) -> &Stats {
        &self.traffic
    }

    /// Enters `Connecting` or, without an address, `Resolving`.
    pub(crate) fn open(&mut self, host: Host, address: Option<SocketAddr>) -> Action {
        let link = self.link;
        let (phase, action) = match address {
            Some(address) => (Phase::Connecting, Action::Connect { link, host, address }),
            None => (Phase::Resolving, Action::Resolve { link, host }),
        };
        self.phase = phase;
        action
    }

    pub(crate) fn send_handshake(&mut self, now: Instant, request: &ConnectRequest<'_>) {
        request.encode(&mut self.output);
        self.last_sent = now;
        self.phase = Phase::Handshaking { sent_at: now };
    }

    pub(crate) fn authenticate(&mut self, accepted: Accepted) {
        self.phase = Phase::Authenticating(accepted);
    }

    pub(crate) fn restore(&mut self) {
        self.phase = match mem::replace(&mut self.phase, Phase::Waiting) {
            Phase::Authenticating(accepted) => Phase::Restoring(accepted),
            other => other,
        };
    }

    /// Enters `Ready` if this is `Restoring` and no ping is outstanding.
    pub(crate) fn finish_restoring(&mut self, now: Instant) -> Option<Accepted> {
        if matches!(self.phase, Phase::Restoring(_))
            && self.pings.is_empty()
            && let Phase::Restoring(accepted) =
                mem::replace(&mut self.phase, Phase::Ready { since: now })
        {
            return Some(accepted);
        }
        None
    }

    /// Goes back to `Waiting`, and forgets all that belonged to the link.
    pub(crate) fn close(&mut self, reason: LinkError) -> Option<Action> {
        let (link, fresh) = (self.link()?, Self::new(self.reply_limit, self.last_heard));
        *self = Self { link: Link(link.0 + 1), traffic: self.traffic.clone(), ..fresh };
        Some(Action::Disconnect { link, reason })
    }

    /// The reason to give if the current phase runs out of time.
    pub(crate) fn timed_out(&self) -> LinkError {
        LinkError::TimedOut(match self.phase {
            Phase::Resolving => "the name lookup",
            Phase::Waiting | Phase::Connecting => "the connection",
            Phase::Handshaking { .. } => "the handshake",
            Phase::Authenticating(_) => "the SASL exchange",
            Phase::Restoring(_) | Phase::Ready { .. } => "a reply",
        })
    }

    pub(crate) fn read_deadline(&self, session_timeout: Duration) -> Option<Instant> {
        self.is_ready().then(|| self.last_heard + read_timeout(session_timeout))
    }

    pub(crate) fn ping_deadline(&self, interval: Duration) -> Option<Instant> {
        self.is_ready().then(|| self.last_sent + interval.min(LONGEST_PING_INTERVAL))
    }

    pub(crate) fn ping(&mut self, now: Instant) {
        Packet::Ping.encode(xid::PING, &mut self.output);
        self.pings.push_back(now);
        self.last_sent = now;
    }

    /// Takes the reply to a ping, and tells when that ping was sent.
    pub(crate) fn on_pong(&mut self, now: Instant) -> LinkResult<Instant> {
        let sent_at = self.pings.pop_front().ok_or(OUT_OF_TURN)?;
        self.traffic.ping_round_trip = Some(now.saturating_duration_since(sent_at));
        Ok(sent_at)
    }

    pub(crate) fn wants_output(&self) -> bool {
        self.is_ready() && self.output.len() < WRITE_SIZE
    }

    /// Where to append a frame. One that keeps the session alive puts the next ping off, except
    /// during a large reply, where [`receive`](Self::receive) needs the pings.
    #[inline]
    pub(crate) fn output(&mut self, now: Instant, keeps_session_alive: bool) -> &mut Vec<u8> {
        if keeps_session_alive && !self.input.is_inside_large_frame() {
            self.last_sent = now;
        }
        &mut self.output
    }

    pub(crate) fn take_output(&mut self) -> Option<Bytes> {
        self.traffic.bytes_sent += self.output.len() as u64;
        match self.output.len() {
            0 => None,
            len if len > 2 * WRITE_SIZE => Some(mem::take(&mut self.output).into()),
            // A small write is copied, so that both buffers can be used again without allocating.
            _ => {
                self.transmitted.extend_from_slice(&self.output);
                self.output.clear();
                Some(self.transmitted.split().freeze())
            }
        }
    }

    /// A frame with a false, huge length takes in all later replies, and would pass for a slow one
    /// for as long as they come. It is recognised by the reply to a ping inside it. A node's data
    /// could hold the same bytes, so the frame is only no longer taken as a sign of life.
    pub(crate) fn receive(&mut self, bytes: &[u8]) {
        let has_pong = || !self.pings.is_empty() && bytes.windows(8).any(|part| part == PONG_START);
        self.is_swallowing_replies =
            self.input.is_inside_large_frame() && (self.is_swallowing_replies || has_pong());
        self.input.push(bytes);
    }

    /// Applies the limit on replies to the body of one.
    #[inline]
    pub(crate) fn limited(&self, body: Bytes) -> Body {
        let len = ReplyHeader::LEN + body.len();
        if len > self.reply_limit { Body::Skipped(len) } else { Body::Whole(body) }
    }

    /// The next whole frame of what was received. The limit on replies holds for each read of a
    /// batch and not for their sum, so if `batch_is_due`, the reply may be that much larger.
    #[inline]
    pub(crate) fn next_frame(
        &mut self,
        now: Instant,
        batch_is_due: bool,
    ) -> LinkResult<Option<Incoming>> {
        // A notification cannot be skipped, and its path is as long as some other client made it.
        let one = self.reply_limit.max(DEFAULT_MAX_BUFFER + ReplyHeader::LEN);
        let limit =
            if batch_is_due { one.saturating_mul(MOST_READS + 1) } else { self.reply_limit };
        self.input.set_limit(limit.max(one));
        let (len, mut frame) = match (self.input.next_frame(), &self.phase) {
            (Ok(None), _) => {
                // A reply may take longer than the read timeout to arrive whole.
                if self.is_ready()
                    && self.input.is_inside_large_frame()
                    && !self.is_swallowing_replies
                {
                    self.last_heard = now;
                }
                return Ok(None);
            }
            (Ok(Some(Frame::Whole(frame))), _) => (frame.len(), frame),
            (_, Phase::Handshaking { .. }) => return Err(NOT_ZOOKEEPER),
            (Ok(Some(Frame::Oversized { head, len })), _) => (len, Bytes::copy_from_slice(&head)),
            (Err(_), _) => return Err(LinkError::Protocol("a frame of negative length")),
        };
        self.traffic.bytes_received += 4 + len as u64;
        self.is_swallowing_replies = false;
        if let Phase::Resolving | Phase::Connecting = self.phase {
            return Err(LinkError::Protocol("bytes before the handshake"));
        } else if let Phase::Handshaking { sent_at } = self.phase {
            self.last_heard = now;
            return Ok(Some(Incoming::Handshake(frame, sent_at)));
        }

        let header = ReplyHeader::decode(&frame)
            .map_err(|_| LinkError::Protocol("a frame shorter than its header"))?;
        frame.advance(ReplyHeader::LEN);
        if header.xid == xid::NOTIFICATION {
            return Ok(Some(Incoming::Notification(header, frame)));
        }
        self.last_heard = now;
        let body = if len > limit { Body::Skipped(len) } else { Body::Whole(frame) };
        Ok(Some(Incoming::Reply(header, body)))
    }
}

/// How long a server may stay silent. That leaves a third of the session timeout to find another.
pub(crate) fn read_timeout(session_timeout: Duration) -> Duration {
    session_timeout * 2 / 3
}

/// Decodes the answer to a handshake. No field of it is believed until all of it has decoded,
/// because some read-only servers send a bare reply header in its place.
pub(crate) fn connect_response(frame: &[u8]) -> LinkResult<ConnectResponse<'_>> {
    let refusal = ReplyHeader::decode(frame).map(|header| ErrorKind::from_code(header.err));
    match ConnectResponse::decode(frame).map(|response| (response.protocol_version, response)) {
        Ok((0, response)) => Ok(response),
        Ok((ConnectResponse::NOT_READY, _)) => Err(LinkError::NotReady),
        Err(_) if refusal == Ok(ErrorKind::ReadOnly) => Err(LinkError::ReadOnlyServer),
        _ => Err(NOT_ZOOKEEPER),
    }
}
