//! Where ClickHouse Keeper differs from ZooKeeper, on the model's imitation of it.

use std::slice;

use zk_client::{Acl, Cause, CreateMode, DigestMd5, ErrorKind, Op, Perms, State, WatchMode};
use zk_recipes::{Mutex, TreeCache};
use zk_tests::opcode;

use crate::rig::{Expect, ExpectResult, Fixture, Seen, cases, state_of};

cases![
    a_lost_connection_is_an_expiry_and_the_old_sessions_nodes_outlast_it,
    a_lock_on_a_new_path_is_taken_in_the_first_session,
    a_cache_is_refused_since_recursive_watches_name_the_wrong_node,
    a_persistent_watch_may_hear_of_one_change_twice,
    an_acl_that_would_lose_entries_is_refused,
    a_sasl_login_fails_with_its_cause,
];

fn a_lost_connection_is_an_expiry_and_the_old_sessions_nodes_outlast_it(t: &Fixture) {
    t.client.create_with("/e", "", CreateMode::Ephemeral).ok();
    let (_, watch) = t.client.watch_data("/e").ok();
    t.proxy.cut();
    assert_eq!(watch.fails(), ErrorKind::SessionExpired);
    assert_eq!(state_of(&t.client, State::Expired).cause, Cause::NotResumable);
    assert!(t.exists("/e"));
}

fn a_lock_on_a_new_path_is_taken_in_the_first_session(t: &Fixture) {
    let guard = Mutex::new(&t.client, "/locks/new").lock().resolves().unwrap();
    assert!(guard.is_held() && t.exists(guard.path()));
    assert_eq!(t.proxy.links_accepted(), 1);
}

fn a_cache_is_refused_since_recursive_watches_name_the_wrong_node(t: &Fixture) {
    let error = TreeCache::start(&t.client, "/").loaded().resolves().unwrap_err();
    assert_eq!(error.client_kind(), Some(ErrorKind::Unimplemented));
    assert!(error.to_string().contains("recursive watch"), "{error}");
    assert!(t.sent(opcode::ADD_WATCH).is_empty());
}

fn a_persistent_watch_may_hear_of_one_change_twice(t: &Fixture) {
    let (_, mut one_shot) = t.client.watch_exists("/a").ok();
    let mut persistent = t.client.add_watch("/a", WatchMode::Persistent).ok();
    t.client.multi(&[Op::create("/a", ""), Op::set_data("/a", ""), Op::delete("/a")]).ok();
    assert_eq!(one_shot.seen(), ["Created /a"]);
    let expected = ["Created /a", "Created /a", "DataChanged /a", "Deleted /a", "Deleted /a"];
    assert_eq!(persistent.seen(), expected);
}

fn an_acl_that_would_lose_entries_is_refused(t: &Fixture) {
    let reader = Acl::anyone(Perms::READ | Perms::ADMIN);
    t.client.create_with("/a", "", CreateMode::Persistent.with_acl(slice::from_ref(&reader))).ok();
    for dropped in [Acl::anyone(Perms::ALL), Acl::ip(Perms::ALL, "127.0.0.1")] {
        let acl = [dropped, reader.clone()];
        let by_default = t.client.with_default_acl(&acl).unwrap();
        for error in [
            t.client.create_with("/b", "", CreateMode::Persistent.with_acl(&acl)).error(),
            t.client.set_acl("/a", &acl).error(),
            by_default.create("/b", "").error(),
            by_default.multi(&[Op::create("/b", "")]).error(),
        ] {
            assert_eq!(error.kind(), ErrorKind::Unimplemented);
            assert!(error.to_string().contains("Keeper would drop entries"), "{error}");
        }
    }
    assert_eq!(t.client.get_acl("/a").ok().0, [reader]);
    assert!(!t.exists("/b"));
}

fn a_sasl_login_fails_with_its_cause(t: &Fixture) {
    let error = t.start(t.config().sasl(DigestMd5::new("bob", "secret"))).connected().error();
    assert_eq!(error.kind(), ErrorKind::AuthFailed);
    assert!(error.to_string().contains("lacks it"), "{error}");
}
