//! A second process that kills the command if `zk` itself is killed or frozen.
//!
//! It reads orders, each a process group and a deadline on [`clock::now`]. It kills the group when the
//! latest deadline passes or its input ends. When all goes well, it is killed first.

use std::{
    env,
    fs::File,
    io::{self, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{SigSet, Signal, killpg},
    unistd::{Pid, getpid},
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

    /// Has the command's own process give the first order, before its program starts. If `zk` gave
    /// it after the start, and was killed or frozen in between, nothing would stop the command.
    #[expect(unsafe_code, reason = "only `pre_exec` can act between the fork and the exec")]
    pub(super) fn watch(&self, command: &mut Command, deadline: Duration) -> io::Result<()> {
        let orders = File::from(self.orders()?.as_fd().try_clone_to_owned()?);
        // SAFETY: the closure allocates nothing, takes no lock, and calls only `getpid` and `write`.
        unsafe { command.pre_exec(move || write_order(&orders, getpid(), deadline)) };
        Ok(())
    }

    /// Replaces the previous order.
    pub(super) fn kill_at(&self, group: Pid, deadline: Duration) -> io::Result<()> {
        write_order(self.orders()?, group, deadline)
    }

    fn orders(&self) -> io::Result<&ChildStdin> {
        self.0.stdin.as_ref().ok_or(io::ErrorKind::BrokenPipe.into())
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

/// The order goes out in one write, so that it arrives whole or not at all. This must not allocate,
/// since it also runs in a forked process.
fn write_order(mut orders: impl Write, group: Pid, deadline: Duration) -> io::Result<()> {
    let mut line = io::Cursor::new([0; 64]);
    writeln!(line, "{group} {}", deadline.as_millis())?;
    orders.write_all(&line.get_ref()[..line.position() as usize])
}

fn read_order(line: &str) -> Option<(Pid, Duration)> {
    let (group, millis) = line.split_once(' ')?;
    let group = group.parse().ok().filter(|&group| group > 1)?;
    Some((Pid::from_raw(group), Duration::from_millis(millis.parse().ok()?)))
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;

    #[test]
    fn the_first_order_needs_nothing_of_us_once_the_command_has_started() {
        let cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let (mut watchdog, deadline) = (Watchdog(cat.unwrap()), Duration::from_secs(7));
        let mut command = Command::new("true");
        watchdog.watch(&mut command, deadline).unwrap();
        let mut child = command.spawn().unwrap();
        assert!(child.wait().unwrap().success());

        drop((command, watchdog.0.stdin.take()));
        let order = BufReader::new(watchdog.0.stdout.take().unwrap()).lines().next().unwrap();
        let group = Pid::from_raw(child.id().cast_signed());
        assert_eq!(read_order(&order.unwrap()), Some((group, deadline)));
    }
}
