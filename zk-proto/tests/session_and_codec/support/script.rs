//! The steps that a test's script is made of.

use std::io;

use zk_proto::{
    Config, ErrorKind, EventKind, Token, sasl,
    wire::{ConnectResponse, OpCode, xid},
};

use super::{
    PASSWORD, SESSION, T, body,
    peer::{Attempt, Peer, Sent},
    request::Watch,
};

impl Peer {
    /// A connected session with the default settings, and nothing left to look at.
    pub(crate) fn connected() -> Self {
        Self::connected_with(super::config(|_| {}))
    }

    pub(crate) fn connected_with(config: Config) -> Self {
        let mut peer = Self::new(config);
        peer.connect();
        peer.sent();
        peer.seen();
        peer
    }

    /// The live link, after waiting for the next attempt if there is none.
    #[track_caller]
    pub(crate) fn attempt(&mut self) -> Attempt {
        loop {
            match &self.live {
                Some(attempt) => return attempt.clone(),
                None => _ = self.next_timer(),
            }
        }
    }

    /// Answers the attempt's lookup.
    pub(crate) fn resolve(&mut self, addresses: &[&str]) {
        let link = self.attempt().link;
        let found = addresses.iter().map(|address| address.parse().unwrap()).collect();
        self.call(|session, now| session.handle_resolved(now, link, Ok(found)));
    }

    /// Fails the attempt as a closed port does.
    pub(crate) fn refuse_connection(&mut self) {
        let (link, error) = (self.attempt().link, io::ErrorKind::ConnectionRefused.into());
        self.call(|session, now| session.handle_disconnected(now, link, Some(error)));
    }

    /// Refuses attempts until the client pauses, and gives their hosts.
    pub(crate) fn refuse_a_round(&mut self) -> Vec<String> {
        let mut hosts = Vec::new();
        while hosts.is_empty() || self.has_link() {
            hosts.push(self.attempt().host.to_string());
            self.refuse_connection();
        }
        hosts
    }

    /// Accepts the attempt's connection, and gives the client's handshake.
    #[track_caller]
    pub(crate) fn accept(&mut self) -> Sent {
        let link = self.attempt().link;
        self.call(|session, now| session.handle_connected(now, link));
        let [handshake] = self.sent().try_into().expect("the handshake goes alone");
        self.unanswered.clear();
        handshake
    }

    /// Answers the handshake with [`SESSION`], [`PASSWORD`] and [`T`], after `change`.
    pub(crate) fn grant_with(&mut self, change: impl FnOnce(&mut ConnectResponse<'_>)) {
        let mut response = ConnectResponse {
            protocol_version: 0,
            timeout_millis: T.as_millis() as i32,
            session_id: SESSION.0 + self.session.status().generation as i64,
            password: PASSWORD,
            read_only: false,
        };
        change(&mut response);
        let mut bytes = Vec::new();
        response.encode(&mut bytes);
        self.input(&bytes);
    }

    /// Accepts the next attempt and grants the session, but answers nothing after that.
    pub(crate) fn handshake(&mut self) -> Sent {
        let handshake = self.accept();
        self.grant_with(|_| {});
        handshake
    }

    /// Takes the next attempt all the way, acknowledging the credentials and the watches.
    #[track_caller]
    pub(crate) fn connect(&mut self) {
        self.handshake();
        self.finish_restoring();
    }

    /// Answers frames until the session is connected.
    #[track_caller]
    pub(crate) fn finish_restoring(&mut self) {
        while !self.state().is_connected() {
            self.reply(&[]);
        }
    }

    /// Closes the live link from the server's side.
    pub(crate) fn hang_up(&mut self) {
        let link = self.attempt().link;
        self.call(|session, now| session.handle_disconnected(now, link, None));
    }

    pub(crate) fn reconnect(&mut self) {
        self.hang_up();
        self.connect();
    }

    /// Answers the next attempt as for a session that the server does not know.
    pub(crate) fn deny_session(&mut self) {
        self.accept();
        self.grant_with(|denial| {
            (denial.timeout_millis, denial.session_id, denial.password) = (0, 0, &[0; 16]);
        });
    }

    #[track_caller]
    pub(crate) fn take_job(&mut self) -> sasl::Job {
        self.job.take().expect("no job was handed out")
    }

    /// Runs the SASL job that the session has handed out.
    #[track_caller]
    pub(crate) fn run_job(&mut self) {
        let (link, output) = (self.attempt().link, self.take_job().run());
        self.call(|session, now| session.handle_sasl(now, link, output));
    }

    /// Answers the oldest unanswered frame with success.
    #[track_caller]
    pub(crate) fn reply(&mut self, body: &[u8]) {
        self.answer(0, body);
    }

    /// Answers the oldest unanswered frame with an error.
    #[track_caller]
    pub(crate) fn fail(&mut self, kind: ErrorKind) {
        self.answer(kind.code().expect("a server's code"), &[]);
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, err: i32, body: &[u8]) {
        self.transmit();
        let oldest = self.unanswered.front().expect("nothing awaits an answer");
        let zxid = if matches!(oldest.op(), OpCode::Auth | OpCode::Sasl) { 0 } else { self.zxid };
        self.frame(oldest.xid(), zxid, err, body);
    }

    /// Answers all that is outstanding with success, and an empty body unless a stat is needed.
    pub(crate) fn reply_to_all(&mut self) {
        self.transmit();
        while let Some(oldest) = self.unanswered.front() {
            match oldest.op() {
                OpCode::GetChildren2 => self.reply(&[body::strings(&[]), body::stat()].concat()),
                OpCode::GetData => self.reply(&body::node("")),
                _ => self.reply(&[]),
            }
        }
    }

    #[track_caller]
    pub(crate) fn notify(&mut self, kind: EventKind, path: &str) {
        self.frame(xid::NOTIFICATION, -1, 0, &body::notification(kind, path));
    }

    /// Sets a watch, and leaves nothing to look at. Nothing else may be outstanding.
    pub(crate) fn watch(&mut self, kind: Watch, path: &str) -> Token {
        let token = self.submit(kind.on(path));
        if kind == Watch::Exist {
            self.fail(ErrorKind::NoNode);
        }
        self.reply_to_all();
        self.sent();
        self.seen();
        token
    }
}
