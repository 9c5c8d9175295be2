//! Keeping a command within the time for which the lock is certainly held.
//!
//! With `T` the session timeout, no other holder starts until `T/12` after the lease has ended. The
//! command gets KILL `T/24` after the lease, and the watchdog sends KILL at `T/16` in case this process
//! no longer can.
//!
//! TERM comes `T/24` before the lease ends, so the command has `T/12` to stop. It cannot come much
//! earlier, because a healthy session may send a renewal as late as `T/12` before the end. Until
//! then the command runs on, also through a disconnect.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use tokio::time::sleep;
use zk_recipes::{Hold, Tenure};
use zk_tokio::Client;

use super::{clock, group::Group, watchdog::Watchdog};
use crate::{
    failure::{Exit, Failure, Result},
    signals,
};

/// When our node was deleted the next holder is already starting, so there is little time to give.
const GRACE_WHEN_LOST: Duration = Duration::from_millis(100);
/// A lost connection hides the lease, so it is sampled, and the latest sample counts.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub(super) async fn supervise(
    mut command: Command,
    client: &Client,
    tenure: &Tenure,
    watchdog: Watchdog,
) -> Result {
    let mut schedule = first_schedule(client, tenure).await?;
    let mut signals = signals::claim(signals::HANDLED);
    watchdog.watch(&mut command, schedule.watchdog).map_err(Failure::refused)?;
    let mut group = Group::start(command)?;
    let outcome = loop {
        if let Err(error) = watchdog.kill_at(group.id(), schedule.watchdog) {
            break Err(Failure::new(Exit::OutcomeUnknown, error).at("the lock's watchdog has gone"));
        }
        let mut exit = None;
        tokio::select! {
            code = group.leader_exit() => exit = Some(code),
            Some(signal) = signals.recv() => group.wake_with(signal),
            () = tenure.lost() => {}
            () = clock::sleep_until(schedule.term.min(clock::now() + LOOK_INTERVAL)) => {}
        }
        // After a pause of this process a renewal comes too late: the watchdog may have sent KILL.
        if clock::now() < schedule.kill {
            schedule = Schedule::read(client, tenure).unwrap_or_else(|| schedule.shortened(client));
        }
        let has_lapsed = clock::now() >= schedule.term;
        match (exit, tenure.state()) {
            (_, Hold::Lost) => break Err(interrupted("was lost")),
            _ if has_lapsed => {
                break Err(interrupted("is in doubt, as no server has answered in time"));
            }
            (Some(0), _) => break Ok(()),
            (Some(code), _) => break Err(Failure::silent(Exit::Passed(code))),
            (None, _) => {}
        }
    };
    // Also what the command has left running must be gone before the lock is.
    group.wake_with(Signal::SIGTERM);
    tokio::select! {
        () = group.emptied() => {}
        () = clock::sleep_until(schedule.kill.min(clock::now() + schedule.grace())) => {}
        () = async { tenure.lost().await; sleep(GRACE_WHEN_LOST).await } => {}
    }
    group.kill().await;
    outcome
}

/// When the command is stopped unless the lease is renewed, as readings of [`clock::now`].
#[derive(Clone, Copy)]
struct Schedule {
    term: Duration,
    kill: Duration,
    watchdog: Duration,
}

impl Schedule {
    /// `None` unless the lock is held.
    fn read(client: &Client, tenure: &Tenure) -> Option<Self> {
        Self::for_lease(client, || tenure.held_until())
    }

    /// A server that grants a shorter timeout than the last one cuts the lease short.
    fn shortened(self, client: &Client) -> Self {
        let current = Self::for_lease(client, || client.lease());
        current.filter(|current| current.kill < self.kill).unwrap_or(self)
    }

    fn for_lease(client: &Client, read_end: impl Fn() -> Option<Instant>) -> Option<Self> {
        // In this order, a pause or a suspension between the readings only makes the end earlier.
        let (now, lease, instant) = (clock::now(), read_end()?, Instant::now());
        let end = (now + lease.saturating_duration_since(instant))
            .saturating_sub(instant.saturating_duration_since(lease));
        // The lease goes by this timeout, which may be shorter than the current one.
        let timeout = client.saved_session()?.timeout;
        Some(Self {
            term: end.saturating_sub(timeout / 24),
            kill: end + timeout / 24,
            watchdog: end + timeout / 16,
        })
    }

    fn grace(&self) -> Duration {
        self.kill - self.term
    }
}

/// Waits for a lease that is long enough to start on. A shorter one is about to be renewed.
async fn first_schedule(client: &Client, tenure: &Tenure) -> Result<Schedule> {
    loop {
        if tenure.settled().await == Hold::Lost {
            let message = "the lock was lost before the command could start";
            return Err(Failure::new(Exit::CannotConnect, message));
        }
        match Schedule::read(client, tenure) {
            Some(schedule) if clock::now() + schedule.grace() / 2 < schedule.term => {
                return Ok(schedule);
            }
            _ => sleep(LOOK_INTERVAL).await,
        }
    }
}

fn interrupted(how: &str) -> Failure {
    Failure::new(Exit::OutcomeUnknown, format!("the lock {how}; the command was stopped"))
}
