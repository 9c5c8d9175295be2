//! What a guard says, and what it protects.

use zk_recipes::{Error, Hold, Mutex};
use zk_smol::{ErrorKind, Op, OpResult};
use zk_tests::{Direction, wait_until};

use crate::site::{Done, Site, proxied, short_lived};

#[test]
fn a_holder_that_is_cut_off_is_in_doubt_before_another_starts_and_then_lost() {
    let (site, (proxy, client)) = (Site::new(), short_lived());
    let guard = Mutex::new(&client, &site.path).lock().done().unwrap();
    let (rival, watched) = (Mutex::new(&site.client, &site.path), guard.tenure());
    let rival = smol::spawn(async move { (rival.lock().await.unwrap(), watched.is_held()) });
    proxy.partition();
    assert_ne!(guard.in_doubt().done(), Hold::Held);
    let (next, both_held) = rival.done();
    assert!(!both_held && next.token() > guard.token());
    assert_eq!(guard.settled().done(), Hold::Lost);

    proxy.heal();
    client.connected().done().unwrap();
    assert_eq!(guard.state(), Hold::Lost, "a new session revived it");
    assert!(matches!(guard.multi(&[]).done(), Err(Error::Lost { .. })));
    guard.release().done().unwrap();
}

#[test]
fn a_holder_holds_again_when_its_session_resumes() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let guard = Mutex::new(&client, &site.path).lock().done().unwrap();
    proxy.sever();
    assert_eq!((guard.in_doubt().done(), guard.held_until()), (Hold::InDoubt, None));
    proxy.heal();
    assert_eq!(guard.settled().done(), Hold::Held);
}

#[test]
fn a_node_that_was_deleted_during_a_disconnect_is_never_held_again() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let guard = Mutex::new(&client, &site.path).lock().done().unwrap();
    proxy.sever();
    guard.in_doubt().done();
    site.client.delete(guard.path()).done().unwrap();
    proxy.heal();
    assert_eq!(guard.settled().done(), Hold::Lost);
}

#[test]
fn a_write_to_the_holders_node_neither_ends_the_hold_nor_hides_a_deletion() {
    let (site, (_proxy, client)) = (Site::new(), proxied());
    let guard = Mutex::new(&client, &site.path).lock().done().unwrap();
    client.set_data(guard.path(), "__REVOKE__").done().unwrap();
    assert_eq!(guard.state(), Hold::Held);
    assert_eq!(guard.multi(&[]).done(), Ok(Vec::new()));
    assert_eq!(guard.state(), Hold::Held);
    site.client.delete(guard.path()).done().unwrap();
    guard.lost().done();
}

#[test]
fn losing_either_node_of_a_pair_loses_the_lock() {
    let site = Site::new();
    let guard = Mutex::new(&site.client, &site.path).visible_to_kazoo().lock().done().unwrap();
    let second = site.children().into_iter().find(|name| name.contains("__lock__")).unwrap();
    site.client.delete(&format!("{}/{second}", site.path)).done().unwrap();
    assert_eq!(guard.state(), Hold::Lost);
    guard.release().done().unwrap();
    assert_eq!(site.children(), [""; 0]);
}

#[test]
fn the_server_refuses_a_guarded_multi_from_a_holder_that_has_not_heard_of_its_loss() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let guard = Mutex::new(&client, &site.path).lock().done().unwrap();
    let resource = format!("{}-resource", site.path);
    proxy.black_hole(Direction::ToClient);
    site.client.delete(guard.path()).done().unwrap();
    assert_eq!(guard.state(), Hold::Held);
    let write = guard.multi(&[Op::create(&resource, "")]);
    proxy.heal();
    assert_eq!(write.done(), Err(Error::Lost { path: guard.path().into() }));
    assert_eq!(site.client.exists(&resource).done(), Ok(None));
}

#[test]
fn a_guarded_multi_numbers_results_and_errors_as_the_caller_does() {
    let site = Site::new();
    let guard = Mutex::new(&site.client, &site.path).lock().done().unwrap();
    let present = Op::check_exists(&site.path);
    assert_eq!(guard.multi(std::slice::from_ref(&present)).done(), Ok(vec![OpResult::Checked]));
    let Err(Error::Client(error)) = guard.multi(&[present, Op::delete("/absent")]).done() else {
        panic!("a missing node passed, or was taken for the lock's");
    };
    assert_eq!((error.kind(), error.op_index()), (ErrorKind::NoNode, Some(1)));
}

#[test]
fn a_tenure_is_lost_before_its_guards_node_is_deleted() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let guard = Mutex::new(&client, &site.path).lock().done().unwrap();
    let tenure = guard.tenure();
    proxy.black_hole(Direction::ToClient);
    drop(guard);
    assert_eq!(tenure.state(), Hold::Lost);
    wait_until("the release", || site.children().is_empty());
}
