//! The trace of one seed. It is recorded only in a replay, so passing seeds spend no time on it.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Duration;

use zk_client::{ErrorKind, SessionId, StatusStream};
use zk_proto::Request;
use zk_proto::wire::{
    ConnectRequest, ConnectResponse, Deframer, Frame, Notification, Packet, ReplyHeader, xid,
};

use super::pipe::Direction;
use crate::model::{Change, Transaction};

/// Longer lines are cut, so that a large payload does not flood the trace.
const LONGEST_LINE: usize = 240;

#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) text: String,
    /// The statuses of each client, with its process. Asking a client for its status can make it act
    /// on a timeout, so a trace that did that would change the run that it records.
    pub(super) clients: Vec<(usize, StatusStream)>,
    /// For each pipe, the bytes that have arrived and whether its handshake was among them.
    streams: BTreeMap<(usize, usize), (Deframer, bool)>,
    transactions_traced: usize,
    leader: Option<usize>,
}

impl Trace {
    pub(super) fn line(&mut self, now: Duration, who: &str, what: fmt::Arguments<'_>) {
        let what = what.to_string();
        let shown = what.chars().take(LONGEST_LINE);
        _ = write!(self.text, "{:>10.6} {who:<12} ", now.as_secs_f64());
        for character in shown {
            match character.is_control() {
                true => self.text.extend(character.escape_default()),
                false => self.text.push(character),
            }
        }
        self.text.push('\n');
    }

    /// Adds a line for each frame that these bytes complete.
    pub(super) fn bytes(
        &mut self,
        now: Duration,
        who: &str,
        (link, direction): (usize, Direction),
        bytes: &[u8],
    ) {
        let stream = self.streams.entry((link, direction as usize));
        let (deframer, past_handshake) =
            stream.or_insert_with(|| (Deframer::new(usize::MAX), false));
        deframer.push(bytes);
        let mut lines = Vec::new();
        while let Ok(Some(Frame::Whole(frame))) = deframer.next_frame() {
            let line = describe(direction, std::mem::replace(past_handshake, true), &frame);
            lines.push(line.unwrap_or_else(|error| error.to_string()));
        }
        let arrow = if direction == Direction::ToServer { "->" } else { "<-" };
        for line in lines {
            self.line(now, who, format_args!("link {link} {arrow} {line}"));
        }
    }

    pub(super) fn leader(&mut self, now: Duration, leader: Option<usize>) {
        if std::mem::replace(&mut self.leader, leader) != leader {
            match leader {
                Some(server) => self.line(now, "ensemble", format_args!("server {server} leads")),
                None => self.line(now, "ensemble", format_args!("no server leads")),
            }
        }
    }

    pub(super) fn transactions(&mut self, history: &[Transaction]) {
        for Transaction { zxid, time, session, changes, .. } in &history[self.transactions_traced..]
        {
            let changes: Vec<_> = changes.iter().map(describe_change).collect();
            let session = SessionId(*session);
            self.line(*time, "ensemble", format_args!("zxid {zxid} by {session}: {changes:?}"));
        }
        self.transactions_traced = history.len();
    }
}

fn describe(direction: Direction, past_handshake: bool, frame: &[u8]) -> zk_proto::Result<String> {
    Ok(match (direction, past_handshake) {
        (Direction::ToServer, false) => {
            let ConnectRequest { session_id, last_zxid, .. } = ConnectRequest::decode(frame)?;
            format!("handshake for session {}, zxid {last_zxid}", SessionId(session_id))
        }
        (Direction::ToClient, false) => match ConnectResponse::decode(frame)? {
            ConnectResponse { protocol_version: ConnectResponse::NOT_READY, .. } => {
                "not ready".into()
            }
            ConnectResponse { session_id: 0, .. } => "the session has expired".into(),
            granted => format!("session {} granted", SessionId(granted.session_id)),
        },
        (Direction::ToServer, true) => match Packet::decode(frame)? {
            (xid, Packet::Request(Request::Create { path, data, mode, .. })) => {
                format!("xid {xid} Create {mode:?} {path} {:?}", data.map(String::from_utf8_lossy))
            }
            (xid, Packet::Request(Request::SetData { path, data, version })) => {
                let data = data.map(String::from_utf8_lossy);
                format!("xid {xid} SetData {path}, version {version:?}, {data:?}")
            }
            (xid, Packet::Request(request)) => format!("xid {xid} {request:?}"),
            (xid, packet) => format!("xid {xid} {packet:?}"),
        },
        (Direction::ToClient, true) => match ReplyHeader::decode(frame)? {
            ReplyHeader { xid: xid::NOTIFICATION, .. } => {
                format!("{:?}", Notification::decode(&frame[ReplyHeader::LEN..])?)
            }
            ReplyHeader { xid, zxid, err: 0 } => format!("xid {xid} ok, zxid {zxid}"),
            ReplyHeader { xid, zxid, err } => {
                format!("xid {xid} {:?}, zxid {zxid}", ErrorKind::from_code(err))
            }
        },
    })
}

fn describe_change(change: &Change) -> String {
    match change {
        Change::Created { path, lifetime, .. } => format!("create {path} {lifetime:?}"),
        Change::Deleted { path } => format!("delete {path}"),
        Change::DataSet { path, .. } => format!("set {path}"),
        Change::AclSet { path, .. } => format!("set the ACL of {path}"),
        other => format!("{other:?}"),
    }
}
