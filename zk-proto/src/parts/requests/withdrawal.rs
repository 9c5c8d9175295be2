//! Ending a request out of turn: at its deadline, because its caller has given up, or because it
//! turns out to be impossible.
//!
//! Such a request leaves a marker in its queue, so that ending it costs the same wherever it is.

use std::collections::{BTreeMap, BTreeSet};
use std::{mem, time::Instant};

use super::{Origin, Outstanding, Requests, Submitted};
use crate::Token;

/// Finds requests by other keys than their place in a queue. Most requests are in none of these.
#[derive(Default)]
pub(super) struct Index {
    by_deadline: BTreeSet<(Instant, u64)>,
    deadlines: BTreeMap<u64, Instant>,
    /// The waiting requests with numbers below `tokens_up_to`. It is filled only on demand.
    by_token: BTreeMap<Token, u64>,
    tokens_up_to: u64,
    /// About how much memory the withdrawn requests in the queue still take.
    withdrawn_bytes: usize,
}

impl Index {
    pub(super) fn add_deadline(&mut self, number: u64, deadline: Instant) {
        self.by_deadline.insert((deadline, number));
        self.deadlines.insert(number, deadline);
    }

    pub(super) fn remove_deadline(&mut self, number: u64) {
        if let Some(deadline) = self.deadlines.remove(&number) {
            self.by_deadline.remove(&(deadline, number));
        }
    }

    pub(super) fn forget_waiting(&mut self) {
        (self.by_token, self.tokens_up_to, self.withdrawn_bytes) = Default::default();
    }
}

impl Requests {
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.index.by_deadline.first().map(|(deadline, _)| *deadline)
    }

    /// Takes out the request with the earliest deadline, and tells whether it was sent.
    pub(crate) fn take_overdue(&mut self) -> Option<(Submitted, bool)> {
        let (_, number) = self.index.by_deadline.pop_first()?;
        let unsent = self.take_unsent(number).map(|request| (request, false));
        unsent.or_else(|| Some((self.take_sent(number)?, true)))
    }

    /// Takes out the newest waiting request with this token.
    pub(crate) fn take_by_token(&mut self, token: Token) -> Option<Submitted> {
        let index = &mut self.index;
        let is_new = |request: &&Submitted| request.number >= index.tokens_up_to;
        let new = self.waiting.iter().rev().take_while(is_new).count();
        let new = self.waiting.range(self.waiting.len() - new..).filter(|r| !r.is_withdrawn);
        index.by_token.extend(new.map(|request| (request.token, request.number)));
        index.tokens_up_to = self.submitted;
        let number = index.by_token.remove(&token)?;
        self.take_unsent(number)
    }

    /// Takes out the request that would be sent next.
    pub(crate) fn take_next(&mut self) -> Option<Submitted> {
        let number = self.next_to_send()?.number;
        self.take_unsent(number)
    }

    /// Removes the markers from the waiting queue once they take more memory than its requests.
    pub(super) fn compact_waiting(&mut self) {
        let Outstanding { requests, bytes } = self.outstanding;
        if self.index.withdrawn_bytes > bytes + requests * size_of::<Submitted>() {
            let first = self.waiting.front().map(|request| request.span);
            self.waiting.retain(|request| !request.is_withdrawn);
            if let Some(first) = first {
                self.storage
                    .repack(first, self.waiting.iter_mut().map(|request| &mut request.span));
            }
            self.index.forget_waiting();
        }
    }

    fn take_unsent(&mut self, number: u64) -> Option<Submitted> {
        let place = self.waiting.binary_search_by_key(&number, |request| request.number).ok()?;
        let marker = Some(&mut self.waiting[place]).filter(|request| !request.is_withdrawn)?;
        marker.is_withdrawn = true;
        self.index.withdrawn_bytes += size_of::<Submitted>() + marker.span.body_len();
        Some(Submitted {
            effect: marker.effect.take(),
            scope: mem::take(&mut marker.scope),
            ..*marker
        })
    }

    fn take_sent(&mut self, number: u64) -> Option<Submitted> {
        // The session's own requests have no number, so each counts as the next one that has.
        let numbered_from = |start: usize| {
            (start..).zip(self.in_flight.range(start..)).find_map(|(place, sent)| {
                match sent.origin {
                    Origin::Application(Submitted { number, .. })
                    | Origin::TimedOut { number, .. } => Some((place, number)),
                    _ => None,
                }
            })
        };
        let (mut low, mut high) = (0, self.in_flight.len());
        while low < high {
            let middle = low.midpoint(high);
            match numbered_from(middle) {
                Some((place, found)) if found < number => low = place + 1,
                _ => high = middle,
            }
        }
        let (place, _) = numbered_from(low).filter(|&(_, found)| found == number)?;
        let origin = &mut self.in_flight[place].origin;
        let Origin::Application(request) = origin else { return None };
        let marker = Origin::TimedOut { number, effect: request.effect.clone() };
        let Origin::Application(request) = mem::replace(origin, marker) else { return None };
        Some(request)
    }
}
