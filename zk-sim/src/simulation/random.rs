//! The seeded generator behind every random choice in a simulation.

use std::time::Duration;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// The same seed gives the same choices on every platform and with every Rust release.
#[derive(Debug)]
pub(super) struct Random {
    generator: SplitMix64,
    /// Bytes that decide the next choices in place of the generator.
    script: std::vec::IntoIter<u8>,
}

impl Random {
    pub(super) fn new(seed: u64, script: Vec<u8>) -> Self {
        Self { generator: SplitMix64::seed_from_u64(seed), script: script.into_iter() }
    }

    /// Ignores the script. These bits seed other generators, so steering them gains a fuzzer
    /// nothing.
    pub(super) fn next_u64(&mut self) -> u64 {
        self.generator.next_u64()
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.fraction()) * bound as u128) >> 64) as usize
    }

    pub(super) fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub(super) fn up_to(&mut self, longest: Duration) -> Duration {
        Duration::from_nanos(((u128::from(self.fraction()) * longest.as_nanos()) >> 64) as u64)
    }

    /// A duration of any order of magnitude up to `longest`. A uniform one would rarely be short
    /// enough to hit a race between two frames.
    pub(super) fn any_scale_up_to(&mut self, longest: Duration) -> Duration {
        let divisor = self.pick(&[1, 1, 4, 32, 1024]);
        self.up_to(longest / divisor)
    }

    /// A fraction of 2^64. A script's byte decides its leading bits.
    fn fraction(&mut self) -> u64 {
        let bits = self.next_u64();
        self.script.next().map_or(bits, |byte| u64::from(byte) << 56 | bits >> 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If a new release of the generator's crate fails this, every seed has changed its meaning.
    #[test]
    fn a_seed_always_gives_the_same_numbers() {
        let mut random = Random::new(1_234_567, Vec::new());
        let expected = [6_457_827_717_110_365_317, 3_203_168_211_198_807_973];
        assert_eq!([random.next_u64(), random.next_u64()], expected);
    }
}
