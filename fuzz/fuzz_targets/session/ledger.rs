//! What must hold whatever the session is given.

use std::collections::{BTreeMap, BTreeSet};

use zk_proto::{
    Action, Cause, ErrorKind, Event, Reply, Request, Result, Session, Token,
    wire::{OpCode, Packet},
};

#[derive(Default)]
pub(crate) struct Ledger {
    submitted: u64,
    pending: BTreeMap<Token, OpCode>,
    watches: BTreeMap<Token, Watch>,
    /// The data writes that have been on the wire. Each has its token as its data.
    written: BTreeSet<Token>,
    /// The requests that have a deadline or were withdrawn, and so need not wait for their turn.
    impatient: BTreeSet<Token>,
    has_ended: bool,
    is_renewing: bool,
}

struct Watch {
    is_persistent: bool,
    is_armed: bool,
}

impl Ledger {
    pub(crate) fn next_token(&self) -> Token {
        Token(self.submitted)
    }

    pub(crate) fn submitted(&mut self, request: &Request<'_>) {
        assert!(!self.has_ended, "a request was accepted after the end");
        let token = self.next_token();
        self.submitted += 1;
        self.pending.insert(token, request.opcode());
        let is_persistent = match request {
            Request::AddWatch { .. } => true,
            Request::GetData { watch: true, .. }
            | Request::Exists { watch: true, .. }
            | Request::GetChildren { watch: true, .. } => false,
            _ => return,
        };
        self.watches.insert(token, Watch { is_persistent, is_armed: false });
    }

    pub(crate) fn may_end_early(&mut self, token: Token) {
        self.impatient.insert(token);
    }

    pub(crate) fn unwatched(&mut self, token: Token) {
        self.watches.remove(&token);
    }

    pub(crate) fn transmitted(&mut self, packet: &Packet<'_>) {
        if let Packet::Request(Request::SetData { data: Some(mark), .. }) = *packet {
            let token = Token(u64::from_be_bytes(mark.try_into().unwrap()));
            assert!(self.pending.contains_key(&token), "a write was sent after it had ended");
            assert!(self.written.last() < Some(&token), "a write was repeated or reordered");
            self.written.insert(token);
        }
    }

    pub(crate) fn check_action(&self, action: &Action) {
        if let Action::Resolve { .. } | Action::Connect { .. } = action {
            assert!(!self.has_ended);
        }
    }

    pub(crate) fn record(&mut self, event: &Event) {
        match event {
            Event::State(status) => {
                assert!(!self.has_ended, "a state followed the final one");
                self.has_ended = status.is_final;
                self.is_renewing = status.cause == Cause::Renewing;
            }
            Event::Completed { token, result } => self.completed(*token, result),
            Event::Watch { token, .. } if self.armed(*token).is_persistent => {}
            Event::Watch { token, .. } | Event::WatchEnded { token, .. } => {
                self.armed(*token);
                self.watches.remove(token);
            }
            Event::Gap { token } => assert!(self.armed(*token).is_persistent),
            _ => {}
        }
    }

    pub(crate) fn check_counts(&self, session: &Session) {
        let stats = session.stats();
        assert_eq!(stats.outstanding_requests, self.pending.len());
        assert_eq!(stats.watches, self.watches.len());
        assert_eq!(session.poll_timeout().is_none(), self.has_ended);
    }

    pub(crate) fn check_all_ended(&self, session: &Session) {
        assert!(self.has_ended && self.pending.is_empty() && self.watches.is_empty());
        assert_eq!(session.stats().outstanding_bytes, 0);
    }

    fn completed(&mut self, token: Token, result: &Result<Reply>) {
        let op = self.pending.remove(&token).expect("a request ended twice");
        let failure = result.as_ref().err().map(zk_proto::Error::kind);
        let was_written = self.written.contains(&token);

        // What a new connection cannot serve is refused without waiting for its turn.
        let is_refusal = matches!(failure, Some(ErrorKind::ReadOnly | ErrorKind::Unimplemented));
        let is_oldest = self.pending.keys().next().is_none_or(|&next| next > token);
        let gave_up =
            failure.is_some_and(ErrorKind::is_connection_loss) && self.impatient.contains(&token);
        // Only a request with a deadline of its own waits longer than usual for a renewal.
        let waited_less = failure == Some(ErrorKind::NotSent)
            && self.is_renewing
            && self.pending.range(..token).all(|(older, _)| self.impatient.contains(older));
        let is_in_turn = is_oldest || waited_less || gave_up || is_refusal && !was_written;
        assert!(is_in_turn, "{op:?} ended out of turn, with {failure:?}");

        match failure {
            _ if op != OpCode::SetData => {}
            None | Some(ErrorKind::OutcomeUnknown) => assert!(was_written),
            Some(ErrorKind::NotSent | ErrorKind::Closed | ErrorKind::SessionExpired) => {
                assert!(!was_written, "a write that was sent is reported as not applied");
            }
            Some(_) => {}
        }
        match result {
            Ok(reply) => {
                _ = reply.decode();
                self.watches.entry(token).and_modify(|watch| watch.is_armed = true);
            }
            Err(_) => _ = self.watches.remove(&token),
        }
    }

    fn armed(&self, token: Token) -> &Watch {
        self.watches.get(&token).filter(|watch| watch.is_armed).expect("news of no watch")
    }
}
