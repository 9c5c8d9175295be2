//! Consecutive reads that go out as one multi-read.

use zk_proto::{
    Config, ErrorKind, LinkError, Read, Request, Response, Token,
    wire::{OpCode, Packet},
};

use crate::support::{
    Peer, Seen, body, config,
    request::{Watch, delete, get},
};

#[test]
fn reads_are_not_merged_unless_asked() {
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
fn batches_grow_with_small_nodes_and_shrink_with_large_ones() {
    let mut peer = merging(|_| {});
    let first = serve_reads(&mut peer, 300, 10)[0];
    assert!(serve_reads(&mut peer, 300, 10)[0] > first);
    serve_reads(&mut peer, 1, 300_000);
    assert_eq!(serve_reads(&mut peer, 6, 300_000), [3, 3]);
}

#[test]
fn a_batch_fits_the_reply_limit_even_if_every_node_is_as_large_as_can_be() {
    // This client's own request limit says nothing of what others have written.
    for (reply_frame, batch) in [(1 << 20, 1), (3_145_980, 2), (3_145_981, 3)] {
        let mut peer = merging(|config| {
            (config.limits.request_frame, config.limits.reply_frame) = (1000, reply_frame);
        });
        serve_reads(&mut peer, 300, 0);
        assert_eq!(serve_reads(&mut peer, 6, 1_048_000), vec![batch; 6 / batch]);
    }
}

#[test]
fn a_node_larger_than_expected_shrinks_every_later_batch() {
    let mut peer = merging(|config| config.limits.reply_frame = 5 << 20);
    serve_reads(&mut peer, 1, 2 << 20);
    serve_reads(&mut peer, 1000, 0);
    assert_eq!(serve_reads(&mut peer, 4, 2 << 20), [2, 2]);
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

fn submit_reads(peer: &mut Peer, count: usize) -> Vec<Token> {
    (0..count).map(|_| peer.submit(get("/a"))).collect()
}

/// Reads nodes of one size, all of which must succeed, and tells how many went in each frame.
fn serve_reads(peer: &mut Peer, count: usize, size: usize) -> Vec<usize> {
    let (tokens, node) = (submit_reads(peer, count), body::node(vec![0; size]));
    let mut batches = Vec::new();
    for frame in peer.sent() {
        let (reads, reply) = match frame.packet() {
            Packet::Request(Request::MultiRead(reads)) => {
                (reads.len(), body::multi(vec![(4, node.clone()); reads.len()]))
            }
            _ => (1, node.clone()),
        };
        peer.reply(&reply);
        batches.push(reads);
    }
    assert_eq!(peer.seen(), tokens.into_iter().map(Seen::Done).collect::<Vec<_>>());
    batches
}
