//! Setting the watches again on a new connection.

use std::{collections::VecDeque, mem};

use super::{Kind, OnServer, Stage, Watches};
use crate::wire::{OpCode, SetWatches, code};
use crate::{Error, ErrorKind, Event, LinkError, WatchMode};

/// The bytes of paths in one frame: far below the usual frame limit, and quick to replay.
const BATCH: usize = 128 << 10;
/// The header, the zxid and five counts.
const OVERHEAD: usize = 36;
/// After so many connections in a row have ended on the restore, the server is taken to refuse it.
const ATTEMPTS: u32 = 8;

impl Watches {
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
        let batch = BATCH.min(frame_limit - OVERHEAD);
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
        self.failed_restores = 0;
        let persistent = self.armed(|kind| !kind.is_one_shot());
        events.extend(persistent.into_iter().map(|token| Event::Gap { token }));
    }

    /// A connection ended while `op` awaited its reply. If the server never takes the restore, the
    /// watches in it end, or the session would reconnect for ever.
    pub(crate) fn on_failed_restore(
        &mut self,
        op: OpCode,
        reason: &LinkError,
        events: &mut VecDeque<Event>,
    ) {
        self.failed_restores += match reason {
            // An overloaded server has refused nothing.
            LinkError::TimedOut(_) | LinkError::Server(code::THROTTLED) => 0,
            // The operation that the server lacks may be one that was sent behind the restore.
            LinkError::Unsupported(_) | LinkError::Server(code::UNIMPLEMENTED) => 0,
            _ => 1,
        };
        if self.failed_restores >= ATTEMPTS {
            self.give_up_restoring(op, events);
        }
    }

    /// Ends the watches that it takes `op` to restore.
    pub(crate) fn give_up_restoring(&mut self, op: OpCode, events: &mut VecDeque<Event>) {
        self.failed_restores = 0;
        let error = Error::new(ErrorKind::WatchRemoved)
            .with_detail(format!("the server does not take {op:?}, so it cannot be restored"));
        self.end_where(|kind| op == OpCode::SetWatches || !kind.is_one_shot(), &error, events);
    }
}
