//! The instant until which the session is sure to live.

use crate::support::Peer;

#[test]
fn the_lease_ends_when_a_close_begins() {
    let mut peer = Peer::connected();
    assert!(peer.call(|session, _| session.lease()).is_some());
    peer.call(|session, now| session.close(now));
    assert_eq!(peer.call(|session, _| session.lease()), None);
}
