//! Scripts of ZooKeeper 3.4 and 3.5 and of ClickHouse Keeper, after their documented differences.

use zk_proto::{
    Cause, CreateMode, ErrorKind, EventKind, LinkError, Read, Request, ServerVersion, State, Token,
    wire::OpCode,
};

use crate::support::{
    MS, Peer, Seen, body, config,
    request::{Watch, create, delete, get, remove_watches, set},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    ZooKeeper3_4,
    ZooKeeper3_5,
    /// From before it had the operations on watches.
    OldKeeper,
    Keeper,
}

const ALL: [Kind; 4] = [Kind::ZooKeeper3_4, Kind::ZooKeeper3_5, Kind::OldKeeper, Kind::Keeper];

impl Kind {
    fn is_keeper(self) -> bool {
        matches!(self, Self::OldKeeper | Self::Keeper)
    }

    /// By number, so as not to lean on the client's own table.
    fn has(self, op: OpCode) -> bool {
        match op.code() {
            -11 | 1..=9 | 11..=14 | 100 => true,
            101 => self != Self::OldKeeper,
            102 => !self.is_keeper(),
            15 | 17 | 18 => matches!(self, Self::ZooKeeper3_5 | Self::Keeper),
            16 => self != Self::ZooKeeper3_4,
            19 | 21 => self == Self::ZooKeeper3_5,
            22 => self.is_keeper(),
            105 | 106 => self == Self::Keeper,
            _ => false,
        }
    }
}

struct Server {
    kind: Kind,
    peer: Peer,
    sessions: i64,
}

impl Server {
    fn start(kind: Kind, change: impl FnOnce(&mut zk_proto::Config)) -> Self {
        let mut settings = config(|config| config.renew_session = true);
        change(&mut settings);
        let mut server = Self { kind, peer: Peer::new(settings), sessions: 0 };
        server.serve();
        server.peer.seen();
        server
    }

    /// Answers until the client is connected and has no more to say.
    fn serve(&mut self) {
        loop {
            assert!(self.peer.disconnects.len() < 10, "a reconnect loop: {:?}", self.kind);
            if !self.peer.state().is_connected() {
                self.admit();
            }
            let frames = self.peer.sent();
            if frames.is_empty() && self.peer.state().is_connected() {
                return;
            }
            for frame in frames {
                match frame.op() {
                    OpCode::GetData => self.peer.reply(&body::node("")),
                    op if self.kind.has(op) => self.peer.reply(&[]),
                    _ => {
                        self.refuse(frame.xid());
                        break;
                    }
                }
            }
        }
    }

    fn admit(&mut self) {
        let hello = self.peer.accept();
        assert_eq!((hello.0.len(), hello.0[..4].to_vec()), (45, body::int(0)));
        if !self.kind.is_keeper() {
            return self.peer.grant_with(|_| {});
        }
        // Always a new session, a password of zeros, and no read-only flag.
        self.sessions += 1;
        let id = self.sessions.to_be_bytes().into();
        let grant = [body::int(0), body::int(30_000), id, body::buffer([0; 16])];
        self.peer.input(&body::buffer(grant.concat()));
    }

    fn refuse(&mut self, xid: i32) {
        match self.kind.is_keeper() {
            true => self.peer.hang_up(),
            false => self.peer.frame(xid, -1, -6, &[]),
        }
    }

    fn run(&mut self, request: Request<'_>) -> zk_proto::Result<Token> {
        let token = self.peer.try_submit(request)?;
        self.serve();
        match self.peer.seen().contains(&Seen::Done(token)) {
            true => Ok(token),
            false => Err(self.peer.result(token).unwrap_err()),
        }
    }
}

#[test]
fn everyday_requests_need_nothing_that_any_of_them_lacks() {
    for kind in ALL {
        let mut server = Server::start(kind, |_| {});
        let one_shots = [Watch::Data, Watch::Exist, Watch::Child].map(|watch| watch.on("/a"));
        let others = [create("/a", CreateMode::EphemeralSequential), set("/a", b""), delete("/a")];
        for request in one_shots.into_iter().chain(others) {
            server.run(request).unwrap();
        }
        assert_eq!(server.peer.disconnects, [], "{kind:?}");
    }
}

#[test]
fn a_caller_that_repeats_what_the_server_lacks_is_soon_refused_without_a_reconnect() {
    let reconfig =
        Request::Reconfig { joining: None, leaving: Some("1"), members: None, version: None };
    let newer = [
        (OpCode::Reconfig, reconfig),
        (OpCode::RemoveWatches, remove_watches("/a")),
        (OpCode::CreateContainer, create("/a", CreateMode::Container)),
        (OpCode::MultiRead, Request::MultiRead(vec![Read::data("/a")].into())),
        (OpCode::GetEphemerals, Request::GetEphemerals { prefix: "/" }),
        (OpCode::GetAllChildrenNumber, Request::CountDescendants { path: "/" }),
        (OpCode::AddWatch, Watch::Recursive.on("/a")),
        (OpCode::WhoAmI, Request::WhoAmI),
    ];
    for kind in ALL {
        for (op, request) in newer.iter().filter(|(op, _)| !kind.has(*op)) {
            let mut server = Server::start(kind, |_| {});
            let errors = [(); 20].map(|()| server.run(request.clone()).unwrap_err());
            assert!(errors.iter().all(|error| error.to_string().contains("lacks")), "{errors:?}");
            let lost_links = server.peer.session.stats().reconnects as usize;
            assert_eq!(lost_links, if kind.is_keeper() { 2 } else { 1 }, "{op:?} on {kind:?}");
            assert!(errors[lost_links..].iter().all(|e| e.kind() == ErrorKind::Unimplemented));
            server.run(get("/a")).unwrap();
        }
    }
}

#[test]
fn a_named_version_spares_even_that_reconnect() {
    for (kind, version) in [
        (Kind::ZooKeeper3_4, ServerVersion::V3_4),
        (Kind::ZooKeeper3_5, ServerVersion::V3_5),
        (Kind::OldKeeper, ServerVersion::V3_4),
    ] {
        let mut server = Server::start(kind, |config| {
            (config.server_version, config.coalesce_reads) = (version, true);
        });
        let error = server.run(Watch::Persistent.on("/a")).unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Unimplemented, Some("/a")));
        let dropped = server.run(Watch::Data.on("/a")).unwrap();
        server.peer.session.unwatch(dropped);
        server.peer.submit(get("/a"));
        server.run(get("/b")).unwrap();
        assert_eq!(server.peer.disconnects, []);
    }
}

#[test]
fn dropped_watches_cost_one_connection_on_3_4_and_never_a_session_on_keeper() {
    for kind in ALL {
        let mut server = Server::start(kind, |_| {});
        for _ in 0..20 {
            let dropped = server.run(Watch::Data.on("/a")).unwrap();
            server.peer.session.unwatch(dropped);
            server.serve();
        }
        let status = server.peer.session.status();
        let connections = if kind == Kind::ZooKeeper3_4 { 2 } else { 1 };
        assert_eq!((status.connections, status.generation), (connections, 0), "{kind:?}");
    }
}

#[test]
fn keepers_empty_reply_sets_a_lasting_watch_which_is_released_when_dropped() {
    let mut server = Server::start(Kind::Keeper, |_| {});
    let watch = server.run(Watch::Recursive.on("/a")).unwrap();
    server.peer.notify(EventKind::Created, "/a/b");
    assert_eq!(server.peer.seen(), [Seen::Fired(watch, EventKind::Created, "/a/b".into())]);
    server.peer.session.unwatch(watch);
    server.peer.expect_sent([remove_watches("/a")]);
}

#[test]
fn a_lost_link_to_keeper_is_a_lost_session() {
    let mut server = Server::start(Kind::Keeper, |_| {});
    let [once, lasting] = [Watch::Data, Watch::Persistent].map(|w| server.run(w.on("/a")).unwrap());
    server.peer.hang_up();
    server.serve();
    let expected = [
        Seen::State(State::Disconnected),
        Seen::State(State::Expired),
        Seen::Ended(once, ErrorKind::SessionExpired),
        Seen::State(State::Connecting),
        Seen::State(State::Connected),
        Seen::Gap(lasting),
    ];
    assert_eq!(server.peer.seen(), expected);
}

#[test]
fn crashes_are_not_taken_for_the_lack_of_an_operation() {
    for (kind, answered_before) in [(Kind::Keeper, true), (Kind::ZooKeeper3_5, false)] {
        let mut server = Server::start(kind, |_| {});
        if answered_before {
            server.run(remove_watches("/a")).unwrap();
        }
        for _ in 0..3 {
            server.peer.submit(remove_watches("/a"));
            server.peer.sent();
            server.peer.hang_up();
            assert_eq!(server.peer.disconnects.last(), Some(&LinkError::ClosedByServer));
            server.serve();
        }
        server.run(remove_watches("/a")).unwrap();
    }
}

#[cfg(feature = "digest")]
#[test]
fn a_sasl_login_on_keeper_is_soon_given_up_with_its_cause() {
    let login = std::sync::Arc::new(zk_proto::sasl::DigestMd5::new("bob", "secret"));
    let peer = Peer::new(config(|config| config.sasl = Some(login)));
    let mut server = Server { kind: Kind::Keeper, peer, sessions: 0 };
    while !server.peer.session.status().is_final {
        assert!(server.sessions < 5, "a reconnect loop");
        server.admit();
        if server.peer.has_job() {
            server.peer.run_job();
            assert_eq!(server.peer.sent_ops(), [OpCode::Sasl]);
            server.peer.hang_up();
        }
    }
    let error = server.peer.try_submit(get("/a")).unwrap_err();
    assert!(error.kind() == ErrorKind::AuthFailed && error.to_string().contains("lacks it"));
}

#[test]
fn protocol_version_42_on_the_first_connection_leads_to_the_next_host() {
    for id in [0, -1] {
        let mut peer = Peer::new(config(|_| {}));
        let (refused, first) = (peer.attempt().host, peer.accept());
        peer.grant_with(|grant| (grant.protocol_version, grant.session_id) = (42, id));
        assert_eq!((peer.seen(), &peer.disconnects[..]), (vec![], &[LinkError::NotReady][..]));
        assert_ne!(peer.attempt().host, refused);
        assert_eq!(peer.accept(), first);
    }
}

#[test]
fn lasting_watches_end_loudly_on_a_server_that_cannot_restore_them() {
    let mut server = Server::start(Kind::ZooKeeper3_5, |_| {});
    // Set while the session was on a newer member, in the course of an upgrade.
    let [once, lasting] = [Watch::Data, Watch::Persistent].map(|w| server.peer.watch(w, "/a"));
    server.peer.hang_up();
    server.serve();
    assert!(server.peer.seen().contains(&Seen::Ended(lasting, ErrorKind::WatchRemoved)));
    assert_eq!(server.peer.session.status().cause, Cause::Resumed);
    server.peer.notify(EventKind::Deleted, "/a");
    assert_eq!(server.peer.seen(), [Seen::Fired(once, EventKind::Deleted, "/a".into())]);
}

#[test]
fn a_restore_that_is_only_ever_hung_up_on_is_given_up() {
    let mut peer = Peer::connected();
    let watch = peer.watch(Watch::Data, "/a");
    for _ in 0..9 {
        peer.hang_up();
        peer.handshake();
        peer.advance(MS);
    }
    let ended = Seen::Ended(watch, ErrorKind::WatchRemoved);
    assert_eq!(peer.seen()[1..], [ended, Seen::State(State::Connected)]);
}
