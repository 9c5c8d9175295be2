//! All of a session's randomness, drawn from its seed.

use std::{
    hash::{BuildHasher, DefaultHasher, Hasher},
    time::Duration,
};

/// A keyed hash of a counter, so that what one draw reveals says little about the next.
pub(super) struct Random {
    seed: u64,
    draws: u64,
}

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, draws: 0 }
    }

    pub(super) fn next(&mut self) -> u64 {
        self.draws += 1;
        Seeded(self.seed).hash_one(self.draws)
    }

    /// A number from 0 up to, but not including, `bound`, which must not be 0.
    pub(super) fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub(super) fn up_to(&mut self, longest: Duration) -> Duration {
        longest * self.below(1025) as u32 / 1024
    }

    pub(super) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// Hashing keyed by the session's seed in place of the operating system's randomness.
#[derive(Clone, Copy)]
pub(super) struct Seeded(pub(super) u64);

impl BuildHasher for Seeded {
    type Hasher = DefaultHasher;

    #[inline]
    fn build_hasher(&self) -> DefaultHasher {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.0);
        hasher
    }
}
