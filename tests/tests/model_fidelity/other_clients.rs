//! The official Java client and kazoo go through the same tour on the embedded server as on a real
//! one, and must tell the same story.

use zk_tests::{Peer, Server};

#[test]
fn the_java_client_cannot_tell_the_embedded_server_from_a_real_one() {
    compare_tours(|hosts| Peer::java("Tour", &[hosts]));
}

#[test]
fn kazoo_cannot_tell_the_embedded_server_from_a_real_one() {
    compare_tours(|hosts| Peer::python("tour.py", &[hosts]));
}

fn compare_tours(start: impl Fn(&str) -> Peer) {
    let (real, embedded) = (Server::shared(), zk_sim::Server::start().unwrap());
    let roots = [real.addr(), embedded.address()]
        .map(|server| format!("{server}{}", zk_tests::create_subtree(server, "tour")));
    let [mut on_real, mut on_embedded] = roots.map(|hosts| start(&hosts));
    let story = tell(&mut on_real);
    assert!(story.len() >= 10, "{story:?}");
    assert_eq!(tell(&mut on_embedded), story);

    // The tour ends with one watch left, on /later.
    let session = embedded.model(|model| model.watches()[0].session);
    embedded.cut_link(session);
    assert_eq!(on_embedded.receive(), "reconnected");
    assert_eq!(on_embedded.ask("create /later"), "later: true");
    embedded.expire_session(session);
    assert_eq!(on_embedded.receive(), "expired");
}

fn tell(peer: &mut Peer) -> Vec<String> {
    std::iter::repeat_with(|| peer.receive()).take_while(|line| line != "end").collect()
}
