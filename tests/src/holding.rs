//! When a lock was held, by a guard or by a command under `zk lock`, on one clock.
//!
//! That clock is the wall clock, because a shell can read no other.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use crate::peer::Peer;
use crate::process::scratch_dir;
use crate::zk_program::zk_program;

/// The first and the last moment at which one holder was seen to hold.
///
/// A busy machine can only make this shorter than the truth, so it never invents an overlap.
#[derive(Clone, Copy, Debug)]
pub struct Holding {
    /// The fencing token.
    pub token: i64,
    /// It held at this time or before.
    pub from: SystemTime,
    /// It held at this time or after.
    pub until: SystemTime,
}

impl Holding {
    /// Extends `holding`, or begins it, if `is_held` says so.
    pub fn observe(holding: &mut Option<Self>, token: i64, is_held: impl FnOnce() -> bool) {
        let until = SystemTime::now();
        if is_held() {
            holding.get_or_insert(Self { token, from: SystemTime::now(), until }).until = until;
        }
    }

    /// The seconds from the end of this to the start of the next, which are negative if the two
    /// overlap.
    pub fn seconds_until(&self, next: &Self) -> f64 {
        match next.from.duration_since(self.until) {
            Ok(gap) => gap.as_secs_f64(),
            Err(overlap) => -overlap.duration().as_secs_f64(),
        }
    }
}

/// `zk lock` with a command that ignores TERM, and so uses all the time that it is given.
#[derive(Debug)]
pub struct LockCommand {
    zk: Peer,
    log: PathBuf,
}

/// Logs the token and the time until its input ends. A `read` that times out gives more than 128.
const SCRIPT: &str = r#"
    trap '' TERM
    while echo "$ZK_FENCING_TOKEN $EPOCHREALTIME" >> "$0"; read -t 0.05; (($? > 128)); do :; done"#;

impl LockCommand {
    /// Starts to wait for the lock at `path`, with these further options of `zk lock`.
    pub fn start(hosts: &str, path: &str, options: &[&str]) -> Self {
        let home = scratch_dir();
        let log = home.join("held");
        let mut zk = Command::new(zk_program());
        zk.env_clear().env("ZK_HOSTS", hosts).env("HOME", home);
        zk.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        zk.args(["lock", path]).args(options).args(["--", "bash", "-c", SCRIPT]).arg(&log);
        Self { zk: Peer::spawn(&mut zk), log }
    }

    /// When the command has run so far, or `None` if it has not begun.
    pub fn holding(&self) -> Option<Holding> {
        let log = match fs::read_to_string(&self.log) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            log => log.expect("cannot read the command's log"),
        };
        let mut lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let (token, from) = parse(lines.next()?);
        Some(Holding { token, from, until: lines.next_back().map_or(from, |line| parse(line).1) })
    }

    /// Whether `zk` has exited.
    pub fn has_exited(&mut self) -> bool {
        self.zk.has_exited()
    }

    /// Lets the command end, and returns the exit code of `zk`.
    pub fn finish(&mut self) -> Option<i32> {
        self.zk.finish().code()
    }

    /// What `zk` has written to standard error.
    pub fn stderr(&self) -> String {
        self.zk.stderr()
    }
}

fn parse(line: &str) -> (i64, SystemTime) {
    let (token, seconds) = line.split_once(' ').expect("a token and a time");
    let since_epoch = Duration::from_secs_f64(seconds.parse().expect("a time; bash 5 is needed"));
    (token.parse().expect("a token"), SystemTime::UNIX_EPOCH + since_epoch)
}
