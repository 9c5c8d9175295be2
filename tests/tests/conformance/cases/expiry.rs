//! Sessions that the server ends, their renewal, and their handing over.

use std::time::Duration;

use zk_client::{Acl, Cause, Client, CreateMode, Credential, ErrorKind, State};
use zk_tests::{Feature, wait_until};

use crate::rig::{Expect, ExpectResult, Fixture, Seen, assert_seen_if_set, cases, state_of};

cases![
    an_expiry_is_final_and_ends_every_request_and_watch,
    a_renewed_session_says_so_and_keeps_only_its_persistent_watches,
    a_request_made_under_the_old_session_does_not_run_under_the_new,
    a_pinned_view_belongs_to_one_session,
    a_renewed_session_has_the_added_credentials,
    a_status_stream_left_unread_still_shows_that_the_session_changed,
    a_detached_session_is_taken_over_with_its_ephemeral_nodes: Resume,
    resuming_with_a_wrong_password_or_after_a_close_reads_as_expired,
];

fn an_expiry_is_final_and_ends_every_request_and_watch(t: &Fixture) {
    t.client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let (_, one_shot) = t.client.watch_exists("/missing").ok();
    let persistent = t.persistent_watch(&t.client, "/quiet");
    let mut events = t.client.events();
    t.expire_unnoticed(&t.client);
    let waiting = t.client.create("/never", "");
    t.proxy.heal();

    assert_eq!([waiting.fails(), one_shot.fails()], [ErrorKind::SessionExpired; 2]);
    if let Some(mut persistent) = persistent {
        assert_eq!(persistent.recv().fails(), ErrorKind::SessionExpired);
    }
    assert_eq!(t.client.get_data("/").error().cause(), Some(&t.target.expiry_cause()));
    assert_eq!(t.client.connected().fails(), ErrorKind::SessionExpired);
    assert_eq!(events.seen(), ["Connected", "Disconnected", "Expired"]);
    assert_eq!(events.recv().resolves(), None);
    assert!(t.other.get_children("/").ok().is_empty());
}

fn a_renewed_session_says_so_and_keeps_only_its_persistent_watches(t: &Fixture) {
    let client = t.connect(t.config().renew_session(true));
    let (old, mut events) = (client.session_id(), client.events());
    let (_, mut one_shot) = client.watch_exists("/a").ok();
    let mut persistent = t.persistent_watch(&client, "/a");
    renew(t, &client);

    let status = client.status();
    assert_eq!((status.generation, status.cause), (1, Cause::Established));
    assert!(status.session_id.is_some() && status.session_id != old);
    let mut expected = vec!["Connected", "Disconnected", "Expired", "Connecting", "Connected"];
    expected.extend(persistent.is_some().then_some("Gap"));
    assert_eq!(events.seen(), expected);
    client.create("/a", "").ok();
    assert_eq!(one_shot.seen(), ["SessionExpired"]);
    assert_seen_if_set(&mut persistent, &["Gap", "Created /a"]);
}

fn a_request_made_under_the_old_session_does_not_run_under_the_new(t: &Fixture) {
    let client = t.connect(t.config().renew_session(true));
    t.expire_unnoticed(&client);
    let waiting = client.create("/stale", "");
    t.proxy.heal();
    assert_eq!(waiting.fails(), ErrorKind::SessionExpired);
    assert_eq!(client.exists("/stale").ok(), None);
}

fn a_pinned_view_belongs_to_one_session(t: &Fixture) {
    let client = t.connect(t.config().renew_session(true));
    let pinned = client.pinned();
    if t.has(Feature::Resume) {
        t.offline(&client, || ());
    }
    pinned.create("/same-session", "").ok();
    renew(t, &client);
    assert_eq!(pinned.create("/next-session", "").fails(), ErrorKind::SessionExpired);
    assert_eq!((pinned.lease(), pinned.session_id(), pinned.saved_session()), (None, None, None));
    assert_eq!([pinned.close().fails(), pinned.detach().fails()], [ErrorKind::SessionExpired; 2]);
    assert_eq!(client.pinned().get_children("/").ok().sorted(), ["same-session"]);
}

fn a_renewed_session_has_the_added_credentials(t: &Fixture) {
    let client = t.connect(t.config().renew_session(true));
    client.add_auth(Credential::digest("bob", "secret")).ok();
    client.create_with("/own", "", CreateMode::Persistent.with_acl(Acl::CREATOR_ALL)).ok();
    renew(t, &client);
    client.get_data("/own").ok();
    assert_eq!(t.other.get_data("/own").fails(), ErrorKind::NoAuth);
}

fn a_status_stream_left_unread_still_shows_that_the_session_changed(t: &Fixture) {
    let client = t.connect(t.config().renew_session(true).max_backoff(Duration::from_millis(5)));
    let mut statuses = client.watch_status();
    renew(t, &client);
    (0..40).for_each(|_| t.offline(&client, || ()));
    client.close().ok();
    let all: Vec<_> = std::iter::from_fn(|| statuses.recv().resolves()).collect();
    assert_eq!((all[0].generation > 0, all.last().unwrap().connections), (true, 42));
}

fn a_detached_session_is_taken_over_with_its_ephemeral_nodes(t: &Fixture) {
    let queued = t.client.create_with("/e", "", CreateMode::Ephemeral);
    let saved = t.client.detach().ok();
    queued.ok();
    assert_eq!(t.client.get_data("/").error().cause(), Some(&Cause::Detached));

    let heir = t.connect(t.config().resume(saved.clone()));
    assert_eq!((heir.session_id(), heir.status().cause), (Some(saved.id), Cause::Resumed));
    assert_eq!(heir.get_data("/e").ok().stat.ephemeral_owner, Some(saved.id));
    heir.close().ok();
    assert!(!t.exists("/e"));
}

fn resuming_with_a_wrong_password_or_after_a_close_reads_as_expired(t: &Fixture) {
    let (mut forged, closed) = (t.connect(t.config()).detach().ok(), t.client.saved_session());
    forged.password[0] ^= 1;
    t.client.close().ok();
    for saved in [forged, closed.unwrap()] {
        let heir = t.start(t.config().resume(saved));
        assert_eq!(heir.connected().fails(), ErrorKind::SessionExpired);
        assert_eq!(state_of(&heir, State::Expired).cause, t.target.expiry_cause());
    }
}

fn renew(t: &Fixture, client: &Client) {
    t.expire_unnoticed(client);
    t.proxy.heal();
    wait_until("a new session", || client.status().generation == 1);
    client.connected().ok();
}
