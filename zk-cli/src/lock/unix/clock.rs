//! A clock that goes on while the machine is suspended, as the servers' clocks do.
//!
//! Unlike an `Instant`, a reading of it can also be told to another process.

use std::time::Duration;

use nix::time::ClockId;

#[cfg(any(target_os = "linux", target_os = "android"))]
const CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;
/// On macOS this one counts the time asleep.
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

/// Timers stand still during a suspension, so no wait relies on one for longer than this.
const LONGEST_TIMER: Duration = Duration::from_millis(50);

pub(super) fn now() -> Duration {
    CLOCK.now().expect("every supported system has this clock").into()
}

/// How long to wait before the next look at the clock. `None` once `deadline` has passed.
pub(super) fn step_towards(deadline: Duration) -> Option<Duration> {
    Some(deadline.saturating_sub(now()).min(LONGEST_TIMER)).filter(|step| !step.is_zero())
}

pub(super) async fn sleep_until(deadline: Duration) {
    while let Some(step) = step_towards(deadline) {
        tokio::time::sleep(step).await;
    }
}
