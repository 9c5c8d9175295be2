//! Keeping a command within the time for which the lock is certainly held.
//!
//! With `T` the session timeout, no other holder starts until `T/3` after the lease has ended. So
//! the command runs on through a disconnect while the lease lasts, gets TERM when it ends, and KILL
//! `T/6` later. The warden strikes at `T/4`, in case this process no longer can.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use tokio::time::{sleep, sleep_until};
use zk_recipes::{Hold, Tenure};

use super::{group::Group, warden::Warden};
use crate::{
    failure::{Exit, Failure, Result},
    signals,
};

/// When our node was deleted the next holder is already starting, so there is little time to give.
const GRACE_WHEN_LOST: Duration = Duration::from_millis(100);
/// No event tells that the lease was renewed, and a lost connection hides it. So it is sampled.
const LOOKS_PER_TIMEOUT: u32 = 30;

pub(super) async fn supervise(
    command: Command,
    tenure: &Tenure,
    session_timeout: Duration,
    mut warden: Warden,
) -> Result {
    let mut lease = first_lease(tenure).await?;
    let mut signals = signals::claim(signals::HANDLED);
    let mut group = Group::start(command)?;
    let grace = session_timeout / 6;
    let outcome = loop {
        if let Err(error) = warden.kill_at(group.id(), lease + session_timeout / 4) {
            break Err(Failure::new(Exit::OutcomeUnknown, error).at("the lock's warden has gone"));
        }
        let next_look = lease.min(Instant::now() + session_timeout / LOOKS_PER_TIMEOUT);
        let mut exit = None;
        tokio::select! {
            code = group.leader_exit() => exit = Some(code),
            Some(signal) = signals.recv() => group.wake_with(signal),
            () = tenure.lost() => {}
            () = sleep_until(next_look.into()) => {}
        }
        // After a pause of this process a renewal comes too late: the warden may have struck.
        if Instant::now() < lease + grace {
            lease = tenure.held_until().unwrap_or(lease);
        }
        let has_lapsed = Instant::now() >= lease;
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
        () = sleep_until((lease.min(Instant::now()) + grace).into()) => {}
        () = async { tenure.lost().await; sleep(GRACE_WHEN_LOST).await } => {}
    }
    group.kill().await;
    outcome
}

async fn first_lease(tenure: &Tenure) -> Result<Instant> {
    loop {
        if let Some(lease) = tenure.held_until() {
            return Ok(lease);
        }
        if tenure.settled().await == Hold::Lost {
            let message = "the lock was lost before the command could start";
            return Err(Failure::new(Exit::CannotConnect, message));
        }
    }
}

fn interrupted(how: &str) -> Failure {
    Failure::new(Exit::OutcomeUnknown, format!("the lock {how}; the command was stopped"))
}
