//! Which operations each server supports. Servers do not tell their version, so they are asked.
//!
//! Every connection asks before it counts as ready, since one address may stand for several
//! servers. ZooKeeper is sent one harmless request from each release. If it does not know one, it
//! says so and closes the connection. That is remembered for its address, so an old server costs
//! one more handshake. The record soon lapses, since sessions outlive upgrades.
//!
//! ClickHouse Keeper would end the session on such a request, and lists its features in two nodes.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::connection::Body;
use crate::opcode::{OpCode, Operations};
use crate::{Request, Response, ServerVersion, WatchType, wire::ConnectResponse};

/// What Keeper has only with a feature flag, by the number of that flag.
const KEEPER_FLAGS: [(usize, &[OpCode]); 3] = [
    (1, &[OpCode::MultiRead]),
    (7, &[OpCode::AddWatch, OpCode::CheckWatches, OpCode::RemoveWatches, OpCode::SetWatches2]),
    (8, &[OpCode::Create2]),
];

/// So many SASL logins in a row that end in a hang-up are taken for a rejection. Fewer may be crashes.
const HANG_UPS_FOR_REJECTION: u32 = 3;

/// For so long after its first handshake, an address is taken to lack what it lacked then.
const LIMITATIONS_LAST: Duration = Duration::from_secs(60);

pub(crate) struct Capabilities {
    /// What the application's `server_version` allows.
    allowed: Operations,
    is_asking: bool,
    /// The servers that lack something, or failed to say what.
    known: BTreeMap<SocketAddr, Limitations>,
    /// The server that has answered the current link's handshake.
    current: Option<Server>,
    /// Whether the servers are known to be of 3.6 or later, which say so when they reject a login.
    answers_logins: bool,
    /// How many SASL logins have ended in a hang-up since the last rejection or ready connection.
    login_hang_ups: u32,
}

#[derive(Clone, Copy, Default)]
struct Limitations {
    unsupported: Operations,
    /// Whether it has hung up during SASL or the questions.
    has_hung_up: bool,
    since: Option<Instant>,
}

struct Server {
    address: SocketAddr,
    is_keeper: bool,
    supported: Operations,
    unasked: VecDeque<Question>,
}

#[derive(Clone, Copy)]
pub(crate) enum Question {
    Has3_5,
    Has3_6,
    Has3_7,
    KeeperVersion,
    KeeperFlags,
}

impl Question {
    pub(crate) fn request(self) -> Request<'static> {
        match self {
            Self::Has3_5 => Request::CheckWatches { path: "/", which: WatchType::Any },
            Self::Has3_6 => Request::MultiRead(Vec::new().into()),
            Self::Has3_7 => Request::WhoAmI,
            Self::KeeperVersion => Request::GetData { path: "/keeper/api_version", watch: false },
            Self::KeeperFlags => Request::GetData { path: "/keeper/feature_flags", watch: false },
        }
    }
}

impl Capabilities {
    pub(crate) fn new(version: ServerVersion) -> Self {
        let allowed = Operations::matching(|op| op.since() <= version);
        let allowed = allowed.with(Operations::UNSAFE_ON_KEEPER);
        let is_asking = version == ServerVersion::Detect;
        let answers_logins = !is_asking && version >= ServerVersion::V3_6;
        let known = BTreeMap::new();
        Self { allowed, is_asking, known, current: None, answers_logins, login_hang_ups: 0 }
    }

    /// What the current server supports once it `is_ready`, and until then what the next one may.
    #[inline]
    pub(crate) fn supported(&self, is_ready: bool) -> Operations {
        self.current.as_ref().filter(|_| is_ready).map_or(self.allowed, |server| server.supported)
    }

    #[inline]
    pub(crate) fn supports(&self, op: OpCode) -> bool {
        self.supported(true).contains(op)
    }

    /// Whether the configured server version has the operation, whatever was learned since.
    pub(crate) fn is_allowed(&self, op: OpCode) -> bool {
        self.allowed.contains(op)
    }

    pub(crate) fn is_keeper(&self) -> bool {
        self.current.as_ref().is_some_and(|server| server.is_keeper)
    }

    /// Whether the server restarts the session's clock for a request. No server does for auth and
    /// SASL packets, and Keeper's leader does not hear of reads.
    #[inline]
    pub(crate) fn keeps_session_alive(&self, op: OpCode) -> bool {
        if self.is_keeper() {
            op.is_transaction()
        } else {
            !matches!(op, OpCode::Auth | OpCode::Sasl)
        }
    }

    pub(crate) fn on_handshake(
        &mut self,
        now: Instant,
        address: SocketAddr,
        response: &ConnectResponse<'_>,
    ) {
        use Question::*;
        self.known
            .retain(|_, known| known.since.is_some_and(|since| now < since + LIMITATIONS_LAST));
        self.known.entry(address).or_default().since.get_or_insert(now);
        let mut supported = self.allowed.without(self.limitations(address).unsupported);
        // Keeper is recognised by its session password, which is all zeros.
        let is_keeper = response.password == [0; 16];
        let unasked = if is_keeper {
            let newer = Operations::matching(|op| op.since() > ServerVersion::V3_4);
            supported = supported.without(newer).without(Operations::UNSAFE_ON_KEEPER);
            [KeeperVersion, KeeperFlags].into()
        } else {
            let is_open = |question: &Question| supported.contains(question.request().opcode());
            [Has3_5, Has3_6, Has3_7].into_iter().filter(|q| self.is_asking && is_open(q)).collect()
        };
        self.current = Some(Server { address, is_keeper, supported, unasked });
    }

    /// The questions to send now. They go together, except to a server that has hung up on them: if
    /// it closes with some unread, the reset of the connection can destroy its answer.
    pub(crate) fn next_questions(&mut self) -> Vec<Question> {
        let Some(server) = &mut self.current else { return Vec::new() };
        let one_by_one = self.known.get(&server.address).is_some_and(|known| known.has_hung_up);
        let count = if one_by_one { server.unasked.len().min(1) } else { server.unasked.len() };
        server.unasked.drain(..count).collect()
    }

    /// From ZooKeeper, any answer that leaves the connection open means yes.
    pub(crate) fn on_answer(&mut self, question: Question, body: &Body) {
        let (Some(server), Some(Response::Node(node))) =
            (&mut self.current, body.decode(OpCode::GetData))
        else {
            return;
        };
        let has_flag = |flag: usize| match question {
            Question::KeeperFlags => {
                node.data.get(flag / 8).is_some_and(|byte| byte & 0x80 >> (flag % 8) != 0)
            }
            // Before there were flags, version 2 brought the multi-read.
            Question::KeeperVersion => {
                flag == 1
                    && node.data.to_str().is_ok_and(|text| text.parse().is_ok_and(|n: u32| n >= 2))
            }
            Question::Has3_5 | Question::Has3_6 | Question::Has3_7 => false,
        };
        for (flag, ops) in KEEPER_FLAGS.into_iter().filter(|_| server.is_keeper) {
            let ops = Operations::matching(|op| ops.contains(&op) && self.allowed.contains(op));
            server.supported = if has_flag(flag) {
                server.supported.with(ops)
            } else {
                server.supported.without(ops)
            };
        }
    }

    /// ZooKeeper does not know an operation, and so none of that release or a later one. Tells
    /// whether that is news.
    pub(crate) fn on_unknown_opcode(&mut self, op: OpCode) -> bool {
        let Some(server) = &self.current else { return false };
        let is_news = op.since() > ServerVersion::V3_4 && server.supported.contains(op);
        if is_news {
            let known = self.known.entry(server.address).or_default();
            known.unsupported = Operations::matching(|other| other.since() >= op.since());
        }
        is_news
    }

    /// The server has hung up during SASL or the questions. Tells whether it did so before, because
    /// once may be a crash.
    pub(crate) fn on_hang_up(&mut self) -> bool {
        let Some(server) = &self.current else { return false };
        std::mem::replace(&mut self.known.entry(server.address).or_default().has_hung_up, true)
    }

    /// Whether a hang-up may be the server's answer to a SASL login.
    pub(crate) fn may_reject_by_hanging_up(&self) -> bool {
        !self.answers_logins
    }

    /// Such a server has hung up on a login. Tells whether that has come to mean a rejection.
    pub(crate) fn on_login_hang_up(&mut self) -> bool {
        self.login_hang_ups = (self.login_hang_ups + 1) % HANG_UPS_FOR_REJECTION;
        self.login_hang_ups == 0
    }

    /// A server that answers everything needs no record.
    pub(crate) fn on_ready(&mut self) {
        self.login_hang_ups = 0;
        self.answers_logins = !self.is_keeper() && self.supports(OpCode::MultiRead);
        let Some(Server { address, .. }) = self.current else { return };
        if self.limitations(address).unsupported == Operations::default() {
            self.known.remove(&address);
        }
    }

    pub(crate) fn on_link_closed(&mut self) {
        self.current = None;
    }

    /// Asks every server everything again, because they may have been upgraded.
    pub(crate) fn forget(&mut self) {
        self.known.clear();
    }

    fn limitations(&self, address: SocketAddr) -> Limitations {
        self.known.get(&address).copied().unwrap_or_default()
    }
}
