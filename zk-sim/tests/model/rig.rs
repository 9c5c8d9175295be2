use std::collections::BTreeMap;
use std::time::Duration;

use zk_sim::model::{Ensemble, LinkId, Output, ServerConfig};
use zk_test_support::frames::{Field, Handshake, Op, Reply};

pub(crate) const TIMEOUT_MILLIS: i32 = 1000;

/// An ensemble of three, and what its links have been sent.
pub(crate) struct Rig {
    pub(crate) model: Ensemble,
    received: BTreeMap<LinkId, Vec<Vec<u8>>>,
    closed: Vec<LinkId>,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::with_config(ServerConfig {
            servers: 3,
            keep_history: true,
            ..ServerConfig::default()
        })
    }

    pub(crate) fn with_config(config: ServerConfig) -> Self {
        Self { model: Ensemble::new(config), received: BTreeMap::new(), closed: Vec::new() }
    }

    pub(crate) fn open(&mut self, server: usize) -> (LinkId, Handshake) {
        let (link, handshake) = self.resume(server, &new_session(), 0);
        (link, handshake.expect("a new session"))
    }

    pub(crate) fn resume(
        &mut self,
        server: usize,
        handshake: &Handshake,
        zxid: i64,
    ) -> (LinkId, Option<Handshake>) {
        let link = self.model.connect(server).expect("a server that is not down");
        self.model.receive(link, &handshake.request(zxid));
        (link, self.take(link).first().map(|frame| Handshake::decode(&frame[4..])))
    }

    /// The reply, unless none came.
    pub(crate) fn try_call(&mut self, link: LinkId, op: &Op) -> Option<Reply> {
        self.model.receive(link, &op.frame(1));
        self.take(link).iter().map(|frame| op.decode(&frame[4..])).find(|reply| reply.xid != -1)
    }

    pub(crate) fn call(&mut self, link: LinkId, op: &Op) -> Reply {
        self.try_call(link, op).expect("a reply")
    }

    pub(crate) fn take(&mut self, link: LinkId) -> Vec<Vec<u8>> {
        self.collect();
        self.received.remove(&link).unwrap_or_default()
    }

    pub(crate) fn is_closed(&mut self, link: LinkId) -> bool {
        self.collect();
        self.closed.contains(&link)
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.model.tree().get(path).is_some()
    }

    pub(crate) fn advance(&mut self, millis: u64) {
        self.model.advance(Duration::from_millis(millis));
    }

    fn collect(&mut self) {
        while let Some(output) = self.model.poll_output() {
            let (Output::Send(link, _) | Output::Close(link)) = output;
            assert!(!self.closed.contains(&link), "{output:?} follows a close");
            match output {
                Output::Send(_, frame) => self.received.entry(link).or_default().push(frame),
                Output::Close(_) => self.closed.push(link),
            }
        }
    }
}

pub(crate) fn new_session() -> Handshake {
    Handshake { timeout: TIMEOUT_MILLIS, ..Handshake::default() }
}

pub(crate) fn create(path: &str, flags: i32) -> Op {
    let opcode = match flags {
        4 => 19,
        5 => 21,
        _ => 1,
    };
    let acl = vec![(31, "world", "anyone")];
    Op::Create { opcode, path: path.into(), data: None, acl, flags, ttl: 250 }
}

pub(crate) fn delete(path: &str) -> Op {
    Op::Delete { path: path.into(), version: -1 }
}

pub(crate) fn exists(path: &str) -> Op {
    Op::Exists { path: path.into(), watch: true }
}

/// A multi that would succeed, and the body of its reply if it fails with `code` for its session.
pub(crate) fn refused_multi(code: i32) -> (Op, Vec<Field>) {
    let failure = |code| [-1, code, code].map(Field::Int).into();
    let results = vec![failure(code), failure(-2), vec![Field::Int(-1); 2]];
    (Op::Multi(vec![create("/a", 0), create("/b", 0)]), vec![Field::List(results)])
}

pub(crate) fn text(value: &str) -> Field {
    Field::Text(Some(value.into()))
}
