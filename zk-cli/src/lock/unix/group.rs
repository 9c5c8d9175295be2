//! A command and all that it starts, as one process group.

use std::{fs::File, io, os::unix::process::CommandExt, process::Command, thread, time::Duration};

use nix::{
    errno::Errno,
    sys::{
        signal::{SigSet, SigmaskHow, Signal, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp},
};
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    time::{sleep, timeout},
};

use crate::{
    failure::{Exit, Failure, Result},
    signals::NoSuspend,
};

/// For a command that cannot be waited for, as when it has left its group.
const STATUS_UNKNOWN: u8 = 5;
const POLL: Duration = Duration::from_millis(5);
/// A killed process runs no more of its code, but may be slow to leave the process table.
const KILL_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Group {
    id: Pid,
    statuses: UnboundedReceiver<WaitStatus>,
    terminal: Option<File>,
    /// If we were suspended, the command would run on while the lock ran out.
    _no_suspend: NoSuspend,
}

impl Group {
    pub(super) fn start(mut command: Command) -> Result<Self> {
        // Orphans come to us, so that none lingers in the group as a zombie that nobody reaps.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let _no_suspend = NoSuspend::new().map_err(Failure::refused)?;
        let child = command.process_group(0).spawn().map_err(|error| {
            // As a shell has it.
            let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            Failure::new(Exit::Passed(code), error).at(format!("{:?}", command.get_program()))
        })?;
        let id = Pid::from_raw(child.id().cast_signed());
        let (sender, statuses) = unbounded_channel();
        thread::spawn(move || {
            loop {
                match waitpid(Pid::from_raw(-id.as_raw()), Some(WaitPidFlag::WUNTRACED)) {
                    Ok(status) => _ = sender.send(status),
                    Err(Errno::EINTR) => {}
                    Err(_) => break,
                }
            }
        });
        Ok(Self { id, statuses, terminal: File::open("/dev/tty").ok(), _no_suspend })
    }

    pub(super) fn id(&self) -> Pid {
        self.id
    }

    /// The command's exit code, as a shell would give it. Cancel safe.
    pub(super) async fn leader_exit(&mut self) -> u8 {
        loop {
            match self.statuses.recv().await {
                Some(WaitStatus::Exited(pid, code)) if pid == self.id => return code as u8,
                Some(WaitStatus::Signaled(pid, signal, _)) if pid == self.id => {
                    return 128 + signal as u8;
                }
                // It gets the terminal only when it asks, as a pager behind us may want it too.
                Some(WaitStatus::Stopped(_, Signal::SIGTTIN | Signal::SIGTTOU)) => {
                    if self.pass_terminal(getpgrp(), self.id) {
                        self.signal(Signal::SIGCONT);
                    }
                }
                // Nobody else would resume it, and the lock would be held for ever.
                Some(WaitStatus::Stopped(_, Signal::SIGTSTP)) => self.signal(Signal::SIGCONT),
                Some(_) => {}
                None => return STATUS_UNKNOWN,
            }
        }
    }

    /// Sends a signal, and resumes what is suspended so that it can act on it.
    pub(super) fn wake_with(&self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::SIGCONT);
    }

    pub(super) async fn emptied(&self) {
        while killpg(self.id, None).is_ok() {
            sleep(POLL).await;
        }
    }

    pub(super) async fn kill(self) {
        self.signal(Signal::SIGKILL);
        let _ = timeout(KILL_TIMEOUT, self.emptied()).await;
    }

    fn signal(&self, signal: Signal) {
        let _it_may_be_empty = killpg(self.id, signal);
    }

    /// Whether `to` has the terminal afterwards.
    fn pass_terminal(&self, from: Pid, to: Pid) -> bool {
        self.terminal.as_ref().is_some_and(|terminal| match tcgetpgrp(terminal) {
            Ok(owner) if owner == from => give(terminal, to).is_ok(),
            owner => owner == Ok(to),
        })
    }
}

/// However its supervision ends, as by a Ctrl-C in the shell just as it starts.
impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::SIGKILL);
        self.pass_terminal(self.id, getpgrp());
    }
}

/// From the background this is allowed only while TTOU is blocked.
fn give(terminal: &File, to: Pid) -> nix::Result<()> {
    let mask = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let given = tcsetpgrp(terminal, to);
    mask.thread_set_mask().and(given)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_group_is_killed() {
        let (output, held_open) = io::pipe().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "sleep 60; echo survived"]).stdout(held_open);
        drop(Group::start(command).unwrap());
        assert_eq!(io::read_to_string(output).unwrap(), "");
    }
}
