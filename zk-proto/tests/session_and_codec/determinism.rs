//! The seed is a session's only randomness.

use zk_proto::{EventKind, Session};

use crate::support::{Peer, config, request::Watch};

#[test]
fn the_same_inputs_give_the_same_bytes_events_and_deadlines() {
    assert_eq!(transcript(7), transcript(7));
    assert_ne!(transcript(7), transcript(8));
}

fn transcript(seed: u64) -> Vec<String> {
    let mut peer = Peer::seeded(config(|_| {}), seed);
    let (start, mut lines) = (peer.now, Vec::new());
    peer.connect();
    for n in 0..100 {
        peer.watch(Watch::ALL[n % 5], &format!("/{}", n % 33));
    }
    for round in 0..5 {
        peer.hang_up();
        (0..4).for_each(|_| peer.refuse_connection());
        peer.connect();
        peer.notify(EventKind::Deleted, &format!("/{round}"));
        lines.push(format!("{:?}", (peer.now - start, peer.attempt(), peer.sent(), peer.seen())));
    }
    peer.call(Session::detach);
    lines.push(format!("{:?}", peer.seen()));
    lines
}
