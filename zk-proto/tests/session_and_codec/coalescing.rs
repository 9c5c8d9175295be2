//! Consecutive reads that go out as one multi-read.

use std::time::Duration;

use zk_proto::{
    Config, ErrorKind, LinkError, Read, Request, Response, Session, Token,
    wire::{OpCode, Packet},
};

use crate::support::{
    MS, Peer, Seen, Sent, T, body, config,
    request::{Watch, delete, get},
};

#[test]
fn reads_are_merged_unless_that_is_switched_off() {
    assert!(Config::new("zk").coalesce_reads);
    let mut peer = Peer::connected();
    submit_reads(&mut peer, 3);
    assert_eq!(peer.sent_ops(), [OpCode::GetData; 3]);
}

#[test]
fn a_lone_read_goes_out_at_once_as_itself() {
    let mut peer = merging(|_| {});
    for _ in 0..2 {
        peer.submit(get("/a"));
        peer.expect_sent([get("/a")]);
    }
}

#[test]
fn a_flush_sends_what_waits_behind_a_batch() {
    let mut peer = at_a_distance(Duration::from_micros(100));
    submit_reads(&mut peer, 1000);
    peer.submit(delete("/last"));
    assert!(!peer.sent_ops().contains(&OpCode::Delete));
    let frames = peer.call(Session::flush_and_abort).unwrap();
    assert!(frames.ends_with(b"/last\xff\xff\xff\xff"));
}

#[test]
fn reads_wait_for_room_in_a_batch_only_while_the_server_has_enough_to_do() {
    // Beside the 60 batched reads, as many go singly as take 8 µs each to fill the round trip.
    for (micros, singles) in [(100, 0), (480, 0), (1000, 65), (2000, 190), (50_000, 940)] {
        let mut peer = at_a_distance(Duration::from_micros(micros));
        submit_reads(&mut peer, 1000);
        let expected = [vec![OpCode::MultiRead; 3], vec![OpCode::GetData; singles]].concat();
        assert_eq!(peer.sent_ops(), expected, "{micros} µs");
    }
}

#[test]
fn a_near_server_that_was_slow_at_first_is_recognised_under_a_steady_backlog() {
    let mut peer = at_a_distance(2 * MS);
    submit_reads(&mut peer, 20_000);
    peer.sent();
    peer.advance(2 * MS);
    let mut singles = 0;
    while peer.session.stats().outstanding_requests > 0 {
        peer.sent();
        peer.advance(Duration::from_micros(50));
        singles += usize::from(answer_oldest(&mut peer) == 1);
    }
    // Sixteen round trips of 250 requests, and those in flight then.
    assert!(singles <= 17 * 250, "{singles} reads went singly");
}

#[test]
fn writes_never_wait_behind_reads_that_wait_for_a_commit() {
    let mut peer = at_a_distance(MS / 10);
    for _ in 0..300 {
        submit_reads(&mut peer, 2);
        peer.submit(delete("/a"));
    }
    assert_eq!(peer.sent_ops().iter().filter(|&&op| op == OpCode::Delete).count(), 300);
}

#[test]
fn slow_listings_never_make_a_near_server_far() {
    let mut peer = at_a_distance(MS / 10);
    for _ in 0..100 {
        peer.submit(Request::GetChildren { path: "/a", watch: false, with_stat: false });
    }
    peer.sent();
    for _ in 0..100 {
        peer.advance(MS);
        peer.fail(ErrorKind::NoNode);
    }
    submit_reads(&mut peer, 100);
    assert_eq!(peer.sent_ops(), [OpCode::MultiRead; 3]);
}

#[test]
fn one_slow_reply_never_makes_a_near_server_far() {
    for quick_ones in 1..70 {
        let mut peer = merging(|_| {});
        for took in (0..quick_ones).map(|n| Duration::from_micros(100 + n)).chain([MS * 20]) {
            peer.submit(get("/a"));
            peer.sent();
            peer.advance(took);
            peer.reply(&body::node(""));
        }
        submit_reads(&mut peer, 100);
        assert_eq!(peer.sent_ops(), [OpCode::MultiRead; 3], "after {quick_ones} quick ones");
    }
}

#[test]
fn merging_never_reaches_past_a_write_or_a_watch() {
    let mut peer = merging(|_| {});
    let watch = Watch::Data.on("/w");
    for request in
        [get("/a"), get("/b"), delete("/a"), get("/a"), watch.clone(), get("/c"), get("/d")]
    {
        peer.submit(request);
    }
    let merged = |paths: [&str; 2]| Request::MultiRead(paths.map(Read::data).to_vec().into());
    peer.expect_sent([merged(["/a", "/b"]), delete("/a"), get("/a"), watch, merged(["/c", "/d"])]);
}

#[test]
fn each_read_gets_its_own_result_or_error_in_order() {
    let mut peer = merging(|config| config.connect_string += "/app");
    let [a, b, c] = ["/a", "/b", "/c"].map(|path| peer.submit(get(path)));
    peer.reply(&body::multi([(4, body::node("A")), body::failed(-102), (4, body::node("C"))]));
    assert_eq!(peer.seen(), [Seen::Done(a), Seen::Failed(b, ErrorKind::NoAuth), Seen::Done(c)]);
    assert_eq!(peer.result(b).unwrap_err().path(), Some("/b"));
    for (token, data) in [(a, "A"), (c, "C")] {
        assert!(matches!(peer.result(token), Ok(Response::Node(node)) if node.data == data));
    }
}

#[test]
fn what_befalls_the_frame_befalls_each_of_its_reads() {
    let mishaps: [(fn(&mut Peer), _); 2] = [
        (|peer| peer.fail(ErrorKind::Throttled), ErrorKind::Throttled),
        (Peer::hang_up, ErrorKind::OutcomeUnknown),
    ];
    for (mishap, kind) in mishaps {
        let mut peer = merging(|_| {});
        let tokens = submit_reads(&mut peer, 3);
        peer.sent();
        mishap(&mut peer);
        assert!(tokens.into_iter().all(|token| peer.result(token).unwrap_err().kind() == kind));
    }
}

#[test]
fn a_wrong_number_of_results_never_answers_another_request() {
    for results in [1, 3] {
        let mut peer = merging(|_| {});
        submit_reads(&mut peer, 2);
        let write = peer.submit(delete("/a"));
        peer.reply(&body::multi(vec![(4, body::node("")); results]));
        assert!(matches!(peer.disconnects[..], [LinkError::Protocol(_)]));
        assert_eq!(peer.result(write).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    }
}

#[test]
fn batches_shrink_with_large_nodes_and_grow_again_with_small_ones() {
    let mut peer = merging(|_| {});
    assert_eq!(serve_reads(&mut peer, 50, 10), [20, 20, 10]);
    serve_reads(&mut peer, 1, 40_000);
    assert_eq!(serve_reads(&mut peer, 6, 40_000), [3, 3]);
    serve_reads(&mut peer, 1, 300_000);
    assert_eq!(serve_reads(&mut peer, 3, 300_000), [1, 1, 1]);
    serve_reads(&mut peer, 200, 10);
    assert_eq!(serve_reads(&mut peer, 20, 10), [20]);
}

#[test]
fn small_replies_never_raise_what_the_server_could_be_made_to_hold() {
    let mut peer = merging(|_| {});
    (0..10).for_each(|_| _ = serve_reads(&mut peer, 60, 10));
    submit_reads(&mut peer, 1000);
    assert_eq!(peer.sent_ops(), [OpCode::MultiRead; 3]);
    peer.reply(&body::multi(vec![(4, body::node("")); 20]));
    assert_eq!(peer.sent_ops(), [OpCode::MultiRead]);
}

#[test]
fn a_distant_server_is_sent_the_rest_singly_without_waiting() {
    let mut peer = at_a_distance(2 * MS);
    assert_eq!(serve_reads(&mut peer, 100, 10), [&[20; 3][..], &[1; 40]].concat());
}

#[test]
fn a_server_that_has_become_slow_is_no_longer_waited_for() {
    let mut peer = merging(|_| {});
    for _ in 0..64 {
        submit_reads(&mut peer, 2);
        peer.sent();
        peer.advance(MS);
        peer.reply(&body::multi(vec![(4, body::node("")); 2]));
    }
    submit_reads(&mut peer, 100);
    assert_eq!(peer.sent().len(), 3 + 40);
}

#[test]
fn servers_that_allow_larger_nodes_get_smaller_batches() {
    let mut told = merging(|config| config.limits.request_frame = 5 << 20);
    assert_eq!(serve_reads(&mut told, 8, 10), [4, 4]);

    let mut untold = merging(|_| {});
    serve_reads(&mut untold, 1, 5 << 20);
    (0..20).for_each(|_| _ = serve_reads(&mut untold, 12, 10));
    assert_eq!(serve_reads(&mut untold, 8, 10), [4, 4]);
}

#[test]
fn the_reply_limit_holds_for_each_read_and_not_for_the_batch() {
    let mut peer = merging(|config| config.limits.reply_frame = 1_000_000);
    let tokens = submit_reads(&mut peer, 20);
    let size = |n| if n == 7 { 1_000_000 } else { 900_000 };
    peer.reply(&body::multi((0..20).map(|n| (4, body::node(vec![0; size(n)])))));
    let mut expected: Vec<_> = tokens.iter().copied().map(Seen::Done).collect();
    expected[7] = Seen::Failed(tokens[7], ErrorKind::ReplyTooLarge);
    assert_eq!(peer.seen(), expected);
}

#[test]
fn a_broken_reply_completes_none_of_its_reads() {
    let mut peer = merging(|_| {});
    let tokens = submit_reads(&mut peer, 3);
    peer.reply(&body::multi([(4, body::node("A")), (4, vec![]), (4, body::node("C"))]));
    let failed = tokens.into_iter().map(|token| Seen::Failed(token, ErrorKind::OutcomeUnknown));
    assert_eq!(peer.seen()[1..], failed.collect::<Vec<_>>());
}

#[test]
fn a_read_that_runs_out_inside_a_batch_takes_no_other_reads_answer() {
    let mut peer = merging(|_| {});
    let [late, patient] = [MS, T].map(|limit| peer.submit_within(limit, get("/a")));
    peer.sent();
    peer.advance(MS);
    peer.reply(&body::multi([(4, body::node("late")), body::failed(-101)]));
    let expected =
        [Seen::Failed(late, ErrorKind::OutcomeUnknown), Seen::Failed(patient, ErrorKind::NoNode)];
    assert_eq!(peer.seen(), expected);
}

#[test]
fn a_batch_fits_the_request_limit() {
    let mut peer = merging(|config| config.limits.request_frame = 129);
    submit_reads(&mut peer, 15);
    let lens: Vec<_> = peer.sent().iter().map(|frame| frame.0.len()).collect();
    assert_eq!(lens, [129, 129, 15]);
}

fn merging(change: impl FnOnce(&mut Config)) -> Peer {
    let mut config = config(change);
    config.coalesce_reads = true;
    Peer::connected_with(config)
}

fn at_a_distance(round_trip: Duration) -> Peer {
    let mut peer = merging(|_| {});
    peer.submit(get("/a"));
    peer.sent();
    peer.advance(round_trip);
    answer_oldest(&mut peer);
    peer.seen();
    peer
}

/// Answers the oldest frame with empty nodes, and tells how many reads it had.
fn answer_oldest(peer: &mut Peer) -> usize {
    let (reads, reply) = reply_to(&peer.unanswered[0], &body::node(""));
    peer.reply(&reply);
    reads
}

fn reply_to(frame: &Sent, node: &[u8]) -> (usize, Vec<u8>) {
    match frame.packet() {
        Packet::Request(Request::MultiRead(reads)) => {
            (reads.len(), body::multi(vec![(4, node.to_vec()); reads.len()]))
        }
        _ => (1, node.to_vec()),
    }
}

fn submit_reads(peer: &mut Peer, count: usize) -> Vec<Token> {
    (0..count).map(|_| peer.submit(get("/a"))).collect()
}

/// Reads nodes of one size, all of which must succeed, and tells how many went in each frame.
fn serve_reads(peer: &mut Peer, count: usize, size: usize) -> Vec<usize> {
    let (tokens, node) = (submit_reads(peer, count), body::node(vec![0; size]));
    let mut batches = Vec::new();
    for frame in peer.sent() {
        let (reads, reply) = reply_to(&frame, &node);
        peer.reply(&reply);
        batches.push(reads);
    }
    assert_eq!(peer.seen(), tokens.into_iter().map(Seen::Done).collect::<Vec<_>>());
    batches
}
