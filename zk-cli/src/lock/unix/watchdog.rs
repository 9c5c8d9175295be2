//! A second process that kills the command if `zk` itself is killed or frozen.
//!
//! It reads orders, each a process group and a deadline on [`clock::now`]. It kills the group when the
//! latest deadline passes or its input ends. When all goes well, it is killed first.

use std::{
    env,
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{SigSet, Signal, killpg},
    unistd::Pid,
};

use super::clock;
use crate::failure::{Failure, Result};

/// The hidden command that runs it.
pub(crate) const WATCHDOG: &str = "lock-watchdog";

pub(super) struct Watchdog(Child);

impl Watchdog {
    pub(super) fn start() -> Result<Self> {
        let start = || {
            let mut watchdog = Command::new(env::current_exe()?);
            watchdog
                .arg(WATCHDOG)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            // Apart from our group, so that what kills or stops that spares it.
            watchdog.process_group(0).spawn()
        };
        start().map(Self).map_err(|error| Failure::refused(error).at("cannot start the watchdog"))
    }

    /// Replaces the previous order.
    pub(super) fn kill_at(&mut self, group: Pid, deadline: Duration) -> io::Result<()> {
        let orders = self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        orders.write_all(format!("{group} {}\n", deadline.as_millis()).as_bytes())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // A panic may have left the command running. Waiting ends the input, which sets it off.
        if !thread::panicking() {
            let _ = self.0.kill();
        }
        let _ = self.0.wait();
    }
}

/// The main function of the watchdog process.
pub(crate) fn run_watchdog() -> Result {
    // A service manager sends TERM to every process, and the command may take its time over that.
    SigSet::all().thread_block().map_err(Failure::refused)?;
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || {
        let mut orders = io::stdin().lines().map_while(|line| read_order(&line.ok()?));
        orders.try_for_each(|order| sender.send(order))
    });
    let Ok(mut order) = orders.recv() else { return Ok(()) };
    while let Some(step) = clock::step_towards(order.1) {
        match orders.recv_timeout(step) {
            Ok(next) => order = next,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    killpg(order.0, Signal::SIGKILL).map_err(Failure::refused)
}

fn read_order(line: &str) -> Option<(Pid, Duration)> {
    let (group, millis) = line.split_once(' ')?;
    let group = group.parse().ok().filter(|&group| group > 1)?;
    Some((Pid::from_raw(group), Duration::from_millis(millis.parse().ok()?)))
}
