//! Frames from the server: whose they are, and whether they come in turn.

use std::time::Instant;

use bytes::{Buf, Bytes};

use super::{
    complete::Body,
    connect::NOT_ZOOKEEPER,
    connection::Purpose,
    event::Link,
    state::{Phase, Session},
};
use crate::{
    cause::LinkError,
    config::Limits,
    opcode::ServerVersion,
    wire::{Deframer, Frame, Notification, OpCode, ReplyHeader, xid},
};

const UNIMPLEMENTED: i32 = -6;
const AUTH_FAILED: i32 = -115;
const NOT_READ_ONLY: i32 = -119;
const SASL_REQUIRED: i32 = -124;
/// Connection loss, operation timeout, session expired and session moved. After these nothing is
/// known of the request, and only a new handshake tells what became of the session.
const LINK_IS_USELESS: [i32; 4] = [-4, -7, -112, -118];

impl Session {
    /// Takes bytes that were read from the link, split or joined anywhere.
    pub fn handle_input(&mut self, now: Instant, link: Link, bytes: &[u8]) {
        if !self.is_live(link) || bytes.is_empty() {
            return;
        }
        let mut deframer = self.connection.deframer.take().unwrap_or_else(|| self.deframer());
        deframer.push(bytes);
        self.handle_frames(now, link, &mut deframer);
        if self.is_live(link) {
            self.connection.deframer = Some(deframer);
        }
    }

    /// A deframer with this session's limits, to read one link's bytes into.
    pub fn deframer(&self) -> Deframer {
        // A notification cannot be skipped, and its path is as long as some client made it.
        let longest_notification = Limits::default().request_frame + ReplyHeader::LEN;
        Deframer::new(self.config.limits.reply_frame.max(longest_notification))
    }

    /// Like [`handle_input`](Self::handle_input), without the copy. Call it after each read into
    /// the link's own [`deframer`](Self::deframer).
    pub fn handle_frames(&mut self, now: Instant, link: Link, input: &mut Deframer) {
        // Bytes that sat in a buffer while the process was paused prove nothing about now.
        self.check_silence(now);
        while self.is_live(link) {
            match self.take_frame(now, input) {
                Some(Ok(())) => self.settle(now),
                Some(Err(reason)) => self.lose_link(now, reason),
                None => break,
            }
        }
        if self.is_live(link) && self.phase == Phase::Ready && input.is_inside_large_frame() {
            self.last_heard = now;
        }
    }

    /// Acts on the next frame, if there is one.
    #[inline]
    fn take_frame(&mut self, now: Instant, input: &mut Deframer) -> Option<Result<(), LinkError>> {
        // Nothing keeps a notification's bytes, so it can be read where it lies.
        if self.phase == Phase::Ready
            && let Some(outcome) = input.lend_frame(xid::NOTIFICATION, |frame| {
                self.stats.bytes_received += 4 + frame.len() as u64;
                let header = ReplyHeader::decode(frame).map_err(|_| HEADLESS)?;
                self.on_notification(header.zxid, &frame[ReplyHeader::LEN..])
            })
        {
            return Some(outcome);
        }
        Some(match input.next_frame() {
            Ok(frame) => self.on_frame(now, frame?),
            Err(_) if self.phase == Phase::Handshaking => Err(NOT_ZOOKEEPER),
            Err(_) => Err(LinkError::Protocol("a frame of negative length")),
        })
    }

    #[inline]
    fn on_frame(&mut self, now: Instant, frame: Frame) -> Result<(), LinkError> {
        self.stats.bytes_received += 4 + match &frame {
            Frame::Whole(frame) => frame.len() as u64,
            Frame::Oversized { len, .. } => *len as u64,
        };
        let (header, body) = match (self.phase, frame) {
            (Phase::Resolving | Phase::Dialling, _) => {
                return Err(LinkError::Protocol("bytes before the handshake"));
            }
            (Phase::Handshaking, Frame::Whole(frame)) => return self.on_handshake(now, &frame),
            (Phase::Handshaking, Frame::Oversized { .. }) => return Err(NOT_ZOOKEEPER),
            (_, Frame::Whole(mut frame)) => {
                let header = ReplyHeader::decode(&frame);
                frame.advance(ReplyHeader::LEN.min(frame.len()));
                (header, Body::Whole(frame))
            }
            (_, Frame::Oversized { head, len }) => (ReplyHeader::decode(&head), Body::Skipped(len)),
        };
        let header = header.map_err(|_| HEADLESS)?;
        if header.xid == xid::NOTIFICATION {
            let Body::Whole(body) = &body else { return Err(BROKEN_NOTIFICATION) };
            return self.on_notification(header.zxid, body);
        }

        let body = match body {
            Body::Whole(body) if ReplyHeader::LEN + body.len() > self.config.limits.reply_frame => {
                Body::Skipped(ReplyHeader::LEN + body.len())
            }
            body => body,
        };
        self.last_heard = now;
        if header.err != 0 {
            self.on_error_code(header)?;
            if self.phase == Phase::Ended {
                return Ok(());
            }
        }
        if header.xid == xid::PING {
            return self.on_ping(now, header);
        }
        match self.connection.awaited.front() {
            Some(oldest) if oldest.xid == header.xid => self.on_reply_in_turn(now, header, body),
            _ if header.xid == xid::AUTH || header.err == NOT_READ_ONLY => {
                self.hold_early_reply(header).map(drop)
            }
            _ => Err(OUT_OF_TURN),
        }
    }

    /// A notification's zxid is never adopted: its transaction may have more of them on the way.
    #[inline]
    fn on_notification(&mut self, zxid: i64, body: &[u8]) -> Result<(), LinkError> {
        let Notification { kind, path } =
            Notification::decode(body).map_err(|_| BROKEN_NOTIFICATION)?;
        if let Some(kind) = kind {
            self.watch_spent(path);
            let restored = self.phase == Phase::Ready;
            self.watches.notify(kind, path, zxid, restored, &mut self.events);
        }
        Ok(())
    }

    fn on_ping(&mut self, now: Instant, header: ReplyHeader) -> Result<(), LinkError> {
        let sent_at = self.connection.pings.pop_front().ok_or(OUT_OF_TURN)?;
        self.stats.ping_round_trip = Some(now.saturating_duration_since(sent_at));
        self.note_progress(sent_at, header.zxid);
        Ok(())
    }

    /// Deals with the codes that are about the connection or the session, not just one request.
    /// They can overtake older replies.
    #[cold]
    fn on_error_code(&mut self, header: ReplyHeader) -> Result<(), LinkError> {
        let authenticating = self.phase == Phase::Authenticating;
        let rejection = match header.err {
            code if LINK_IS_USELESS.contains(&code) => return Err(LinkError::Server(code)),
            SASL_REQUIRED if self.config.sasl.is_none() => "the server demands SASL authentication",
            SASL_REQUIRED => "the server rejected the SASL credentials",
            AUTH_FAILED if authenticating => "the server rejected the SASL credentials",
            AUTH_FAILED if header.xid == xid::AUTH => {
                "the server rejected a credential: it lacks the scheme, or its provider refused"
            }
            UNIMPLEMENTED if authenticating => match self.connection.oldest_own() {
                Some(OpCode::WhoAmI) => {
                    "a server before 3.7 cannot confirm this SASL login; \
                     set the server version to go on without that"
                }
                _ => "the server lacks SASL",
            },
            // With a zxid, the opcode is known and only the feature is switched off.
            UNIMPLEMENTED if header.zxid < 0 || header.xid == xid::SET_WATCHES => {
                let op = self.hold_early_reply(header)?;
                self.lacking.extend(op.filter(|op| op.since() > ServerVersion::V3_4));
                return Err(LinkError::Server(header.err));
            }
            // Going on without the credentials or the watches would be a silent failure.
            code if self.phase != Phase::Ready => return Err(LinkError::Server(code)),
            _ => return Ok(()),
        };
        // The request that drew the rejection, if any, was surely not applied.
        _ = self.hold_early_reply(ReplyHeader { err: AUTH_FAILED, ..header });
        self.reject(rejection);
        Ok(())
    }

    /// Keeps a reply's code until the replies before it have come, and gives its request's opcode.
    fn hold_early_reply(&mut self, header: ReplyHeader) -> Result<Option<OpCode>, LinkError> {
        let mut requests_before = 0;
        for awaited in &mut self.connection.awaited {
            if awaited.xid == header.xid && awaited.early.is_none() {
                awaited.early = Some(header.err);
                return Ok(match awaited.purpose {
                    Purpose::Request => self.queue.op_at(requests_before),
                    Purpose::Reads(_) => Some(OpCode::MultiRead),
                    Purpose::Own(op) => Some(op),
                });
            }
            requests_before += awaited.purpose.requests();
        }
        Err(OUT_OF_TURN)
    }

    #[inline]
    fn on_reply_in_turn(
        &mut self,
        now: Instant,
        mut header: ReplyHeader,
        mut body: Body,
    ) -> Result<(), LinkError> {
        while let Some(awaited) = self.connection.awaited.pop_front() {
            if awaited.keeps_session_alive() {
                self.note_progress(awaited.sent_at, header.zxid);
            }
            match awaited.purpose {
                Purpose::Request => self.complete(header.zxid, header.err, body)?,
                Purpose::Reads(count) => self.complete_reads(count.into(), header, body)?,
                Purpose::Own(op) => self.on_own_reply(now, op, body)?,
            }
            let Some(err) = self.connection.awaited.front().and_then(|next| next.early) else {
                break;
            };
            (header, body) = (ReplyHeader { err, zxid: 0, ..header }, Body::Whole(Bytes::new()));
        }
        Ok(())
    }

    fn on_own_reply(&mut self, now: Instant, op: OpCode, body: Body) -> Result<(), LinkError> {
        match (op, body) {
            (OpCode::Sasl, Body::Whole(body)) => self.on_challenge(&body)?,
            (OpCode::WhoAmI, Body::Whole(body)) => self.on_identities(now, &body),
            (OpCode::Sasl | OpCode::WhoAmI, Body::Skipped(_)) => {
                return Err(LinkError::Protocol("an oversized reply during SASL"));
            }
            // A large restore may outlast the attempt's deadline, as long as it makes headway.
            (OpCode::SetWatches | OpCode::SetWatches2, _) => self.deadline = now + self.patience(),
            (OpCode::GetData, body) => self.on_config(now, body),
            (OpCode::GetChildren2, body) => self.complete_rearm(&body),
            (OpCode::CloseSession, _) => self.finish_closing(true),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn note_progress(&mut self, sent_at: Instant, zxid: i64) {
        self.acknowledged = self.acknowledged.max(sent_at);
        self.last_zxid = self.last_zxid.max(zxid);
        if self.phase == Phase::Ready {
            self.watch_zxid = self.last_zxid;
        }
    }
}

const HEADLESS: LinkError = LinkError::Protocol("a frame shorter than its header");
const BROKEN_NOTIFICATION: LinkError = LinkError::Protocol("a broken notification");
const OUT_OF_TURN: LinkError = LinkError::Protocol("a reply out of turn");
