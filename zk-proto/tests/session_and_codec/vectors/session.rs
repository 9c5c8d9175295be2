//! The vectors through a session, which must send Java's bytes and understand the server's.

use std::{sync::Arc, time::Duration};

use zk_proto::{
    Cause, Config, Credential, ErrorKind, EventKind, LinkError, Request, SavedSession, Session,
    SessionId, State, WatchType,
    sasl::{Exchange, Failure, Mechanism, Step},
    wire::{ConnectRequest, Packet, ReplyHeader, xid},
};

use super::{Message, Vector, all, named, notation};
use crate::support::{Peer, Seen, config, request::Watch};

#[test]
fn every_request_goes_out_as_recorded_and_its_reply_is_understood() {
    let mut played = 0;
    for Vector { name, messages } in all() {
        let [asked, .., reply] = &messages[..] else { continue };
        let (xid, request) = match Packet::decode(asked.frame()) {
            _ if asked.is_handshake => continue,
            // A session removes all the watches on a path, or none.
            Ok((_, Packet::Request(Request::RemoveWatches { which, .. })))
                if which != WatchType::Any =>
            {
                continue;
            }
            Ok((xid, Packet::Request(request))) => (xid, request),
            _ => continue,
        };
        let mut peer = next_xid_is(xid);
        let token = peer.submit(request);
        play(&mut peer, &messages);
        match peer.result(token) {
            Ok(response) => match notation::response(&response) {
                Some(meaning) => assert!(reply.meaning.ends_with(&format!(" err=0{meaning}"))),
                None => assert!(reply.meaning.contains(" err=0") || name == "exists_no_node"),
            },
            Err(error) => {
                let code = error.kind().code().unwrap();
                assert!(reply.meaning.contains(&format!(" err={code}")), "{name}: {error}");
            }
        }
        played += 1;
    }
    assert_eq!(played, 50);
}

#[test]
fn every_notification_fires_a_watch() {
    for (name, kind, watched, event, changed) in [
        ("notification_created", Watch::Exist, "/w", EventKind::Created, "/w"),
        ("notification_children_changed", Watch::Child, "/w", EventKind::ChildrenChanged, "/w"),
        ("notification_deleted", Watch::Data, "/w/k", EventKind::Deleted, "/w/k"),
        ("notification_recursive", Watch::Recursive, "/r", EventKind::Created, "/r/k"),
    ] {
        let mut peer = Peer::connected();
        let token = peer.watch(kind, watched);
        play(&mut peer, &named(name).messages);
        assert_eq!(peer.seen(), [Seen::Fired(token, event, changed.into())]);
    }
}

#[test]
fn each_handshake_has_its_recorded_outcome() {
    for (name, state, failure) in [
        ("connect_new", State::Connected, None),
        ("connect_read_only", State::ReadOnly, None),
        ("connect_expired", State::Expired, Some(LinkError::SessionEnded)),
        ("connect_read_only_refused", State::Connecting, Some(LinkError::ReadOnlyServer)),
    ] {
        let messages = named(name).messages;
        let mut peer = Peer::new(config_for(&messages[0]));
        play(&mut peer, &messages);
        peer.reply_to_all();
        assert_eq!((peer.state(), peer.disconnects.pop()), (state, failure));
    }
}

#[test]
fn a_ping_and_a_close_go_as_recorded() {
    let mut peer = next_xid_is(49);
    peer.next_timer();
    play(&mut peer, &named("ping").messages);
    assert_eq!(peer.session.stats().last_zxid, 0x24);
    peer.call(Session::close);
    play(&mut peer, &named("close_session").messages);
    assert_eq!(peer.session.status().cause, Cause::Closed);
}

#[test]
fn reconnects_go_as_recorded() {
    let mut peer = Peer::new(config(|c| c.credentials.push(Credential::digest("bob", "secret"))));
    peer.zxid = 0x16;
    play(&mut peer, &named("connect_new").messages);
    peer.finish_restoring();
    let data = peer.watch(Watch::Data, "/a");
    let (exist, child) = (peer.watch(Watch::Exist, "/later"), peer.watch(Watch::Child, "/w"));
    peer.hang_up();
    play(&mut peer, &named("reconnect_set_watches").messages);

    let (persistent, recursive) =
        (peer.watch(Watch::Persistent, "/p"), peer.watch(Watch::Recursive, "/r"));
    peer.hang_up();
    play(&mut peer, &named("reconnect_set_watches2").messages);
    let expected = [
        Seen::State(State::Disconnected),
        Seen::Fired(data, EventKind::DataChanged, "/a".into()),
        Seen::Fired(exist, EventKind::Created, "/later".into()),
        Seen::Fired(child, EventKind::ChildrenChanged, "/w".into()),
        Seen::State(State::Connected),
        Seen::Gap(persistent),
        Seen::Gap(recursive),
    ];
    assert_eq!(peer.seen(), expected);
}

#[test]
fn sasl_exchanges_go_as_recorded() {
    for name in ["sasl_digest_md5", "sasl_gssapi", "sasl_failed"] {
        let messages = named(name).messages;
        let tokens = messages.iter().rev().filter(|one| one.meaning.contains(" sasl(102)"));
        let recording = Recording(tokens.map(|one| one.frame()[12..].into()).collect());
        let mut peer = Peer::new(config(|config| config.sasl = Some(Arc::new(recording))));
        let waiting = peer.submit(Request::Sync { path: "/" });
        play(&mut peer, &messages);
        // The first connection's ping, and then the request.
        (0..2).for_each(|_| peer.reply_to_all());
        let failure = (name == "sasl_failed").then_some(ErrorKind::AuthFailed);
        assert_eq!(peer.result(waiting).err().map(|error| error.kind()), failure);
    }
}

/// A mechanism that sends these tokens, from the back.
#[derive(Clone, Debug)]
struct Recording(Vec<Vec<u8>>);

impl Mechanism for Recording {
    fn start(&self, _: &str, _: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure> {
        let mut rest = self.clone();
        let first = rest.0.pop().unwrap();
        Ok((Box::new(rest), first))
    }
}

impl Exchange for Recording {
    fn step(&mut self, _: Option<&[u8]>) -> Result<Step, Failure> {
        Ok(self.0.pop().map_or(Step::Unconfirmed, Step::Send))
    }
}

/// Requires the client's messages of the session, and feeds it the server's a byte at a time.
fn play(peer: &mut Peer, messages: &[Message]) {
    // Java restores watches under an ordinary xid. We use the reserved one.
    let restore = messages.iter().find(|one| one.meaning.contains(" setWatches"));
    let restore_xid = restore.map(|one| &one.frame()[..4]);
    let mut sent = Vec::new();
    for message in messages {
        let mut bytes = message.bytes.clone();
        if restore_xid == Some(&bytes[4..8]) {
            bytes[4..8].copy_from_slice(&xid::SET_WATCHES.to_be_bytes());
        }
        if message.is_from_client {
            if peer.has_job() {
                peer.run_job();
            }
            sent.extend(if message.is_handshake { vec![peer.accept()] } else { peer.sent() });
            assert_eq!(sent.remove(0).0, bytes[4..], "{}", message.meaning);
        } else {
            if let Ok(header) = ReplyHeader::decode(&bytes[4..]) {
                peer.count_as_answered(header.xid);
            }
            bytes.chunks(1).for_each(|byte| peer.input(byte));
        }
    }
    assert_eq!(sent, []);
}

fn next_xid_is(xid: i32) -> Peer {
    let mut peer = Peer::connected();
    (1..xid).for_each(|_| _ = peer.submit(Request::Sync { path: "/" }));
    peer.reply_to_all();
    peer.sent();
    peer
}

/// The settings that should lead to this handshake.
fn config_for(handshake: &Message) -> Config {
    let asked = ConnectRequest::decode(handshake.frame()).unwrap();
    let (id, password) = (SessionId(asked.session_id), asked.password.into());
    config(|config| {
        config.session_timeout = Duration::from_millis(asked.timeout_millis as u64);
        config.allow_read_only = asked.read_only;
        config.resume = (id.0 != 0).then_some(SavedSession {
            id,
            password,
            last_zxid: 0,
            timeout: config.session_timeout,
        });
    })
}
