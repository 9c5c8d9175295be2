//! Turning what is queued into bytes for the link.

use std::{mem, time::Instant};

use bytes::Bytes;

use super::{
    connection::Purpose,
    queue::path_in,
    state::{Phase, Session},
};
use crate::{
    request::Request,
    watch::WatchType,
    wire::{MultiHeader, OpCode, Packet, jute::Writer, xid},
};

/// A batch takes no more requests once it is this long. What stays queued can still be reported as
/// not sent, and a ping waits behind no more than one batch.
const BATCH: usize = 64 << 10;

impl Session {
    /// The next whole frames to write to the live link.
    ///
    /// From here on they count as sent. Write them out completely, over as many partial writes as
    /// it takes, before asking for more, and keep reading meanwhile.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Bytes> {
        if self.phase == Phase::Ready && (!self.connection.leaving || self.closing.is_some()) {
            while self.connection.out.len() < BATCH && self.send_next(now) {}
        }
        let out = &mut self.connection.out;
        if out.is_empty() {
            return None;
        }
        self.stats.bytes_sent += out.len() as u64;
        // A small batch is copied, so that both buffers can be used again without allocating.
        if out.len() > 2 * BATCH {
            return Some(mem::take(out).into());
        }
        self.transmit.extend_from_slice(out);
        out.clear();
        Some(self.transmit.split().freeze())
    }

    /// Appends a frame, unless there is nothing to send.
    #[inline]
    fn send_next(&mut self, now: Instant) -> bool {
        if self.closing.as_ref().is_some_and(|closing| closing.close_sent) {
            return false;
        }
        // Releases go first. Each was found needless only as of now, and could undo a later watch.
        if let Some(path) = self.watches.next_release() {
            if self.may_release_watches() {
                self.watch_spent(&path);
                self.send_own(now, Request::RemoveWatches { path: &path, which: WatchType::Any });
            }
        } else if self.queue.has_unsent() {
            let may_merge = self.config.coalesce_reads && self.server_has(OpCode::MultiRead);
            match may_merge.then(|| self.coalescer.batch(&self.queue)) {
                Some(count @ 2..) => self.send_reads(now, count),
                _ => self.send_request(now),
            }
        } else if let Some(closing) = self.closing.as_mut().filter(|closing| !closing.keep_session)
        {
            closing.close_sent = true;
            let xid = self.next_xid();
            self.connection.send(now, xid, &Packet::CloseSession);
        } else {
            return false;
        }
        true
    }

    #[inline]
    fn send_request(&mut self, now: Instant) {
        let ordinary_xid = self.next_xid();
        let Some((pending, body)) = self.queue.send() else { return };
        let xid = if pending.op == OpCode::Auth { xid::AUTH } else { ordinary_xid };
        let out = &mut self.connection.out;
        Writer(out).frame(|out| _ = out.int(xid).int(pending.op.code()).raw(body));

        // What to ask of the server depends on what it holds at this point in the stream. The watch
        // flag, and the low byte of the watch mode, are each the last byte of their frame.
        let last = out.len() - 1;
        let mut rearm_children = None;
        match pending.op {
            OpCode::AddWatch => {
                let added = self.watches.send_add(pending.token, path_in(body), out[last] != 0);
                out[last] = added.mode as u8;
                rearm_children = added.rearm_children;
            }
            OpCode::RemoveWatches => self.watches.send_removal(path_in(body)),
            _ if pending.watches => out[last] = self.watches.send_read(pending.token).into(),
            _ => {}
        }
        self.connection.expect(now, xid, Purpose::Request);
        if let Some(path) = rearm_children {
            self.send_own(now, Request::GetChildren { path: &path, watch: true, with_stat: true });
        }
    }

    fn send_reads(&mut self, now: Instant, count: usize) {
        let xid = self.next_xid();
        Writer(&mut self.connection.out).frame(|out| {
            out.int(xid).int(OpCode::MultiRead.code());
            for _ in 0..count {
                let Some((_, body)) = self.queue.send() else { break };
                MultiHeader::write(out, Some(OpCode::GetData));
                out.raw(body);
            }
            MultiHeader::write(out, None);
        });
        self.connection.expect(now, xid, Purpose::Reads(count as u16));
    }

    fn send_own(&mut self, now: Instant, request: Request<'_>) {
        let xid = self.next_xid();
        self.connection.send(now, xid, &Packet::Request(request));
    }
}
