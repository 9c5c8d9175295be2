//! The time that the machine has spent suspended, during which `Instant` stands still on Linux and
//! macOS.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

/// The total since the first call. It never goes back.
pub(crate) fn total() -> Duration {
    static START: LazyLock<(Instant, boot_time::Instant)> =
        LazyLock::new(|| (Instant::now(), boot_time::Instant::now()));
    static MILLIS: AtomicU64 = AtomicU64::new(0);

    // In this order, a delay between the two readings can only make the difference look smaller.
    let (running_since, booted_since) = *START;
    let difference = booted_since.elapsed().saturating_sub(running_since.elapsed());
    let (seen, known) = (difference.as_millis() as u64, MILLIS.load(Ordering::Relaxed));
    if seen > known {
        MILLIS.fetch_max(seen, Ordering::Relaxed);
    }
    Duration::from_millis(seen.max(known))
}
