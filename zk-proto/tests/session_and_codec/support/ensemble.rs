//! Scripts of older ZooKeepers and of ClickHouse Keeper, after their documented differences.

use zk_proto::{
    Config, CreateMode, ErrorKind, Op, Request, Token,
    wire::{OpCode, Packet},
};

use super::{HOSTS, Peer, Seen, Sent, body};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// With its minor version.
    ZooKeeper(u8),
    /// From before it had feature flags, with its API version.
    EarlyKeeper(u8),
    /// With multi-read as its only feature.
    OldKeeper,
    Keeper,
}

use Kind::*;

pub(crate) const ALL: [Kind; 8] = [
    ZooKeeper(4),
    ZooKeeper(5),
    ZooKeeper(6),
    ZooKeeper(9),
    EarlyKeeper(1),
    EarlyKeeper(2),
    OldKeeper,
    Keeper,
];

impl Kind {
    pub(crate) fn is_keeper(self) -> bool {
        !matches!(self, ZooKeeper(_))
    }

    /// By number, so as not to lean on the client's own table.
    pub(crate) fn has(self, op: OpCode) -> bool {
        match (self, op.code()) {
            (_, -11 | 1..=9 | 11..=14 | 100) | (ZooKeeper(_), 101 | 102) => true,
            (ZooKeeper(minor), 15..=21) => minor >= 5,
            (ZooKeeper(minor), 22 | 103..=106) => minor >= 6,
            (ZooKeeper(minor), _) => minor >= 7,
            (_, 22) => self != EarlyKeeper(1),
            (_, 15 | 17 | 18 | 101 | 105 | 106) => self == Keeper,
            _ => false,
        }
    }

    fn data_at(self, path: &str) -> Option<Vec<u8>> {
        match (self, path) {
            (EarlyKeeper(version), "/keeper/api_version") => Some(version.to_string().into()),
            (_, "/keeper/api_version") => Some("2".into()),
            (OldKeeper, "/keeper/feature_flags") => Some(vec![0b1100_0000]),
            (Keeper, "/keeper/feature_flags") => Some(vec![0b1111_1111, 0b1000_0000]),
            (_, "/keeper/feature_flags" | "/missing") => None,
            _ => Some(path.into()),
        }
    }
}

pub(crate) struct Ensemble {
    /// The servers at the three addresses of [`HOSTS`].
    pub(crate) members: [Kind; 3],
    pub(crate) kind: Kind,
    pub(crate) peer: Peer,
    pub(crate) handshakes: i64,
    /// Whether a reset destroys a refusal that has more requests behind it.
    pub(crate) loses_refusals: bool,
}

impl Ensemble {
    pub(crate) fn start(kind: Kind, change: impl FnOnce(&mut Config)) -> Self {
        let mut ensemble = Self::new([kind; 3], change);
        ensemble.serve();
        ensemble.peer.seen();
        ensemble.peer.disconnects.clear();
        ensemble
    }

    pub(crate) fn new(members: [Kind; 3], change: impl FnOnce(&mut Config)) -> Self {
        let mut settings = Config::new(HOSTS);
        settings.renew_session = true;
        change(&mut settings);
        let peer = Peer::new(settings);
        Self { members, kind: members[0], peer, handshakes: 0, loses_refusals: false }
    }

    /// Answers until the client is connected and has no more to say.
    pub(crate) fn serve(&mut self) {
        let mut needs_handshake = !self.peer.state().is_connected();
        loop {
            assert!(self.handshakes < 30, "a reconnect loop: {:?}", self.kind);
            let links_ended = self.peer.disconnects.len();
            if needs_handshake {
                self.admit();
            }
            let frames = self.peer.sent();
            if frames.is_empty() && self.peer.state().is_connected() {
                return;
            }
            if let Some(refused) = frames.iter().position(|frame| !self.answer(frame)) {
                match self.kind.is_keeper() || self.loses_refusals && refused + 1 < frames.len() {
                    true => self.peer.hang_up(),
                    false => self.peer.frame(frames[refused].xid(), -1, -6, &[]),
                }
            }
            needs_handshake = self.peer.disconnects.len() > links_ended;
        }
    }

    /// Tells whether the server knows the request.
    fn answer(&mut self, frame: &Sent) -> bool {
        let kind = self.kind;
        let is_container = |op: &Op| matches!(op, Op::Create { mode: CreateMode::Container, .. });
        match frame.packet() {
            _ if !kind.has(frame.op()) => return false,
            Packet::Request(Request::Multi(ops))
                if ops.iter().any(is_container) && !kind.has(OpCode::CreateContainer) =>
            {
                return false;
            }
            Packet::Request(Request::GetData { path, .. }) => match kind.data_at(path) {
                Some(data) => self.peer.reply(&body::node(data)),
                None => self.peer.fail(ErrorKind::NoNode),
            },
            Packet::Request(Request::MultiRead(reads)) => {
                let results = reads.iter().flat_map(|read| match kind.data_at(read.path()) {
                    Some(data) => [body::int(4), vec![0; 5], body::node(data)],
                    None if kind.is_keeper() => [body::int(4), vec![0], body::int(-101)],
                    None => [body::int(-1), vec![0], body::int(-101).repeat(2)],
                });
                self.peer.reply(&results.chain([body::multi([])]).collect::<Vec<_>>().concat());
            }
            Packet::Request(Request::Multi(_)) => self.peer.reply(&body::multi([])),
            Packet::Request(Request::CheckWatches { .. }) => self.peer.fail(ErrorKind::NoWatcher),
            _ => self.peer.reply(&[]),
        }
        true
    }

    pub(crate) fn admit(&mut self) {
        let host = self.peer.attempt().host;
        self.kind = self.members[HOSTS.split(',').position(|name| name == host.name()).unwrap()];
        self.handshakes += 1;
        let hello = self.peer.accept();
        assert_eq!((hello.0.len(), hello.0[..4].to_vec()), (45, body::int(0)));
        if !self.kind.is_keeper() {
            return self.peer.grant_with(|_| {});
        }
        // Always a new session, a password of zeros, and no read-only flag.
        let id = self.handshakes.to_be_bytes().into();
        let grant = [body::int(0), body::int(30_000), id, body::buffer([0; 16])];
        self.peer.input(&body::buffer(grant.concat()));
    }

    pub(crate) fn run(&mut self, request: Request<'_>) -> zk_proto::Result<Token> {
        let token = self.peer.try_submit(request)?;
        self.serve();
        match self.peer.seen().contains(&Seen::Done(token)) {
            true => Ok(token),
            false => Err(self.peer.result(token).unwrap_err()),
        }
    }

    pub(crate) fn fail_over(&mut self) {
        self.peer.hang_up();
        self.serve();
    }
}
