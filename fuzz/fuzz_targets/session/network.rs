//! The embedder's and the server's side.

use std::{collections::VecDeque, io, net::SocketAddr, time::Instant};

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use zk_proto::{
    Action, EnsembleConfig, Link, Request, Session, sasl,
    wire::{ConnectRequest, ConnectResponse, Deframer, Frame, Packet, ReplyHeader, xid},
};

use crate::{REQUEST_LIMIT, ledger::Ledger, requests::PATHS};

const CODES: [i32; 11] = [0, -101, -102, -6, -112, -115, -119, -121, -124, -127, -999];
const END_OF_MULTI: [u8; 9] = [0xff, 0xff, 0xff, 0xff, 1, 0xff, 0xff, 0xff, 0xff];
/// The header of a multi-read's result, then empty data and a stat.
const DATA_RESULT: [&[u8]; 2] = [&[0, 0, 0, 4], &[0; 5 + 4 + 68]];

#[derive(Default)]
pub(crate) struct Network {
    /// The latest link. It is used after its end too, which must do nothing.
    link: Option<Link>,
    stage: Stage,
    job: Option<sasl::Job>,
    /// The xid of each unanswered frame, and a body that would do as its reply.
    unanswered: VecDeque<(i32, Vec<u8>)>,
    zxid: i64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Down,
    Resolving,
    Dialling,
    Greeted,
    Open,
}

impl Network {
    pub(crate) fn follow(&mut self, action: Action) {
        match action {
            Action::Resolve { link, .. } => self.begin(link, Stage::Resolving),
            Action::Connect { link, .. } => self.begin(link, Stage::Dialling),
            Action::Disconnect { link, .. } => {
                assert!(self.stage != Stage::Down && self.link == Some(link));
                self.stage = Stage::Down;
                self.unanswered.clear();
            }
            Action::Sasl { job, .. } => self.job = Some(job),
            Action::Probe { .. } => {}
        }
    }

    pub(crate) fn transmit(&mut self, now: Instant, session: &mut Session, ledger: &mut Ledger) {
        let Some(batch) = session.poll_transmit(now) else { return };
        assert!(self.stage != Stage::Down, "bytes for no link");
        let (mut frames, mut left) = (Deframer::new(REQUEST_LIMIT), batch.len());
        frames.push(&batch);
        while let Some(frame) = frames.next_frame().unwrap() {
            let Frame::Whole(frame) = frame else { panic!("a request over the limit") };
            left -= 4 + frame.len();
            if self.stage == Stage::Dialling {
                ConnectRequest::decode(&frame).unwrap();
                self.stage = Stage::Greeted;
                continue;
            }
            let (xid, packet) = Packet::decode(&frame).unwrap();
            ledger.transmitted(&packet);
            self.unanswered.push_back((xid, plausible_body(&packet)));
        }
        assert_eq!(left, 0, "a batch ends inside a frame");
    }

    /// Does the next thing that a healthy network and server would.
    pub(crate) fn behave(
        &mut self,
        now: Instant,
        input: &mut Unstructured<'_>,
        session: &mut Session,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let Some(link) = self.link else { return Ok(()) };
        if self.unanswered.is_empty() {
            self.transmit(now, session, ledger);
        }
        match (self.job.take(), self.stage) {
            (Some(job), _) => session.handle_sasl(now, link, job.run()),
            (_, Stage::Down) => session.handle_timeout(now),
            (_, Stage::Resolving) => {
                let found = (0..input.int_in_range(0..=3)?).map(|n| ([192, 0, 2, n], 1).into());
                session.handle_resolved(now, link, Ok(found.collect::<Vec<SocketAddr>>()));
            }
            (_, Stage::Dialling) => session.handle_connected(now, link),
            (_, Stage::Greeted) => {
                self.stage = Stage::Open;
                session.handle_input(now, link, &grant(input.arbitrary()?));
            }
            (_, Stage::Open) => {
                if let Some((xid, body)) = self.unanswered.pop_front() {
                    self.zxid += 1;
                    self.send(now, session, ReplyHeader { xid, zxid: self.zxid, err: 0 }, &body);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn notify(
        &self,
        now: Instant,
        input: &mut Unstructured<'_>,
        session: &mut Session,
    ) -> Result<()> {
        let (kind, path) = (input.int_in_range(1..=4)?, input.choose(&PATHS)?);
        let mut body = [kind, 3, path.len() as i32].map(i32::to_be_bytes).concat();
        body.extend(path.bytes());
        self.send(now, session, ReplyHeader { xid: xid::NOTIFICATION, zxid: -1, err: 0 }, &body);
        Ok(())
    }

    pub(crate) fn misbehave(
        &mut self,
        now: Instant,
        input: &mut Unstructured<'_>,
        session: &mut Session,
    ) -> Result<()> {
        let Some(link) = self.link else { return Ok(()) };
        match input.int_in_range(0..=7_u8)? {
            0 => session.handle_disconnected(now, link, None),
            1 => session.handle_disconnected(now, link, Some(io::ErrorKind::BrokenPipe.into())),
            2 => session.handle_resolved(now, link, Err(io::ErrorKind::NotFound.into())),
            3 => session.handle_connected(now, link),
            4 => session.handle_input(now, link, some_bytes(input)?),
            _ => {
                let answered = self.unanswered.remove(input.int_in_range(0..=3)?);
                let xid = answered.map_or(xid::NOTIFICATION, |(xid, _)| xid);
                let (zxid, err) = (input.arbitrary::<i8>()?.into(), *input.choose(&CODES)?);
                self.send(now, session, ReplyHeader { xid, zxid, err }, some_bytes(input)?);
            }
        }
        Ok(())
    }

    fn begin(&mut self, link: Link, stage: Stage) {
        let goes_on = self.stage == Stage::Resolving && self.link == Some(link);
        assert!(goes_on || self.stage == Stage::Down && self.link < Some(link), "two live links");
        (self.link, self.stage) = (Some(link), stage);
    }

    fn send(&self, now: Instant, session: &mut Session, header: ReplyHeader, body: &[u8]) {
        let mut bytes = Vec::new();
        header.encode(body, &mut bytes);
        self.link.inspect(|&link| session.handle_input(now, link, &bytes));
    }
}

fn some_bytes<'a>(input: &mut Unstructured<'a>) -> Result<&'a [u8]> {
    let len = input.arbitrary::<u8>()?;
    input.bytes(len.into())
}

/// Mostly a plain success.
fn grant(oddity: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    let response = ConnectResponse {
        protocol_version: if oddity == 1 { ConnectResponse::NOT_READY } else { 0 },
        timeout_millis: [0, 1, i32::MAX].get(usize::from(!oddity)).copied().unwrap_or(30_000),
        session_id: if oddity == 2 { 2 } else { 1 },
        password: if oddity & 4 == 4 { &[0; 16] } else { &[7; 16] },
        read_only: oddity == 3,
    };
    response.encode(&mut bytes);
    bytes
}

fn plausible_body(packet: &Packet<'_>) -> Vec<u8> {
    match packet {
        Packet::Request(Request::MultiRead(reads)) => {
            [DATA_RESULT.concat().repeat(reads.len()), END_OF_MULTI.into()].concat()
        }
        Packet::Request(Request::Multi(_)) => END_OF_MULTI.into(),
        Packet::Request(Request::WhoAmI) => b"\0\0\0\x01\0\0\0\x04sasl\0\0\0\0".into(),
        Packet::Request(Request::GetData { path: EnsembleConfig::PATH, .. }) => {
            let config = b"server.1=192.0.2.2:1:2;2181\nserver.2=192.0.2.3:1:2";
            [&(config.len() as i32).to_be_bytes()[..], config, &[0; 68]].concat()
        }
        _ => vec![0; 4 + 68],
    }
}
