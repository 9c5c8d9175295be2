//! Child processes and directories that do not outlive the test process.
//!
//! Destructors cannot promise that: they run neither for statics nor after SIGKILL. So small shells
//! wait on pipes that the kernel closes when the test process ends, and then clean up.

use std::io::{self, PipeWriter};
use std::ops::{Deref, DerefMut};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;
use std::{env, fs};

/// A child that is killed, with its descendants, when this is dropped or the test process ends.
#[derive(Debug)]
pub struct Process {
    child: Child,
    watchdog: Child,
}

impl Process {
    /// Starts `command` in a process group of its own.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        // An orphaned group with a paused member is sent SIGHUP, which the watchdog must survive.
        let watchdog = shell("trap '' HUP; read _; kill -KILL 0")
            .stdin(Stdio::piped())
            // Holds the janitor back until this group can write no more files.
            .stdout(SCRATCH.janitor.try_clone().expect("cannot copy a pipe"))
            .spawn()
            .expect("cannot start a shell");
        let child = command.process_group(watchdog.id() as i32).spawn().unwrap_or_else(|error| {
            panic!("cannot start {:?}: {error}; run scripts/setup", command.get_program())
        });
        Self { child, watchdog }
    }

    /// Sends the child a signal, by its name without `SIG`.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        let status = shell(&format!("kill -{name} {}", self.child.id())).status();
        assert!(status.is_ok_and(|status| status.success()), "cannot send SIG{name}");
    }
}

impl Deref for Process {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.child
    }
}

impl DerefMut for Process {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.child
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        // Waiting closes the watchdog's input, which sets it off.
        let _ = self.watchdog.wait();
        let _ = self.child.wait();
    }
}

/// Makes an empty directory that is removed when the test process ends.
pub fn scratch_dir() -> PathBuf {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let dir = SCRATCH.root.join(COUNT.fetch_add(1, Ordering::Relaxed).to_string());
    fs::create_dir(&dir).expect("cannot make a scratch directory");
    dir
}

struct Scratch {
    root: PathBuf,
    /// The root is removed once every copy of this is closed.
    janitor: PipeWriter,
}

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| {
    let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    let root = env::temp_dir().join(format!("zk-tests-{}-{started:x}", std::process::id()));
    fs::create_dir(&root).expect("cannot make a scratch directory");
    let (input, janitor) = io::pipe().expect("cannot make a pipe");
    #[expect(clippy::zombie_processes, reason = "it ends after this process")]
    shell(r#"read _; rm -rf "$0""#).arg(&root).stdin(input).spawn().expect("cannot start a shell");
    Scratch { root, janitor }
});

/// A shell that Ctrl-C does not reach, and that keeps none of the test's output open.
fn shell(script: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
    shell
}
