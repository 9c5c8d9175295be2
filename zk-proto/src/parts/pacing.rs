//! How many requests may be in flight while the lease is wanted.
//!
//! The server answers in order, so the lease's renewal waits behind every reply that is due. So
//! the window aims to drain in the time that the lease can spare for one round trip.
//!
//! The size of a reply is not known until it comes. So each burst of requests starts with as many
//! as would drain in time if every node were as large as a node can be. The window then grows with
//! each round trip that was quick enough, and shrinks with each that was not.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::requests::{InFlight, Origin};
use crate::config::DEFAULT_MAX_BUFFER;

/// The link is taken to carry this many bytes a second, or 10 Mbit/s, unless it was seen to carry more.
const ASSUMED_RATE: f64 = 1_250_000.0;
/// The most that the window grows by in one round trip.
const GROWTH: usize = 4;

#[derive(Default)]
pub(crate) struct Pacing {
    /// What the round trips of the current burst allow. `None` at the start of a burst.
    window: Option<usize>,
    /// The bytes a second that the latest round trip received.
    rate: f64,
    /// The quickest answer on this connection. No window makes a renewal quicker than that.
    quickest_answer: Duration,
    /// The same for transactions, which take much longer on a server that is far from its leader.
    quickest_commit: Duration,
    round: Option<Round>,
}

/// The requests that were in flight at one instant, until the last of them is answered.
struct Round {
    /// When the last of them was sent.
    started: Instant,
    requests: usize,
    has_transaction: bool,
    unanswered: usize,
    received_before: u64,
}

impl Pacing {
    /// A new session's handshake is a transaction. A resume is none, so then a commit is taken to be
    /// as slow as on the last connection, until one is quicker.
    pub(crate) fn on_handshake(&mut self, took: Duration) {
        let quickest_commit = self.quickest_commit.max(took);
        *self = Self { quickest_answer: took, quickest_commit, ..Self::default() };
    }

    pub(crate) fn window(&self, drain_time: Duration) -> usize {
        self.window.unwrap_or_else(|| {
            let bytes = self.rate.max(ASSUMED_RATE) * drain_time.as_secs_f64();
            (bytes as usize / DEFAULT_MAX_BUFFER).max(1)
        })
    }

    /// Starts to time what is in flight, unless a round is being timed already. The session's own
    /// requests do not count, since their small replies say nothing about the application's.
    pub(crate) fn on_transmit(&mut self, in_flight: &VecDeque<InFlight>, received: u64) {
        let is_applications = |it: &&InFlight| matches!(it.origin, Origin::Application(_));
        if self.round.is_none()
            && let requests @ 1.. = in_flight.iter().filter(is_applications).count()
        {
            self.round = in_flight.back().map(|last| Round {
                started: last.sent_at,
                requests,
                has_transaction: in_flight.iter().any(|it| it.op.is_transaction()),
                unanswered: in_flight.len(),
                received_before: received,
            });
        }
    }

    #[inline]
    pub(crate) fn note_latency(&mut self, took: Duration, is_commit: bool) {
        self.quickest_answer = self.quickest_answer.min(took);
        if is_commit {
            self.quickest_commit = self.quickest_commit.min(took);
        }
    }

    #[inline]
    pub(crate) fn on_answer(&mut self, now: Instant, received: u64, drain_time: Duration) {
        let is_over = |round: &mut Round| {
            round.unanswered -= 1;
            round.unanswered == 0
        };
        let Some(round) = self.round.take_if(is_over) else { return };
        let took = now.saturating_duration_since(round.started).max(Duration::from_micros(1));
        let latency =
            if round.has_transaction { self.quickest_commit } else { self.quickest_answer };
        // The window decides only the queueing delay, which is what a round takes beyond the latency.
        let queued = took.saturating_sub(latency);
        // The latency may use up the whole drain time. Some queueing is allowed even then, or a
        // distant server would be sent one request for each round trip.
        let allowed = drain_time.saturating_sub(latency).max(drain_time / 4);
        let sustainable = (round.requests as f64 * allowed.div_duration_f64(queued)) as usize;
        let grown = self.window(drain_time).max(round.requests.saturating_mul(GROWTH));
        self.window = Some(sustainable.min(grown).max(1));
        self.rate = (received - round.received_before) as f64 / took.as_secs_f64();
    }

    /// Nothing waits and nothing is in flight. The next burst may be for nodes of any size.
    pub(crate) fn on_idle(&mut self) {
        self.window = None;
    }
}
