//! What a lost connection does to requests and to the session.

use zk_client::{Cause, CreateMode, ErrorKind, State};
use zk_tests::{Direction, Fault, Frame, opcode, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, cases, state_of};

cases![
    a_write_whose_reply_is_lost_has_an_unknown_outcome_and_is_not_resent: Resume,
    a_write_that_was_lost_on_the_way_is_not_resent_either: Resume,
    a_cut_fails_all_that_is_outstanding_and_nothing_before_it,
    each_read_of_a_lost_batch_fails_under_its_own_path,
    requests_made_while_disconnected_wait_through_failed_attempts: Resume,
    a_resumed_session_keeps_its_id_and_its_ephemeral_nodes: Resume,
    the_lease_lapses_with_the_connection: Resume,
    a_server_with_older_state_is_passed_over: Resume,
    a_status_handler_may_make_requests: Resume,
];

fn a_write_whose_reply_is_lost_has_an_unknown_outcome_and_is_not_resent(t: &Fixture) {
    t.proxy.on(|frame| frame.is_request(opcode::CREATE), Fault::LoseReply);
    let error = t.client.create_with("/n-", "", CreateMode::PersistentSequential).error();
    assert_eq!((error.kind(), error.path()), (ErrorKind::OutcomeUnknown, Some("/n-")));
    assert!(matches!(error.cause(), Some(Cause::LinkLost(_))), "{error}");
    assert_eq!(t.client.get_children("/").ok().sorted(), ["n-0000000000"]);
}

fn a_write_that_was_lost_on_the_way_is_not_resent_either(t: &Fixture) {
    t.proxy.on(|frame| frame.is_request(opcode::CREATE), Fault::CutBefore);
    assert_eq!(t.client.create("/a", "").fails(), ErrorKind::OutcomeUnknown);
    assert_eq!(t.client.exists("/a").ok(), None);
}

fn a_cut_fails_all_that_is_outstanding_and_nothing_before_it(t: &Fixture) {
    let (_client, calls) = t.before_connecting(|client| {
        let mut replies = 0;
        let is_fourth = move |frame: &Frame| {
            replies += usize::from(frame.is_reply(opcode::SET_DATA));
            replies == 4
        };
        t.proxy.on(is_fourth, Fault::CutBefore);
        [(); 8].map(|()| client.set_data("/", ""))
    });
    let [first, second, third, rest @ ..] = calls;
    assert_eq!([first, second, third].map(|call| call.ok().version), [1, 2, 3]);
    assert_eq!(rest.map(ExpectResult::fails), [ErrorKind::OutcomeUnknown; 5]);
}

fn each_read_of_a_lost_batch_fails_under_its_own_path(t: &Fixture) {
    let paths = ["/a", "/b", "/c"];
    let (_client, reads) = t.before_connecting(|client| {
        let first = format!("{}/a", t.root);
        t.proxy.on(move |frame| frame.contains(&first), Fault::LoseReply);
        paths.map(|path| client.get_data(path))
    });
    for (error, path) in reads.map(ExpectResult::error).iter().zip(paths) {
        assert_eq!((error.kind(), error.path()), (ErrorKind::OutcomeUnknown, Some(path)));
    }
}

fn requests_made_while_disconnected_wait_through_failed_attempts(t: &Fixture) {
    let (create, read) = t.offline(&t.client, || {
        for direction in [Direction::ToServer, Direction::ToClient] {
            let is_hit = move |frame: &Frame| frame.is_handshake() && frame.direction == direction;
            t.proxy.on(is_hit, Fault::CutBefore);
        }
        (t.client.create("/a", "waited"), t.client.get_data("/a"))
    });
    assert_eq!((create.ok(), read.ok().data.to_str()), ("/a".into(), Ok("waited")));
    assert!(t.proxy.links_accepted() >= 4);
}

fn a_resumed_session_keeps_its_id_and_its_ephemeral_nodes(t: &Fixture) {
    t.client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let stat = t.client.get_data("/e").ok().stat;
    let mut statuses = t.client.watch_status();
    t.proxy.cut();
    let [first, lost, back] = [(); 3].map(|()| statuses.recv().resolves().unwrap());
    assert_eq!((first.state, &first.cause), (State::Connected, &Cause::Established));
    assert!(matches!((lost.state, &lost.cause), (State::Disconnected, Cause::LinkLost(_))));
    assert_eq!((back.state, &back.cause), (State::Connected, &Cause::Resumed), "{}", back.cause);
    assert_eq!([first, lost, back].map(|status| status.session_id), [stat.ephemeral_owner; 3]);
    assert_eq!(t.client.exists("/e").ok(), Some(stat));
}

fn the_lease_lapses_with_the_connection(t: &Fixture) {
    let before = t.client.lease().unwrap();
    t.offline(&t.client, || assert_eq!(t.client.lease(), None));
    // A resumed session has the later lease only once a quorum has confirmed that.
    zk_tests::wait_until("a later lease", || t.client.lease() > Some(before));
}

fn a_server_with_older_state_is_passed_over(t: &Fixture) {
    let zxid = t.client.set_data("/", "").ok().mzxid;
    let (behind, id) = (zk_sim::Server::start().unwrap(), t.client.session_id());
    t.proxy.set_upstream(behind.address());
    t.proxy.record();
    t.proxy.cut();
    let hello = t.proxy.wait_for_frame(|f| f.is_handshake() && f.direction == Direction::ToServer);
    assert!(hello.long_at(4) >= Some(zxid));
    wait_until("another attempt", || t.proxy.links_accepted() > hello.link + 1);
    t.proxy.set_upstream(t.server);
    assert_eq!(state_of(&t.client, State::Connected).session_id, id);
}

fn a_status_handler_may_make_requests(t: &Fixture) {
    let (client, mut statuses) = (t.client.clone(), t.client.watch_status());
    let (sender, created) = smol::channel::bounded(1);
    t.client.runtime().spawn(Box::pin(async move {
        while statuses.recv().await.unwrap().state != State::Disconnected {}
        sender.send(client.create("/from-the-handler", "").await).await.unwrap();
    }));
    t.proxy.cut();
    assert!(t.exists(&created.recv().resolves().unwrap().unwrap()));
}
