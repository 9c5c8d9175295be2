//! ACLs and credentials.

use zk_client::{Acl, Client, CreateMode, Credential, ErrorKind, Op, Perms, State};
use zk_tests::{Direction, Fault, opcode};

use crate::rig::{Expect, ExpectResult, Fixture, Seen, assert_seen_if_set, cases, state_of};

cases![
    acls_are_read_and_replaced_by_version,
    an_ip_entry_may_name_a_network_from_3_5_on,
    each_permission_allows_its_operation_and_no_other,
    invalid_acls_are_refused_here_or_by_the_server,
    a_configured_credential_is_in_force_from_the_first_request,
    an_added_credential_serves_the_requests_behind_it,
    a_wrong_password_is_just_another_identity,
    who_am_i_lists_each_identity: WhoAmI,
    the_default_acl_goes_to_nodes_that_name_none,
    a_rejected_credential_fails_the_connect,
    a_credential_rejected_later_ends_the_session,
    credentials_come_before_the_restore_and_waiting_requests: Resume,
    a_link_that_drops_during_authentication_is_retried,
    secrets_stay_out_of_debug_output_and_errors,
];

const PASSWORD: &str = "hunter2-secret";
/// The id that servers derive from [`bob`].
const BOB_ID: &str = "bob:XVkvgHXkErbEewc7kTmi18017Jw=";

fn acls_are_read_and_replaced_by_version(t: &Fixture) {
    t.create(&["/a"]);
    assert_eq!(t.client.get_acl("/a").ok().0, Acl::OPEN);
    let acl = [Acl::anyone(Perms::READ | Perms::ADMIN), Acl::new(Perms::WRITE, "digest", BOB_ID)];
    assert_eq!(t.client.set_acl_if("/a", &acl, 1).fails(), ErrorKind::BadVersion);
    let stat = t.client.set_acl_if("/a", &acl, 0).ok();
    assert_eq!((stat.aversion, stat.version), (1, 0));
    assert_eq!(t.client.get_acl("/a").ok(), (acl.to_vec(), stat));
    assert_eq!(t.client.set_acl("/a", Acl::OPEN).ok().aversion, 2);
}

fn an_ip_entry_may_name_a_network_from_3_5_on(t: &Fixture) {
    for (path, id, since) in [("/host", "127.0.0.1", [3, 4]), ("/network", "127.0.0.0/8", [3, 5])] {
        let acl = [Acl::new(Perms::READ, "ip", id)];
        let create = t.client.create_with(path, "", CreateMode::Persistent.with_acl(&acl));
        if t.target.is_before(since) || t.target.is_keeper() {
            assert_eq!(create.fails(), ErrorKind::InvalidAcl);
        } else {
            create.ok();
            assert_eq!(t.client.get_acl(path).ok().0, acl);
            assert_eq!(t.client.set_data(path, "").fails(), ErrorKind::NoAuth);
        }
    }
}

fn each_permission_allows_its_operation_and_no_other(t: &Fixture) {
    let all = [Perms::READ, Perms::WRITE, Perms::CREATE, Perms::DELETE, Perms::ADMIN];
    for granted in all {
        let path = format!("/{}", granted.bits());
        t.create(&[&path, &format!("{path}/old")]);
        t.other.set_acl(&path, &[Acl::anyone(granted)]).ok();
        let outcomes = [
            t.client.get_data(&path).resolves().map(drop),
            t.client.set_data(&path, "").resolves().map(drop),
            t.client.create(&format!("{path}/new"), "").resolves().map(drop),
            t.client.delete(&format!("{path}/old")).resolves(),
            t.client.set_acl(&path, Acl::OPEN).resolves().map(drop),
        ];
        let expected = all.map(|needed| (needed != granted).then_some(ErrorKind::NoAuth));
        assert_eq!(outcomes.map(|outcome| outcome.err().map(|error| error.kind())), expected);
    }
}

fn invalid_acls_are_refused_here_or_by_the_server(t: &Fixture) {
    for acl in [
        &[][..],
        &[Acl::new(Perms::ALL, "world", "someone")],
        &[Acl::new(Perms::ALL, "digest", "no-colon")],
        &[Acl::new(Perms::ALL, "ip", "localhost")],
        &[Acl::new(Perms::ALL, "no-such-scheme", "x")],
        Acl::CREATOR_ALL,
    ] {
        let create = t.client.create_with("/a", "", CreateMode::Persistent.with_acl(acl));
        assert_eq!(create.fails(), ErrorKind::InvalidAcl, "{acl:?}");
        assert_eq!(t.client.set_acl("/", acl).fails(), ErrorKind::InvalidAcl, "{acl:?}");
    }
}

fn a_configured_credential_is_in_force_from_the_first_request(t: &Fixture) {
    create_for_bob(t, "/secret");
    let client = t.start(t.config().auth(bob()));
    assert_eq!(client.get_acl("/secret").ok().0, [Acl::new(Perms::ALL, "digest", BOB_ID)]);
    assert_eq!(t.client.get_data("/secret").fails(), ErrorKind::NoAuth);
}

fn an_added_credential_serves_the_requests_behind_it(t: &Fixture) {
    create_for_bob(t, "/secret");
    let (added, read) = (t.client.add_auth(bob()), t.client.get_data("/secret"));
    assert_eq!(read.ok().data, "for bob");
    added.ok();
}

fn a_wrong_password_is_just_another_identity(t: &Fixture) {
    create_for_bob(t, "/secret");
    t.client.add_auth(Credential::digest("bob", "wrong")).ok();
    assert_eq!(t.client.get_data("/secret").fails(), ErrorKind::NoAuth);
    assert_eq!(t.client.state(), State::Connected);
}

fn who_am_i_lists_each_identity(t: &Fixture) {
    assert_eq!(identities(&t.client), ["ip:127.0.0.1"]);
    t.client.add_auth(bob()).ok();
    t.client.add_auth(Credential::digest("eve", "x")).ok();
    assert_eq!(identities(&t.client), ["digest:bob", "digest:eve", "ip:127.0.0.1"]);
}

fn the_default_acl_goes_to_nodes_that_name_none(t: &Fixture) {
    let client = t.connect(t.config().default_acl(Acl::READ_ONLY));
    client.create("/plain", "").ok();
    client.multi(&[Op::create("/multi", "")]).ok();
    client.create_with("/named", "", CreateMode::Persistent.with_acl(Acl::OPEN)).ok();
    client.with_default_acl(Acl::OPEN).unwrap().create("/view", "").ok();
    let acls = ["/plain", "/multi", "/named", "/view"].map(|path| t.other.get_acl(path).ok().0);
    assert_eq!(acls, [Acl::READ_ONLY, Acl::READ_ONLY, Acl::OPEN, Acl::OPEN]);
}

fn a_rejected_credential_fails_the_connect(t: &Fixture) {
    let client = t.start(t.config().auth(Credential::new("no-such-scheme", "x")));
    assert_eq!(client.connected().fails(), ErrorKind::AuthFailed);
    assert!(state_of(&client, State::AuthFailed).is_final);
}

fn a_credential_rejected_later_ends_the_session(t: &Fixture) {
    let (_, watch) = t.client.watch_exists("/a").ok();
    let rejected = t.client.add_auth(Credential::new("no-such-scheme", "x"));
    assert_eq!((rejected.fails(), watch.fails()), (ErrorKind::AuthFailed, ErrorKind::AuthFailed));
    assert_eq!(t.client.get_data("/").fails(), ErrorKind::AuthFailed);
    assert!(state_of(&t.client, State::AuthFailed).is_final);
}

fn credentials_come_before_the_restore_and_waiting_requests(t: &Fixture) {
    create_for_bob(t, "/secret");
    t.client.add_auth(bob()).ok();
    let (_, mut one_shot) = t.client.watch_data("/secret").ok();
    let mut persistent = t.persistent_watch(&t.client, "/secret");
    let read = t.offline(&t.client, || {
        t.proxy.record();
        t.client.get_data("/secret")
    });
    assert_eq!(read.ok().data, "for bob");
    let requests = t.proxy.frames().into_iter().filter(|f| f.direction == Direction::ToServer);
    let opcodes: Vec<_> = requests.filter_map(|frame| frame.opcode).collect();
    let restore = if persistent.is_some() { opcode::SET_WATCHES2 } else { opcode::SET_WATCHES };
    assert_eq!(opcodes[..2], [opcode::AUTH, restore]);

    t.other.set_data("/secret", "changed").ok();
    t.catch_up();
    assert_eq!(one_shot.seen(), ["DataChanged /secret"]);
    assert_seen_if_set(&mut persistent, &["Gap", "DataChanged /secret"]);
}

fn a_link_that_drops_during_authentication_is_retried(t: &Fixture) {
    create_for_bob(t, "/secret");
    for fault in [Fault::CutBefore, Fault::CutAfter, Fault::LoseReply] {
        let cut = t.proxy.on(|frame| frame.is_request(opcode::AUTH), fault);
        let client = t.connect(t.config().auth(bob()));
        assert!(cut.fired());
        assert_eq!(client.get_data("/secret").ok().data, "for bob");
    }
}

fn secrets_stay_out_of_debug_output_and_errors(t: &Fixture) {
    let session = t.client.saved_session().unwrap();
    let config = t.config().auth(bob()).auth(Credential::new("no-such-scheme", PASSWORD));
    let rejected = t.start(config.clone());
    let error = rejected.connected().error();
    let password_as_id = [Acl::new(Perms::ALL, "digest", format!("bob:{PASSWORD}"))];
    let acl_error = t.client.set_acl("/", &password_as_id).error();
    let config = config.resume(session.clone());
    let shown = format!("{config:?} {session:?} {rejected:?} {error} {error:?} {acl_error:?}");
    let shown = format!("{shown} {:?} {:?}", t.client, t.client.status());
    for secret in [PASSWORD.as_bytes(), &session.password] {
        assert!(!shown.contains(&*String::from_utf8_lossy(secret)), "{shown}");
        assert!(!shown.contains(format!("{secret:?}").trim_matches(['[', ']'])), "{shown}");
    }
}

fn bob() -> Credential {
    Credential::digest("bob", PASSWORD)
}

fn create_for_bob(t: &Fixture, path: &str) {
    t.other.add_auth(bob()).ok();
    t.other.create_with(path, "for bob", CreateMode::Persistent.with_acl(Acl::CREATOR_ALL)).ok();
}

fn identities(client: &Client) -> Vec<String> {
    let all = client.who_am_i().ok();
    let mut texts: Vec<_> = all.iter().map(|id| format!("{}:{}", id.scheme, id.user)).collect();
    texts.sort();
    texts
}
