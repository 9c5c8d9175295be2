//! How the session sequences a SASL exchange, whatever the mechanism.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use zk_proto::{
    Config, Credential, ErrorKind, FirstConnect, LinkError, Request, ServerVersion, Session, State,
    sasl::{Exchange, Failure, Mechanism, Step},
    wire::{OpCode, Packet},
};

use crate::support::{
    Peer, Seen, T, body, config,
    request::{Watch, get},
};

/// Opens with the host's name and its entropy, and then does as each challenge says.
#[derive(Debug, Default)]
struct Obedient {
    unavailable_once: AtomicBool,
}

impl Mechanism for Obedient {
    fn start(&self, host: &str, entropy: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure> {
        if self.unavailable_once.swap(false, Ordering::Relaxed) {
            return Err(Failure::Unavailable("no ticket".into()));
        }
        Ok((Box::new(Self::default()), format!("{host} {entropy}").into()))
    }
}

impl Exchange for Obedient {
    fn step(&mut self, challenge: Option<&[u8]>) -> Result<Step, Failure> {
        match challenge {
            None => Ok(Step::Unconfirmed),
            Some(b"accept") => Ok(Step::Authenticated),
            Some(b"reject") => Err(Failure::Rejected("a false proof".into())),
            Some(other) => Ok(Step::Send(other.into())),
        }
    }
}

#[test]
fn nothing_overtakes_a_slow_exchange_not_even_a_ping() {
    let mut peer = Peer::new(with_sasl(|config| {
        config.attempt_timeout = T;
        config.first_connect = FirstConnect::Forever;
    }));
    (0..100).for_each(|_| _ = peer.submit(get("/a")));
    begin(&mut peer);
    peer.advance(T / 2);
    assert_eq!(peer.sent_ops(), [OpCode::Sasl]);
    challenge(&mut peer, "echo");
    assert_eq!(peer.sent().iter().map(|f| f.packet()).collect::<Vec<_>>(), [Packet::Sasl(b"echo")]);
    challenge(&mut peer, "accept");
    peer.finish_restoring();
    assert_eq!(peer.sent_ops()[1..], [OpCode::GetData; 100]);
}

#[test]
fn each_connection_runs_sasl_then_auth_then_the_restore() {
    let mut peer = Peer::new(with_sasl(|c| c.credentials.push(Credential::digest("u", "p"))));
    authenticate(&mut peer);
    peer.watch(Watch::Data, "/a");
    peer.hang_up();
    authenticate(&mut peer);
    assert_eq!(peer.sent_ops(), [OpCode::Sasl, OpCode::Auth, OpCode::SetWatches]);
}

#[test]
fn resuming_without_ever_authenticating_does_not_put_off_expiry() {
    let mut peer = Peer::new(with_sasl(|_| {}));
    authenticate(&mut peer);
    let lost_at = peer.now;
    peer.hang_up();
    while peer.state() == State::Disconnected {
        assert!(peer.now <= lost_at + T * 4 / 3);
        if peer.has_link() {
            begin(&mut peer);
            peer.hang_up();
        } else {
            peer.next_timer();
        }
    }
    assert_eq!(peer.session.status().cause, zk_proto::Cause::ExpiredLocally);
}

#[test]
fn a_server_that_may_be_old_and_keeps_hanging_up_on_the_login_has_rejected_it() {
    for version in [ServerVersion::Detect, ServerVersion::V3_4] {
        let mut peer = Peer::new(with_sasl(|config| {
            config.server_version = version;
            config.first_connect = FirstConnect::OnePass;
        }));
        // Each of the three hosts is tried three times.
        for _ in 0..9 {
            assert!(!peer.session.status().is_final);
            begin(&mut peer);
            peer.hang_up();
        }
        let error = peer.try_submit(get("/a")).unwrap_err();
        assert!(error.kind() == ErrorKind::AuthFailed && error.to_string().contains("3.5.9"));
    }
}

#[test]
fn each_exchange_gets_the_name_of_its_host_and_fresh_entropy() {
    let mut peer = Peer::new(with_sasl(|config| config.connect_string = "zk.example".into()));
    let tokens = [(); 2].map(|()| {
        peer.resolve(&["192.0.2.1:2181"]);
        begin(&mut peer);
        let token = peer.sent()[0].0[12..].to_vec();
        peer.hang_up();
        token
    });
    assert!(tokens[0].starts_with(b"zk.example ") && tokens[0] != tokens[1]);
}

#[test]
fn a_link_that_drops_at_any_step_is_retried_from_the_start() {
    let steps: [fn(&mut Peer); 5] = [
        |peer| _ = peer.handshake(),
        Peer::run_job,
        |peer| peer.reply(&body::buffer("echo")),
        Peer::run_job,
        |peer| challenge(peer, "accept"),
    ];
    for reached in 1..=steps.len() {
        let mut peer = Peer::new(with_sasl(|_| {}));
        steps[..reached].iter().for_each(|step| step(&mut peer));
        peer.hang_up();
        authenticate(&mut peer);
        assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
    }
}

#[test]
fn the_output_of_a_job_for_an_earlier_link_is_ignored() {
    let mut peer = Peer::new(with_sasl(|_| {}));
    peer.handshake();
    let (link, job) = (peer.attempt().link, peer.take_job());
    peer.next_timer();
    assert_eq!(peer.disconnects, [LinkError::TimedOut("the SASL exchange")]);
    peer.handshake();
    peer.call(|session, now| session.handle_sasl(now, link, job.run()));
    assert_eq!(peer.sent(), []);
}

#[test]
fn credentials_that_are_unavailable_once_are_asked_for_again() {
    let flaky = Obedient { unavailable_once: true.into() };
    let mut peer = Peer::new(config(|config| config.sasl = Some(Arc::new(flaky))));
    begin(&mut peer);
    assert_eq!(peer.disconnects, [LinkError::Credentials("no ticket".into())]);
    authenticate(&mut peer);
    assert_eq!(peer.seen(), [Seen::State(State::Connected)]);
}

#[test]
fn a_rejection_by_either_side_is_final_and_says_why() {
    let rejections: [(fn(&mut Peer), _); 3] = [
        (|peer| peer.answer(-115, &body::int(-1)), "rejected the SASL credentials"),
        (|peer| peer.answer(-124, &[]), "rejected the SASL credentials"),
        (|peer| challenge(peer, "reject"), "a false proof"),
    ];
    for (reject, why) in rejections {
        let mut peer = Peer::new(with_sasl(|_| {}));
        let waiting = peer.submit(get("/a"));
        begin(&mut peer);
        reject(&mut peer);
        let error = peer.result(waiting).unwrap_err();
        assert_eq!((error.kind(), peer.session.poll_timeout()), (ErrorKind::AuthFailed, None));
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn an_unknown_code_during_the_exchange_is_kept_and_retried() {
    let mut peer = Peer::new(with_sasl(|_| {}));
    begin(&mut peer);
    peer.answer(-999, &[]);
    assert_eq!(peer.session.host_failures()[0].error, LinkError::Server(-999));
    assert_eq!(peer.state(), State::Connecting);
}

#[test]
fn an_unconfirmed_login_counts_only_if_the_server_lists_it() {
    for (scheme, state) in [("sasl", State::Connected), ("ip", State::AuthFailed)] {
        let mut peer = Peer::new(with_sasl(|_| {}));
        begin(&mut peer);
        peer.sent();
        peer.reply(&body::int(-1));
        peer.run_job();
        peer.expect_sent([Request::WhoAmI]);
        peer.reply(&body::identity(scheme, "someone"));
        peer.reply_to_all();
        assert_eq!(peer.seen(), [Seen::State(state)]);
    }
}

#[test]
fn a_login_that_has_worked_is_not_given_up_for_hang_ups() {
    let mut peer = Peer::new(with_sasl(|config| config.server_version = ServerVersion::V3_5));
    authenticate(&mut peer);
    peer.hang_up();
    for _ in 0..12 {
        begin(&mut peer);
        peer.hang_up();
    }
    authenticate(&mut peer);
    assert_eq!(peer.state(), State::Connected);
}

#[test]
fn a_member_that_cannot_confirm_the_login_is_passed_over_unless_all_are_like_it() {
    for (old_members, state) in [(2, State::Connected), (3, State::AuthFailed)] {
        let mut peer = Peer::new(with_sasl(|_| {}));
        for member in 0..3 {
            begin(&mut peer);
            peer.sent();
            peer.reply(&body::int(-1));
            peer.run_job();
            peer.expect_sent([Request::WhoAmI]);
            if member < old_members {
                peer.fail(ErrorKind::Unimplemented);
            } else {
                peer.reply(&body::identity("sasl", "someone"));
                peer.reply_to_all();
            }
        }
        assert_eq!(peer.state(), state);
    }
}

#[test]
fn a_close_during_the_exchange_ends_at_once() {
    let mut peer = Peer::new(with_sasl(|_| {}));
    begin(&mut peer);
    peer.call(Session::close);
    assert_eq!((peer.state(), peer.has_link()), (State::Closed, false));
}

fn with_sasl(change: impl FnOnce(&mut Config)) -> Config {
    let mut config = config(change);
    config.sasl = Some(Arc::new(Obedient::default()));
    config
}

fn begin(peer: &mut Peer) {
    peer.handshake();
    peer.run_job();
}

fn challenge(peer: &mut Peer, token: &str) {
    peer.reply(&body::buffer(token));
    peer.run_job();
}

fn authenticate(peer: &mut Peer) {
    begin(peer);
    challenge(peer, "accept");
    peer.finish_restoring();
}
