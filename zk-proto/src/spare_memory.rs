//! Giving back the memory that a burst took.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

/// An empty buffer keeps at most this many bytes for reuse. Steady traffic then allocates nothing,
/// and a burst of a million requests does not hold its 200 MiB for the life of the session.
pub(crate) const MAX_SPARE_BYTES: usize = 512 << 10;

#[inline]
pub(crate) fn release_if_empty<T>(queue: &mut VecDeque<T>) {
    if queue.is_empty() && queue.capacity() > MAX_SPARE_BYTES / size_of::<T>() {
        *queue = VecDeque::new();
    }
}

/// For a table that may never run empty.
pub(crate) fn shrink_if_sparse<K: Eq + Hash, V>(map: &mut HashMap<K, V, impl BuildHasher>) {
    if map.capacity() > MAX_SPARE_BYTES / size_of::<(K, V)>() && map.len() < map.capacity() / 8 {
        map.shrink_to(2 * map.len());
    }
}
