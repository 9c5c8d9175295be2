//! All of a session's randomness, drawn from its seed.

use std::{hash::BuildHasher, time::Duration};

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use siphasher::sip::SipHasher13;

/// What numbers are drawn for. Each purpose has a ChaCha20 stream of its own, so whoever observes
/// the order of hosts or the jitter learns nothing about the nonces.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    HostsAndJitter = 0,
    Nonces = 1,
    HashKeys = 2,
}

pub(crate) struct Random(ChaCha20Rng);

impl Random {
    pub(crate) fn new(seed: u64, purpose: Purpose) -> Self {
        let mut generator = ChaCha20Rng::seed_from_u64(seed);
        generator.set_stream(purpose as u64);
        Self(generator)
    }

    pub(crate) fn nonce(&mut self) -> u128 {
        u128::from(self.0.next_u64()) << 64 | u128::from(self.0.next_u64())
    }

    /// A number from 0 up to, but not including, `bound`, which must not be 0.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        (self.0.next_u64() % bound as u64) as usize
    }

    pub(crate) fn up_to(&mut self, longest: Duration) -> Duration {
        longest * self.below(1025) as u32 / 1024
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// Hashing with a secret key from the seed, so that nobody can choose paths that collide.
#[derive(Clone, Copy)]
pub(crate) struct KeyedHash(SipHasher13);

impl KeyedHash {
    pub(crate) fn new(seed: u64) -> Self {
        Self(SipHasher13::new_with_key(&Random::new(seed, Purpose::HashKeys).nonce().to_le_bytes()))
    }
}

impl BuildHasher for KeyedHash {
    type Hasher = SipHasher13;

    #[inline]
    fn build_hasher(&self) -> SipHasher13 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_same_numbers_in_every_release_and_others_for_each_purpose() {
        let first = |purpose| Random::new(7, purpose).nonce();
        assert_eq!(first(Purpose::HostsAndJitter), 7940699565200693199373303943744951696);
        assert_eq!(first(Purpose::Nonces), 135368611931320067127129570630910855236);
    }
}
