//! A session, and everything around it: the clock, the resolver, the network and the server.
//!
//! Nothing happens unasked. A request stays unsent until the test looks at the wire or answers.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    net::SocketAddr,
    time::{Duration, Instant},
};

use zk_proto::{
    Action, Config, ErrorKind, Event, EventKind, Host, Link, LinkError, Reply, Request, Response,
    Result, Scope, Session, State, Submission, Token, sasl,
    wire::{ConnectRequest, OpCode, Packet, ReplyHeader},
};

pub(crate) struct Peer {
    pub(crate) session: Session,
    pub(crate) now: Instant,
    /// What the server puts in its replies.
    pub(crate) zxid: i64,
    /// Why each link ended.
    pub(crate) disconnects: Vec<LinkError>,
    pub(super) live: Option<Attempt>,
    pub(super) job: Option<sasl::Job>,
    /// The frames of the live link that the test has not looked at, and those not answered.
    pub(super) unread: Vec<Sent>,
    pub(crate) unanswered: VecDeque<Sent>,
    seen: Vec<Seen>,
    results: BTreeMap<Token, Result<Reply>>,
    tokens: u64,
}

/// The live link.
#[derive(Clone, Debug)]
pub(crate) struct Attempt {
    pub(crate) link: Link,
    pub(crate) host: Host,
    /// `None` while the name is being looked up.
    pub(crate) address: Option<SocketAddr>,
}

/// What the application is told, in a form that compares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    State(State),
    Done(Token),
    Failed(Token, ErrorKind),
    Fired(Token, EventKind, String),
    Gap(Token),
    Ended(Token, ErrorKind),
    Notified(EventKind, String),
    Probe(Host),
}

/// A frame from the client, without its length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Sent(pub(crate) Vec<u8>);

impl Sent {
    pub(crate) fn xid(&self) -> i32 {
        i32::from_be_bytes(*self.0.first_chunk().unwrap())
    }

    pub(crate) fn packet(&self) -> Packet<'_> {
        Packet::decode(&self.0).unwrap().1
    }

    pub(crate) fn op(&self) -> OpCode {
        self.packet().opcode()
    }

    pub(crate) fn handshake(&self) -> ConnectRequest<'_> {
        ConnectRequest::decode(&self.0).unwrap()
    }
}

impl Peer {
    /// A session that has just started.
    pub(crate) fn new(config: Config) -> Self {
        Self::seeded(config, 1)
    }

    pub(crate) fn seeded(config: Config, seed: u64) -> Self {
        let now = Instant::now();
        let mut peer = Self {
            session: Session::new(config, seed, now).unwrap(),
            now,
            zxid: 1,
            disconnects: Vec::new(),
            live: None,
            job: None,
            unread: Vec::new(),
            unanswered: VecDeque::new(),
            seen: Vec::new(),
            results: BTreeMap::new(),
            tokens: 0,
        };
        peer.take_events();
        peer
    }

    /// Makes any call on the session, and takes in the events that come of it.
    pub(crate) fn call<R>(&mut self, call: impl FnOnce(&mut Session, Instant) -> R) -> R {
        let result = call(&mut self.session, self.now);
        self.take_events();
        result
    }

    #[track_caller]
    pub(crate) fn submit(&mut self, request: Request<'_>) -> Token {
        self.try_submit(request).unwrap()
    }

    pub(crate) fn try_submit(&mut self, request: Request<'_>) -> Result<Token> {
        self.submit_in(&self.session.scope().clone(), request)
    }

    pub(crate) fn submit_in(&mut self, scope: &Scope, request: Request<'_>) -> Result<Token> {
        self.submit_on_terms(Submission::from(&request).scope(scope))
    }

    #[track_caller]
    pub(crate) fn submit_within(&mut self, limit: Duration, request: Request<'_>) -> Token {
        self.submit_on_terms(Submission::from(&request).deadline(self.now + limit)).unwrap()
    }

    fn submit_on_terms(&mut self, submission: Submission<'_>) -> Result<Token> {
        self.tokens += 1;
        let token = Token(self.tokens);
        self.call(|session, _| session.submit(token, submission)).map(|()| token)
    }

    /// What the application was told since the last look.
    pub(crate) fn seen(&mut self) -> Vec<Seen> {
        self.take_events();
        mem::take(&mut self.seen)
    }

    #[track_caller]
    pub(crate) fn result(&self, token: Token) -> Result<Response> {
        self.results.get(&token).expect("the request has not ended").clone()?.decode()
    }

    pub(crate) fn state(&self) -> State {
        self.session.status().state
    }

    pub(crate) fn has_link(&self) -> bool {
        self.live.is_some()
    }

    pub(crate) fn has_job(&self) -> bool {
        self.job.is_some()
    }

    /// The frames that the client has sent on the live link since the last look.
    pub(crate) fn sent(&mut self) -> Vec<Sent> {
        self.transmit();
        mem::take(&mut self.unread)
    }

    /// The opcodes of [`sent`](Self::sent).
    pub(crate) fn sent_ops(&mut self) -> Vec<OpCode> {
        self.sent().iter().map(Sent::op).collect()
    }

    /// Requires [`sent`](Self::sent) to be exactly these requests.
    #[track_caller]
    pub(crate) fn expect_sent<const N: usize>(&mut self, requests: [Request<'_>; N]) {
        let sent = self.sent();
        let packets: Vec<_> = sent.iter().map(Sent::packet).collect();
        assert_eq!(packets, requests.map(Packet::Request));
    }

    /// Delivers bytes on the live link.
    #[track_caller]
    pub(crate) fn input(&mut self, bytes: &[u8]) {
        let link = self.live.as_ref().expect("there is no link").link;
        self.call(|session, now| session.handle_input(now, link, bytes));
    }

    /// Delivers any frame, in turn or not.
    #[track_caller]
    pub(crate) fn frame(&mut self, xid: i32, zxid: i64, err: i32, body: &[u8]) {
        self.count_as_answered(xid);
        let mut bytes = Vec::new();
        ReplyHeader { xid, zxid, err }.encode(body, &mut bytes);
        self.input(&bytes);
    }

    /// For a reply that is delivered as raw [`input`](Self::input).
    pub(crate) fn count_as_answered(&mut self, xid: i32) {
        if let Some(index) = self.unanswered.iter().position(|sent| sent.xid() == xid) {
            self.unanswered.remove(index);
        }
    }

    /// Lets time pass, with each timer firing when it is due.
    pub(crate) fn advance(&mut self, by: Duration) {
        let end = self.now + by;
        while self.session.poll_timeout().is_some_and(|due| due <= end) {
            self.next_timer();
        }
        self.now = end;
    }

    /// Lets time pass until the next timer has fired, and tells how long that took.
    #[track_caller]
    pub(crate) fn next_timer(&mut self) -> Duration {
        let due = self.session.poll_timeout().expect("the session has ended");
        let waited = due.saturating_duration_since(self.now);
        self.now += waited;
        self.call(Session::handle_timeout);
        waited
    }

    pub(super) fn transmit(&mut self) {
        while let Some(batch) = self.session.poll_transmit(self.now) {
            let mut rest = &batch[..];
            while !rest.is_empty() {
                let (len, tail) = rest.split_first_chunk().expect("a batch holds whole frames");
                let frame;
                (frame, rest) = tail.split_at(u32::from_be_bytes(*len) as usize);
                self.unread.push(Sent(frame.into()));
                self.unanswered.push_back(Sent(frame.into()));
            }
        }
    }

    /// Also checks what must hold in every test: one link at a time, and one end to a request.
    fn take_events(&mut self) {
        while let Some(action) = self.session.poll_action() {
            match action {
                Action::Resolve { link, host } => self.begin(Attempt { link, host, address: None }),
                Action::Connect { link, host, address } => {
                    self.begin(Attempt { link, host, address: Some(address) });
                }
                Action::Disconnect { link, reason } => {
                    assert_eq!(self.live.take().map(|live| live.link), Some(link));
                    self.disconnects.push(reason);
                    self.unread.clear();
                    self.unanswered.clear();
                }
                Action::Sasl { job, .. } => self.job = Some(job),
                Action::Probe { host } => self.seen.push(Seen::Probe(host)),
            }
        }
        while let Some(event) = self.session.poll_event() {
            match event {
                Event::Completed { token, result } => {
                    self.seen.push(match &result {
                        Ok(_) => Seen::Done(token),
                        Err(error) => Seen::Failed(token, error.kind()),
                    });
                    assert!(self.results.insert(token, result).is_none(), "{token:?} ended twice");
                }
                other => self.seen.push(match other {
                    Event::State(status) => Seen::State(status.state),
                    Event::Watch { token, event } => {
                        Seen::Fired(token, event.kind(), event.path().into())
                    }
                    Event::Gap { token } => Seen::Gap(token),
                    Event::WatchEnded { token, error } => Seen::Ended(token, error.kind()),
                    Event::Notification(event) => Seen::Notified(event.kind(), event.path().into()),
                    unknown => panic!("the peer does not know {unknown:?}"),
                }),
            }
        }
    }

    fn begin(&mut self, attempt: Attempt) {
        assert!(self.live.as_ref().is_none_or(|live| live.link == attempt.link), "two live links");
        self.live = Some(attempt);
    }
}
