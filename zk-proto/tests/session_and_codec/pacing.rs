//! A holder's own load on a slow link must not hold up the renewal of its lease.

use std::{collections::VecDeque, time::Duration};

use zk_proto::{
    EnsembleConfig, Request, Session,
    wire::{OpCode, Packet},
};

use crate::support::{
    MS, Peer, Seen, T, body, config,
    request::{get, set},
};

const ROUND_TRIP: Duration = Duration::from_millis(100);
const MEGABYTE: usize = 1_000_000;

#[test]
fn large_pipelined_reads_leave_the_lease_valid() {
    for coalesce in [false, true] {
        let mut link = SlowLink::new(10, coalesce);
        // A burst of small reads before it has opened the window.
        link.run(1000, || get("/a"), 100);
        let took = link.run(40, || get("/a"), MEGABYTE);
        assert!(took < Duration::from_secs(40), "the link is not kept busy: {took:?}");
    }
}

#[test]
fn many_small_reads_leave_the_lease_valid() {
    for coalesce in [false, true] {
        let took = SlowLink::new(2, coalesce).run(100_000, || get("/a"), 100);
        assert!(took < Duration::from_secs(100), "the link is not kept busy: {took:?}");
    }
}

#[test]
fn large_writes_leave_the_lease_valid() {
    let data = vec![0; MEGABYTE];
    SlowLink::new(10, false).run(40, || set("/a", &data), 0);
}

#[test]
fn nothing_is_held_back_while_the_lease_is_not_wanted() {
    let mut peer = Peer::connected();
    (0..1000).for_each(|_| _ = peer.submit(set("/a", b"")));
    assert_eq!(peer.sent().len(), 1000);
}

#[test]
fn pipelined_reads_leave_the_lease_valid_on_an_observer_too() {
    for (count, size) in [(200, 500_000), (100_000, 1_000)] {
        SlowLink::new(10, true).with_an_observer().run(count, || get("/a"), size);
    }
}

#[test]
fn a_distant_server_is_not_sent_one_request_at_a_time() {
    for (round_trip, to_an_observer) in [(MS * 700, false), (MS * 250, true)] {
        let link = SlowLink::with_round_trip(100, false, round_trip);
        let mut link = if to_an_observer { link.with_an_observer() } else { link };
        let took = link.run(1_000, || set("/a", b""), 0);
        assert!(took < round_trip * 10, "{took:?}");
    }
}

#[test]
fn quick_reads_do_not_make_slow_commits_look_like_a_full_link() {
    let round_trip = MS * 250;
    let mut link = SlowLink::with_round_trip(100, false, round_trip).with_an_observer();
    link.peer.submit(get("/a"));
    link.peer.sent();
    link.peer.now += MS;
    link.peer.reply(&body::node(""));
    link.peer.seen();
    // The lease is renewed meanwhile, which shows that the server may be an observer.
    (0..100).for_each(|_| _ = link.run(1, || set("/a", b""), 0));
    let took = link.run(1_000, || set("/a", b""), 0);
    assert!(took < round_trip * 10, "{took:?}");
}

#[test]
fn a_quick_resume_does_not_make_slow_commits_look_like_a_full_link() {
    let round_trip = MS * 700;
    let mut link = SlowLink::with_round_trip(100, false, round_trip);
    link.peer.reconnect();
    link.peer.finish_restoring();
    link.peer.seen();
    let took = link.run(1_000, || set("/a", b""), 0);
    assert!(took < round_trip * 10, "{took:?}");
}

#[test]
fn replies_that_come_close_together_do_not_make_a_distant_server_look_near() {
    let round_trip = MS * 700;
    let mut link = SlowLink::with_round_trip(100, false, round_trip);
    link.peer.session.want_lease(false);
    for pause in [MS, round_trip - MS] {
        link.peer.submit(get("/a"));
        link.peer.sent();
        link.peer.now += pause;
    }
    for _ in 0..2 {
        link.peer.reply(&body::node(""));
        link.peer.sent();
        link.peer.now += MS;
    }
    link.peer.seen();
    link.peer.session.want_lease(true);
    let took = link.run(1_000, || get("/a"), 0);
    assert!(took < round_trip * 10, "{took:?}");
}

/// A session that wants its lease, on a link of one capacity for both directions.
struct SlowLink {
    peer: Peer,
    bytes_a_second: f64,
    round_trip: Duration,
    /// What `/zookeeper/config` holds, and how much of the lease must always be left.
    members: String,
    margin: Duration,
}

impl SlowLink {
    fn new(megabits: u32, coalesce: bool) -> Self {
        Self::with_round_trip(megabits, coalesce, ROUND_TRIP)
    }

    fn with_round_trip(megabits: u32, coalesce: bool, round_trip: Duration) -> Self {
        let mut peer = Peer::new(config(|config| config.coalesce_reads = coalesce));
        peer.accept();
        peer.now += round_trip;
        peer.grant_with(|_| {});
        peer.finish_restoring();
        peer.sent();
        peer.seen();
        peer.session.want_lease(true);
        let bytes_a_second = f64::from(megabits) * 125_000.0;
        // A renewal starts with `T/6` left, and each of its two transactions may wait for `T/24`.
        Self { peer, bytes_a_second, round_trip, members: String::new(), margin: T / 16 }
    }

    fn with_an_observer(self) -> Self {
        let id = self.peer.session.status().session_id.unwrap().0 >> 56;
        Self { members: format!("server.{id}=a:2888:3888:observer"), margin: T / 32, ..self }
    }

    /// Submits all the requests at once, and tells how long they took. Nodes have this `size`.
    fn run<'a>(
        &mut self,
        count: usize,
        request: impl Fn() -> Request<'a>,
        size: usize,
    ) -> Duration {
        let (peer, node) = (&mut self.peer, body::node(vec![0; size]));
        (0..count).for_each(|_| _ = peer.submit(request()));
        let (start, mut replies, mut done) = (peer.now, VecDeque::new(), 0);
        let mut link_free_at = start;
        while done < count {
            for frame in peer.sent() {
                let reply = match frame.packet() {
                    Packet::Request(Request::MultiRead(reads)) => {
                        body::multi(vec![(4, node.clone()); reads.len()])
                    }
                    Packet::Request(Request::GetData { path: EnsembleConfig::PATH, .. }) => {
                        body::node(&self.members)
                    }
                    _ if frame.op() == OpCode::GetData => node.clone(),
                    _ => body::multi([]),
                };
                let bytes = (frame.0.len() + reply.len() + 24) as f64;
                let transfer = Duration::from_secs_f64(bytes / self.bytes_a_second);
                link_free_at = link_free_at.max(peer.now + self.round_trip) + transfer;
                replies.push_back((link_free_at, reply));
            }
            let timer = peer.session.poll_timeout().unwrap();
            peer.now = replies.front().map_or(timer, |(due, _)| timer.min(*due)).max(peer.now);
            assert!(
                peer.session.lease() > Some(peer.now + self.margin),
                "late after {done} replies"
            );
            match replies.front() {
                Some((due, _)) if *due <= peer.now => {
                    peer.reply(&replies.pop_front().unwrap().1);
                }
                _ => peer.call(Session::handle_timeout),
            }
            done += peer.seen().iter().filter(|seen| matches!(seen, Seen::Done(_))).count();
        }
        replies.iter().for_each(|(_, reply)| peer.reply(reply));
        peer.now - start
    }
}
