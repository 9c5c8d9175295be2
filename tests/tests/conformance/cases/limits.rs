//! Every bound fails or trims only what is over it.

use zk_client::{ErrorKind, Op, WatchMode};
use zk_tests::{Direction, opcode, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, Seen, cases};

cases![
    the_largest_request_is_sent_and_its_node_reads_back,
    one_byte_more_fails_alone,
    a_transaction_of_many_small_writes_is_measured_whole,
    a_request_limit_above_the_servers_costs_the_link_but_not_the_session: Resume,
    a_listing_larger_than_any_request_is_read,
    an_oversized_reply_fails_alone_and_leaves_no_watch,
    a_full_queue_refuses_only_the_excess,
    a_producer_that_waits_until_ready_never_fills_the_queue,
    a_slow_consumer_gets_a_gap_and_holds_nobody_up: RecursiveWatches,
    a_stalled_socket_is_still_read_and_what_waits_behind_it_is_not_sent,
];

/// The servers' default `jute.maxbuffer`.
const LARGEST_FRAME: usize = 1_048_575;

fn the_largest_request_is_sent_and_its_node_reads_back(t: &Fixture) {
    let data = vec![7; largest_data(t)];
    t.client.set_data("/", &data).ok();
    let reads = [(); 3].map(|()| t.client.get_data("/"));
    assert!(reads.map(ExpectResult::ok).iter().all(|node| node.data == &data));
}

fn one_byte_more_fails_alone(t: &Fixture) {
    let before = t.client.set_data("/", "before");
    let oversized = t.client.set_data("/", vec![7; largest_data(t) + 1]);
    let after = t.client.set_data("/", "after");
    let error = oversized.error();
    assert_eq!((error.kind(), error.path()), (ErrorKind::RequestTooLarge, Some("/")));
    assert!(error.to_string().contains(&LARGEST_FRAME.to_string()), "{error}");
    assert_eq!((before.ok().version, after.ok().version, t.client.stats().reconnects), (1, 2, 0));
}

fn a_transaction_of_many_small_writes_is_measured_whole(t: &Fixture) {
    let ops = vec![Op::set_data("/", [7; 1000]); 1100];
    let (oversized, after) = (t.client.multi(&ops), t.client.get_data("/"));
    assert_eq!((oversized.fails(), after.ok().stat.version), (ErrorKind::RequestTooLarge, 0));
}

fn a_request_limit_above_the_servers_costs_the_link_but_not_the_session(t: &Fixture) {
    let client = t.connect(t.config().max_request_frame(2 * LARGEST_FRAME));
    let id = client.session_id();
    assert_eq!(
        client.set_data("/", vec![7; largest_data(t) + 1]).fails(),
        ErrorKind::OutcomeUnknown
    );
    assert_eq!((client.get_data("/").ok().stat.version, client.session_id()), (0, id));
}

fn a_listing_larger_than_any_request_is_read(t: &Fixture) {
    t.create(&(0..150).map(|n| format!("/{n:010000}")).collect::<Vec<_>>());
    let children = t.client.get_children("/").ok();
    assert_eq!(children.iter().map(str::len).collect::<Vec<_>>(), [10_000; 150]);
}

fn an_oversized_reply_fails_alone_and_leaves_no_watch(t: &Fixture) {
    t.other.create("/big", vec![7; 300_000]).ok();
    let client = t.connect(t.config().max_reply_frame(10_000));
    let (before, oversized, after) =
        (client.get_data("/"), client.get_data("/big"), client.get_data("/"));
    let error = oversized.error();
    assert_eq!((error.kind(), error.path()), (ErrorKind::ReplyTooLarge, Some("/big")));
    assert_eq!(before.ok(), after.ok());
    assert_eq!(client.watch_data("/big").fails(), ErrorKind::ReplyTooLarge);
    assert_eq!((client.stats().reconnects, client.stats().watches), (0, 0));
}

fn a_full_queue_refuses_only_the_excess(t: &Fixture) {
    for config in [t.config().max_outstanding_requests(3), t.config().max_outstanding_bytes(3000)] {
        let client = t.connect(config);
        t.proxy.black_hole(Direction::ToClient);
        let [accepted @ .., excess] = [(); 4].map(|()| client.set_data("/", [7; 1000]));
        assert_eq!(excess.fails(), ErrorKind::QueueFull);
        t.proxy.heal();
        let [.., last] = accepted.map(ExpectResult::ok);
        assert_eq!(client.get_data("/").ok().stat, last);
    }
}

fn a_producer_that_waits_until_ready_never_fills_the_queue(t: &Fixture) {
    let client = t.connect(t.config().max_outstanding_requests(8));
    let write_when_ready = |version| {
        client.ready().resolves();
        client.set_data_if("/", "", version)
    };
    let writes: Vec<_> = (0..200).map(write_when_ready).collect();
    assert!(writes.into_iter().map(|write| write.ok().version).eq(1..=200));
}

fn a_slow_consumer_gets_a_gap_and_holds_nobody_up(t: &Fixture) {
    let client = t.connect(t.config().max_queued_events(2));
    let [mut slow, mut quick] = [(); 2].map(|()| client.add_watch("/", WatchMode::Recursive).ok());
    for n in 0..10 {
        client.create(&format!("/{n}"), "").ok();
        assert_eq!(quick.seen(), [format!("Created /{n}")]);
    }
    assert_eq!(slow.seen(), ["Gap", "Created /8", "Created /9"]);
}

fn a_stalled_socket_is_still_read_and_what_waits_behind_it_is_not_sent(t: &Fixture) {
    let (_, watch) = t.client.watch_data("/").ok();
    t.proxy.black_hole(Direction::ToServer);
    // The small ones fill the proxy, and the large ones are far more than the sockets' buffers take.
    let sizes = [[1].repeat(1100), [1_000_000].repeat(24)].concat();
    let write = |size| t.client.set_data("/", vec![7; size]);
    let writes: Vec<_> = sizes.into_iter().map(write).collect();
    wait_until("the proxy to fill up", || t.sent(opcode::SET_DATA).len() > 1000);
    t.other.set_data("/", "").ok();
    assert_eq!(watch.ok().path(), "/");

    t.proxy.sever();
    let kinds: Vec<_> = writes.into_iter().map(ExpectResult::fails).collect();
    let runs: Vec<_> = kinds.chunk_by(PartialEq::eq).map(|run| run[0]).collect();
    assert_eq!(runs, [ErrorKind::OutcomeUnknown, ErrorKind::NotSent]);
}

/// The rest of the frame is a header, two lengths, a version and the path.
fn largest_data(t: &Fixture) -> usize {
    LARGEST_FRAME - 20 - t.root.len()
}
