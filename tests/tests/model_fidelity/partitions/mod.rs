//! What servers do for their clients while the links between them fail. The model and a real
//! ensemble take the same steps, and must pass the same checks.
//!
//! `FIDELITY_TICK_MILLIS=2000` gives them ZooKeeper's stock timers. The default tick is shorter,
//! which leaves a busy machine more time between a session's expiry and the sync limit.

mod servers;

use std::time::Duration;

use zk_test_support::frames::{Handshake, Op, Reply};
use zk_tests::size_from_env;

use self::servers::{Link, Model, Real, Servers};

/// For how long a server that is cut off goes on answering.
const SYNC_LIMIT: Duration = Duration::from_secs(10);
const LONG_TIMEOUT: Duration = Duration::from_secs(40);
const STEP: Duration = Duration::from_millis(100);

#[test]
fn the_model_behaves_as_described_while_links_between_servers_fail() {
    check(&mut Model::new(tick()));
}

#[test]
fn real_servers_behave_as_described_while_links_between_them_fail() {
    check(&mut Real::start(tick()));
}

fn check(servers: &mut dyn Servers) {
    resumes_and_reported_pings_keep_a_session(servers);
    a_write_on_the_link_that_a_session_has_left_fails_as_a_transaction(servers);
    forwarded_writes_do_not_keep_a_session(servers);
    servers_that_are_cut_off_answer_for_expired_sessions(servers);
    a_deposed_leader_answers_while_its_successor_restarts_the_clocks(servers);
}

fn resumes_and_reported_pings_keep_a_session(servers: &mut dyn Servers) {
    let [leader, follower, observer] = servers.members();
    let pinging = [follower, observer].map(|server| open(servers, server, short_timeout()).0);
    let (_, resuming) = open(servers, follower, short_timeout());

    let end = servers.now() + short_timeout() + 2 * tick();
    while servers.now() < end {
        pinging.into_iter().for_each(|link| call(servers, link, &Op::Ping));
        assert_eq!(resume(servers, follower, &resuming).1, resuming);
        servers.wait(short_timeout() / 8);
    }
    // Only the leader's answer shows that a session lives.
    pinging.into_iter().for_each(|link| call(servers, link, &write()));
    assert_eq!(resume(servers, leader, &resuming).1, resuming);
}

fn a_write_on_the_link_that_a_session_has_left_fails_as_a_transaction(servers: &mut dyn Servers) {
    let [leader, follower, _] = servers.members();
    let (old, session) = open(servers, follower, LONG_TIMEOUT);
    let (new, _) = resume(servers, leader, &session);
    let before = reply_to(servers, new, &write()).zxid;

    servers.send(old, &ephemeral("/moved").frame(1));
    assert_eq!(receive(servers, old), None);
    assert!(reply_to(servers, new, &write()).zxid > before + 1);
    assert!(!exists(servers, new, "/moved"));
}

/// The leader's pings are held up, so the follower reports nothing, but still forwards writes.
fn forwarded_writes_do_not_keep_a_session(servers: &mut dyn Servers) {
    let [leader, follower, _] = servers.members();
    let (onlooker, _) = open(servers, leader, LONG_TIMEOUT);
    // A real server may close the expired session's connection before it has written the replies.
    let reply = (0..5).find_map(|_| {
        let (link, _) = open(servers, follower, short_timeout());
        call(servers, link, &ephemeral("/writer"));

        servers.set_blocked(leader, follower, true);
        while exists(servers, onlooker, "/writer") {
            servers.send(link, &write().frame(1));
            servers.wait(STEP);
        }
        assert_eq!(servers.try_receive(link), None);
        servers.set_blocked(leader, follower, false);
        receive(servers, link)
    });
    // So a write can be acknowledged after its session has ended.
    assert_eq!(write().decode(&reply.unwrap()).error, 0);
}

fn servers_that_are_cut_off_answer_for_expired_sessions(servers: &mut dyn Servers) {
    let [leader, follower, observer] = servers.members();
    let (onlooker, _) = open(servers, leader, LONG_TIMEOUT);
    let cases = [(follower, "/on-follower"), (observer, "/on-observer")].map(|(server, path)| {
        let (reader, _) = open(servers, server, short_timeout());
        call(servers, reader, &ephemeral(path));
        (server, path, reader, [(); 3].map(|()| open(servers, server, LONG_TIMEOUT)))
    });

    let cut = servers.now();
    let mut unanswered = Vec::new();
    for (server, _, _, [(writer, _), (syncer, _), (_, resumer)]) in &cases {
        servers.partition(*server);
        servers.send(*writer, &[write().frame(1), Op::Ping.frame(-2)].concat());
        servers.send(*syncer, &sync().frame(1));
        let resuming = servers.connect(*server);
        servers.send(resuming, &resumer.request(0));
        unanswered.extend([*writer, *syncer, resuming]);
    }

    let mut is_expired = false;
    while !is_expired {
        is_expired = cases.iter().all(|(_, path, ..)| !exists(servers, onlooker, path));
        for (_, path, reader, _) in &cases {
            call(servers, *reader, &Op::Ping);
            assert!(exists(servers, *reader, path));
        }
        servers.wait(STEP);
    }
    assert_closed_at_the_sync_limit(servers, cut, &unanswered);
    servers.heal();
}

fn a_deposed_leader_answers_while_its_successor_restarts_the_clocks(servers: &mut dyn Servers) {
    let [leader, follower, _] = servers.members();
    let [(reader, _), (writer, _), (_, resumer)] =
        [(); 3].map(|()| open(servers, leader, LONG_TIMEOUT));
    let (link, opened) = open(servers, leader, short_timeout());
    call(servers, link, &ephemeral("/on-leader"));
    let longer = Handshake { timeout: resumer.timeout, ..opened };
    let (link, granted) = resume(servers, leader, &longer);
    assert_eq!(granted, longer);
    servers.wait(short_timeout() / 2);

    let cut = servers.now();
    servers.depose(leader);
    servers.send(writer, &write().frame(1));
    call(servers, reader, &sync());
    assert_eq!(resume(servers, leader, &resumer).1, resumer);
    assert!(exists(servers, link, "/on-leader"));

    servers.wait_for_successor(leader);
    let (onlooker, _) = open(servers, follower, LONG_TIMEOUT);
    while exists(servers, onlooker, "/on-leader") {
        servers.wait(STEP);
    }
    // The new leader has counted from its election, and by the timeout of the first handshake.
    let lifetime = servers.now() - cut;
    println!("the new leader expired the session {lifetime:.1?} after the cut");
    assert!((short_timeout()..LONG_TIMEOUT).contains(&lifetime), "{lifetime:?}");
    assert_closed_at_the_sync_limit(servers, cut, &[writer]);
}

fn assert_closed_at_the_sync_limit(servers: &mut dyn Servers, cut: Duration, links: &[Link]) {
    for link in links {
        assert_eq!(receive(servers, *link), None, "an answer came without a quorum");
        let lasted = servers.now() - cut;
        println!("a link closed {lasted:.1?} after the cut");
        // The last ping from the leader came before the cut.
        assert!(lasted > SYNC_LIMIT - 2 * tick(), "the link closed after {lasted:?}");
    }
}

fn tick() -> Duration {
    Duration::from_millis(size_from_env("FIDELITY_TICK_MILLIS", 500) as u64)
}

fn short_timeout() -> Duration {
    (2 * tick()).max(Duration::from_secs(4))
}

fn open(servers: &mut dyn Servers, server: usize, timeout: Duration) -> (Link, Handshake) {
    let timeout = timeout.as_millis().try_into().unwrap();
    resume(servers, server, &Handshake { timeout, ..Handshake::default() })
}

fn resume(servers: &mut dyn Servers, server: usize, session: &Handshake) -> (Link, Handshake) {
    let link = servers.connect(server);
    servers.send(link, &session.request(0));
    (link, Handshake::decode(&receive(servers, link).expect("the server hung up")))
}

/// The next frame, or `None` if the link closes first.
fn receive(servers: &mut dyn Servers, link: Link) -> Option<Vec<u8>> {
    let deadline = servers.now() + zk_tests::PATIENCE;
    loop {
        if let Some(frame) = servers.try_receive(link) {
            return frame;
        }
        assert!(servers.now() < deadline, "the server neither answers nor hangs up");
        servers.wait(Duration::from_millis(2));
    }
}

fn reply_to(servers: &mut dyn Servers, link: Link, op: &Op) -> Reply {
    servers.send(link, &op.frame(if matches!(op, Op::Ping) { -2 } else { 1 }));
    let reply = receive(servers, link).unwrap_or_else(|| panic!("the server hung up on {op:?}"));
    op.decode(&reply)
}

fn call(servers: &mut dyn Servers, link: Link, op: &Op) {
    assert_eq!(reply_to(servers, link, op).error, 0, "{op:?}");
}

fn exists(servers: &mut dyn Servers, link: Link, path: &str) -> bool {
    reply_to(servers, link, &Op::Exists { path: path.into(), watch: false }).error == 0
}

fn ephemeral(path: &str) -> Op {
    let acl = vec![(31, "world", "anyone")];
    Op::Create { opcode: 1, path: path.into(), data: None, acl, flags: 1, ttl: 0 }
}

/// It changes nothing, and still needs a quorum.
fn write() -> Op {
    Op::Multi(vec![Op::Check { path: "/".into(), version: -1 }])
}

fn sync() -> Op {
    Op::Sync { path: "/".into() }
}
