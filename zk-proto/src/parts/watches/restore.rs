//! Setting the watches again on a new connection.

use std::{collections::VecDeque, mem};

use super::{Kind, OnServer, Stage, Watches};
use crate::wire::{OpCode, SetWatches, code};
use crate::{Error, ErrorKind, Event, LinkError, Result, WatchMode};

/// The bytes of paths in one frame: far below the usual frame limit, and quick to replay.
const BATCH: usize = 128 << 10;
/// The header, the zxid and five counts.
const OVERHEAD: usize = 36;
/// Frames shrink to 2 KiB at the least. They must stay few, as a server reads all without pause.
const MOST_SHRINKS: u32 = 3;
/// After so many errors in answer to the restore, the servers are taken to refuse it.
const MOST_REFUSALS: u32 = 8;
/// The same for connections that are lost, which is far more often the network's fault.
const MOST_LOST_CONNECTIONS: u32 = 64;

/// How the restores since the last successful one have failed.
#[derive(Default)]
pub(super) struct FailedRestores {
    refusals: u32,
    lost_while_renewing: u32,
    /// A server hangs up on a frame over its `jute.maxbuffer`, so each lost connection makes the
    /// next frames a quarter of the size.
    shrinks: u32,
}

impl Watches {
    /// Refuses a watch that could be set but never restored, which takes a few bytes more.
    pub(crate) fn check_restorable(path: &str, frame_limit: usize) -> Result<()> {
        let len = OVERHEAD + 4 + path.len();
        if len <= frame_limit {
            return Ok(());
        }
        Err(Error::new(ErrorKind::RequestTooLarge).with_detail(format!(
            "restoring the watch would take {len} bytes, and the limit is {frame_limit}"
        )))
    }

    /// Hands `send` the frames that restore every armed watch.
    ///
    /// One-shot watches go first, so that the server replays what they missed and a persistent
    /// watch on the same path then wins. A child watch on a recursive watch's path works only the other
    /// way round, so those follow in frames of their own.
    pub(crate) fn restore(
        &mut self,
        relative_zxid: i64,
        frame_limit: usize,
        mut send: impl FnMut(SetWatches<'_>),
    ) {
        self.server = OnServer::default();
        let batch = (BATCH / 4_usize.pow(self.failed_restores.shrinks)).min(frame_limit - OVERHEAD);
        let mut entries = Vec::new();
        for (path, watchers) in &self.by_path {
            let armed = || watchers.iter().filter(|w| w.stage == Stage::Armed).map(|w| w.kind);
            let mode = match armed().max() {
                Some(Kind::Recursive) => Some(WatchMode::Recursive),
                Some(Kind::Persistent) => Some(WatchMode::Persistent),
                _ => None,
            };
            if mode.is_some() {
                self.server.held.insert(path.clone(), mode);
            }
            let late = |kind| kind == Kind::Child && mode == Some(WatchMode::Recursive);
            entries.extend(armed().map(|kind| (late(kind), kind, &**path)));
        }
        entries.sort_unstable();
        entries.dedup();

        let empty = || SetWatches { relative_zxid, ..SetWatches::default() };
        for group in entries.chunk_by(|(a, ..), (b, ..)| a == b) {
            let (mut frame, mut size) = (empty(), 0);
            for &(_, kind, path) in group {
                let len = 4 + path.len();
                if size > 0 && size + len > batch {
                    send(mem::replace(&mut frame, empty()));
                    size = 0;
                }
                size += len;
                match kind {
                    Kind::Data => frame.data.push(path),
                    Kind::Exist => frame.exist.push(path),
                    Kind::Child => frame.child.push(path),
                    Kind::Persistent => frame.persistent.push(path),
                    Kind::Recursive => frame.recursive.push(path),
                }
            }
            send(frame);
        }
    }

    /// The restore is acknowledged. The server replayed nothing for persistent watches, so each of
    /// them reports a gap.
    pub(crate) fn on_restored(&mut self, events: &mut VecDeque<Event>) {
        self.failed_restores = FailedRestores::default();
        let persistent = self.armed(|kind| !kind.is_one_shot());
        events.extend(persistent.into_iter().map(|token| Event::Gap { token }));
    }

    /// A connection ended while `op` awaited its reply. If the servers never take the restore, the
    /// watches in it end. Lost connections end none while the session lives, because its expiry
    /// already bounds them. Nothing else bounds a renewal.
    pub(crate) fn on_failed_restore(
        &mut self,
        op: OpCode,
        reason: &LinkError,
        is_renewing: bool,
        events: &mut VecDeque<Event>,
    ) {
        let failed = &mut self.failed_restores;
        match reason {
            // An overloaded server has refused nothing. One that throttles needs fewer frames.
            LinkError::Server(code::THROTTLED) => failed.shrinks = failed.shrinks.saturating_sub(1),
            LinkError::TimedOut(_) => {}
            // The operation that the server lacks may be one that was sent behind the restore.
            LinkError::Unsupported(_) | LinkError::Server(code::UNIMPLEMENTED) => {}
            LinkError::Server(code) if !code::CONNECTION_IS_UNUSABLE.contains(code) => {
                failed.refusals += 1;
            }
            _ => {
                failed.lost_while_renewing += u32::from(is_renewing);
                failed.shrinks = MOST_SHRINKS.min(failed.shrinks + 1);
            }
        }
        if failed.refusals >= MOST_REFUSALS || failed.lost_while_renewing >= MOST_LOST_CONNECTIONS {
            self.give_up_restoring(op, events);
        }
    }

    /// Ends the watches that it takes `op` to restore.
    pub(crate) fn give_up_restoring(&mut self, op: OpCode, events: &mut VecDeque<Event>) {
        self.failed_restores = FailedRestores::default();
        let error = Error::new(ErrorKind::WatchRemoved)
            .with_detail(format!("the servers do not take {op:?}, so it cannot be restored"));
        self.end_where(|kind| op == OpCode::SetWatches || !kind.is_one_shot(), &error, events);
    }
}
