//! Setting the watches again on a new connection.

use std::{collections::VecDeque, mem};

use super::{
    table::Watches,
    watcher::{Kind, Stage},
};
use crate::{session::event::Event, watch::WatchMode, wire::SetWatches};

impl Watches {
    /// Hands `send` the frames that restore every armed watch, each with about `batch` bytes of
    /// paths at most.
    ///
    /// One-shot watches go first, so that the server replays what they missed and a lasting watch
    /// on the same path then wins. A child watch on a recursive watch's path works only the other
    /// way round, so those follow in frames of their own.
    pub(in crate::session) fn restore(
        &mut self,
        relative_zxid: i64,
        batch: usize,
        mut send: impl FnMut(SetWatches<'_>),
    ) {
        self.forget_server();
        let mut entries = Vec::new();
        for (path, watchers) in &self.by_path {
            let armed = || watchers.iter().filter(|w| w.stage == Stage::Armed).map(|w| w.kind);
            let mode = match armed().max() {
                Some(Kind::Recursive) => Some(WatchMode::Recursive),
                Some(Kind::Persistent) => Some(WatchMode::Persistent),
                _ => None,
            };
            if mode.is_some() {
                self.lingering.insert(path.clone(), mode);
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

    /// The restore is acknowledged. The server replayed nothing for lasting watches.
    pub(in crate::session) fn announce_gaps(&self, events: &mut VecDeque<Event>) {
        let lasting = self.armed(|kind| !kind.is_one_shot());
        events.extend(lasting.into_iter().map(|token| Event::Gap { token }));
    }
}
