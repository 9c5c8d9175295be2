//! Giving back the memory that a burst took.

use slab::Slab;

/// An empty buffer keeps at most this many bytes for reuse. Steady traffic then allocates nothing,
/// and a burst of a million requests does not hold its memory for the life of the client.
const MAX_SPARE_BYTES: usize = 512 << 10;

#[inline]
pub(crate) fn is_too_much_to_keep<T>(capacity: usize) -> bool {
    capacity > MAX_SPARE_BYTES / size_of::<T>()
}

/// Frees a slot, and the memory of a whole burst along with its last one.
#[inline]
pub(crate) fn release<T>(slab: &mut Slab<T>, key: usize) -> T {
    let slot = slab.remove(key);
    if slab.is_empty() && is_too_much_to_keep::<T>(slab.capacity()) {
        *slab = Slab::new();
    }
    slot
}

/// Frees the slots behind the last taken one, for a slab that never runs empty. This visits every
/// slot, so it is done only when a timer fires.
pub(crate) fn shrink<T>(slab: &mut Slab<T>) {
    if is_too_much_to_keep::<T>(slab.capacity()) && slab.len() < slab.capacity() / 8 {
        slab.shrink_to_fit();
    }
}
