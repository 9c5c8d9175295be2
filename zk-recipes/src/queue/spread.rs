//! Keeping workers from all claiming the same item.
//!
//! A claim that fails costs a transaction. So a worker that has lost some draws its next item from
//! among the first few of the most urgent priority. If there are fewer items than that, it pauses in
//! proportion, so that one who is quicker can take them first. A worker alone always takes the first.

use std::time::Duration;

/// Each lost claim widens the draw this much, and each that succeeds halves it. So in the long run
/// one claim is lost for every two that succeed, however many workers there are.
const WIDENING: usize = 4;
const WIDEST: usize = 1024;
/// Bounds each of the two parts of a pause, since the worker's rivals may have gone.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    width: usize,
    /// How long the latest lost claim took.
    round_trip: Duration,
    /// How many items will have gone once our latest ones are consumed, unless there are rivals.
    expected_deletions: usize,
}

impl Default for Spread {
    fn default() -> Self {
        Self { width: 1, round_trip: Duration::ZERO, expected_deletions: 0 }
    }
}

impl Spread {
    pub(super) fn width(self) -> usize {
        self.width
    }

    /// Which of so many `choices` to claim, and how long to pause before.
    pub(super) fn draw(self, random: u64, choices: usize) -> (usize, Duration) {
        let (drawn, choices) = ((random % self.width as u64) as usize, choices.max(1));
        let step = self.round_trip.min(LONGEST_PAUSE / self.width as u32);
        // It takes a round trip for the claim of one who does not pause to show.
        let pause = match (drawn / choices) as u32 {
            0 => Duration::ZERO,
            steps => self.round_trip.min(LONGEST_PAUSE) + step * steps,
        };
        (drawn % choices, pause)
    }

    pub(super) fn on_lost_claim(&mut self, took: Duration) {
        (self.width, self.round_trip) = ((self.width * WIDENING).min(WIDEST), took);
    }

    /// Takes the number of items that were claimed, how many have gone in all, and whether anyone
    /// else has a claim now.
    pub(super) fn on_claim(&mut self, items: usize, deletions: usize, others_have_claims: bool) {
        let is_alone = !others_have_claims && deletions <= self.expected_deletions;
        self.width = if is_alone { 1 } else { self.width.div_ceil(2) };
        self.expected_deletions = deletions + items;
    }
}
