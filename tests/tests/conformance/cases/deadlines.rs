//! Every wait has an ending, and what was given up is not applied later.

use std::time::{Duration, Instant};

use zk_client::{Cause, Client, CreateMode, ErrorKind, State};
use zk_tests::{Direction, FalseLength, opcode, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, cases, state_of};

cases![
    a_request_that_was_sent_ends_at_its_deadline_and_the_link_goes_on,
    a_request_that_was_not_sent_by_its_deadline_is_withdrawn: Resume,
    a_create_that_was_abandoned_in_an_outage_is_not_applied: Resume,
    under_renewal_an_outage_ends_requests_and_the_close,
    a_close_that_no_server_answers_ends_in_time_and_says_so,
    a_reply_with_a_false_length_costs_the_link_and_not_the_client,
];

const BRIEFLY: Duration = Duration::from_millis(100);

/// A client with a deadline, and a view with one.
fn hurried(t: &Fixture) -> [Client; 2] {
    [t.connect(t.config().request_timeout(BRIEFLY)), t.client.with_request_timeout(BRIEFLY)]
}

fn a_request_that_was_sent_ends_at_its_deadline_and_the_link_goes_on(t: &Fixture) {
    for client in hurried(t) {
        t.proxy.black_hole(Direction::ToClient);
        // On a loaded machine, a request may not be sent in so short a time.
        wait_until("a request to be sent", || {
            let (started, error) = (Instant::now(), client.set_data("/", "late").error());
            assert!(error.is_timeout() && started.elapsed() >= BRIEFLY, "{error}");
            error.kind() == ErrorKind::OutcomeUnknown
        });
        let behind = client.with_request_timeout(None).get_data("/");
        t.proxy.heal();
        assert_eq!(behind.ok().data, "late");
        assert_eq!(client.stats().reconnects, 0);
        t.other.set_data("/", "").ok();
    }
}

fn a_request_that_was_not_sent_by_its_deadline_is_withdrawn(t: &Fixture) {
    for client in hurried(t) {
        client.connected().ok();
        let error = t.offline(&client, || client.create("/late", "").error());
        assert_eq!((error.kind(), error.is_timeout()), (ErrorKind::NotSent, true));
        assert_eq!(client.with_request_timeout(None).exists("/late").ok(), None);
    }
    assert!(t.sent(opcode::CREATE).is_empty());
}

fn a_create_that_was_abandoned_in_an_outage_is_not_applied(t: &Fixture) {
    let kept = t.offline(&t.client, || {
        drop(t.client.create("/abandoned", ""));
        t.client.create("/kept", "")
    });
    kept.ok();
    assert_eq!((t.exists("/abandoned"), t.exists("/kept")), (false, true));
}

fn under_renewal_an_outage_ends_requests_and_the_close(t: &Fixture) {
    let config = t.config().session_timeout(Duration::from_secs(4)).renew_session(true);
    let (client, closing) = (t.connect(config.clone()), t.connect(config));
    t.proxy.sever();
    wait_until("the expiry", || [&client, &closing].iter().all(|it| it.status().generation > 0));
    assert_eq!(closing.close().error().cause(), Some(&Cause::CloseUnconfirmed));
    assert_eq!(client.create("/late", "").fails(), ErrorKind::NotSent);
    t.proxy.heal();
    client.connected().ok();
    assert_eq!(client.exists("/late").ok(), None);
}

fn a_close_that_no_server_answers_ends_in_time_and_says_so(t: &Fixture) {
    let (silenced, cut_off) = (t.connect(t.config().close_timeout(BRIEFLY)), &t.client);
    silenced.create_with("/silenced", "", CreateMode::Ephemeral).ok();
    cut_off.create_with("/cut-off", "", CreateMode::Ephemeral).ok();
    t.proxy.partition();
    let started = Instant::now();
    assert_eq!(silenced.close().error().cause(), Some(&Cause::CloseUnconfirmed));
    t.proxy.sever();
    state_of(cut_off, State::Disconnected);
    assert_eq!(cut_off.close().error().cause(), Some(&Cause::CloseUnconfirmed));
    assert!(started.elapsed() < cut_off.status().timeout / 2);
    assert!(t.exists("/silenced") && t.exists("/cut-off"));
}

fn a_reply_with_a_false_length_costs_the_link_and_not_the_client(t: &Fixture) {
    t.other.set_data("/", "marker").ok();
    // One is within the limit on replies and one is over it, so that its bytes would be skipped.
    let victims = [100 << 20, i32::MAX].map(|length| {
        let link = FalseLength::new(t.server, "marker", length);
        let config = t.config_for(link.hosts() + &t.root).session_timeout(Duration::from_secs(6));
        let client = t.connect(config.renew_session(true));
        let calls = (client.get_data("/"), client.exists("/"));
        (link, client, calls)
    });
    for (link, client, (corrupt, behind)) in victims {
        let kind = corrupt.fails();
        assert!(matches!(kind, ErrorKind::OutcomeUnknown | ErrorKind::ReplyTooLarge), "{kind:?}");
        assert!(link.fired());
        assert_eq!(behind.fails(), ErrorKind::OutcomeUnknown);
        wait_until("an answer", || {
            client.get_data("/").resolves().is_ok_and(|it| it.data == "marker")
        });
    }
}
