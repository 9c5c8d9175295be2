//! The seeded generator behind every random choice in a simulation.

use std::time::Duration;

/// SplitMix64, whose numbers are the same on every platform and in every release.
#[derive(Debug)]
pub(super) struct Random {
    state: u64,
    /// Bytes that decide the next choices in place of the generator.
    script: std::vec::IntoIter<u8>,
}

impl Random {
    pub(super) fn new(seed: u64, script: Vec<u8>) -> Self {
        Self { state: seed, script: script.into_iter() }
    }

    /// Ignores the script. These bits seed other generators, so steering them gains a fuzzer
    /// nothing.
    pub(super) fn next_u64(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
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
