//! A node that outlives sessions.

use zk_recipes::{Error, Parents, Presence, Registration};
use zk_smol::{Acl, Client, ErrorKind, Node};
use zk_tests::{opcode, wait_for};

use crate::{
    foreign::curator,
    site::{Done, Site, expire, lose_create_reply, proxied, proxied_with, short_lived, text},
};

fn registered(site: &Site, client: &Client) -> Registration {
    let node = Registration::start(client, &site.path, "first", Parents::Persistent);
    node.registered().done().unwrap();
    node
}

/// Waits for a node that was created after `earlier`.
fn successor(site: &Site, earlier: &Node) -> Node {
    let is_new = |node: &Node| node.stat.czxid > earlier.stat.czxid;
    wait_for("a new node", || site.client.get_data(&site.path).done().ok().filter(is_new))
}

fn read(site: &Site) -> Node {
    site.client.get_data(&site.path).done().unwrap()
}

#[test]
fn it_comes_back_with_its_latest_data_after_a_deletion_and_after_an_expiry() {
    let (site, (_proxy, client)) = (Site::new(), short_lived());
    let node = registered(&site, &client);
    node.set_data("latest").done().unwrap();
    let first = read(&site);
    site.client.delete(&site.path).done().unwrap();
    let second = successor(&site, &first);
    expire(&client);
    let third = successor(&site, &second);
    assert_eq!([&first, &second, &third].map(|node| text(&node.data)), ["latest"; 3]);
    assert_ne!(third.stat.ephemeral_owner, second.stat.ephemeral_owner);
    node.close().done().unwrap();
    assert_eq!(site.client.exists(&site.path).done(), Ok(None));
}

#[test]
fn a_lost_reply_or_a_reconnect_does_not_make_it_flicker() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let lost = lose_create_reply(&proxy);
    let node = registered(&site, &client);
    assert!(lost.fired());
    let before = read(&site);
    proxy.sever();
    assert_eq!(node.changed_from(&Presence::Registered).done(), Presence::Pending);
    proxy.heal();
    node.registered().done().unwrap();
    assert_eq!(read(&site), before);
}

#[test]
fn a_new_session_waits_for_the_node_of_the_old_one_to_go() {
    let (site, (proxy, client)) = (Site::new(), short_lived());
    let node = registered(&site, &client);
    let (old, session) = (read(&site), client.saved_session().unwrap());
    // Another handle keeps the old session alive, while this client gives it up for lost.
    proxy.sever();
    let (_other_proxy, keeper) = proxied_with(|config| config.resume(session));
    wait_for("the local expiry", || (client.status().generation > 0).then_some(()));
    proxy.record();
    proxy.heal();
    proxy.wait_for_frame(|frame| frame.is_reply(opcode::EXISTS));
    assert_eq!((node.presence(), read(&site)), (Presence::Pending, old));

    keeper.close().done().unwrap();
    node.registered().done().unwrap();
    assert_eq!(read(&site).stat.ephemeral_owner, client.session_id());
}

#[test]
fn curators_node_of_the_same_name_is_a_conflict_and_is_left_alone() {
    let site = Site::new();
    let theirs = curator("node", &site.path);
    theirs.hold();
    let (before, path) = (read(&site), site.path.clone());
    let start = || Registration::start(&site.client, &site.path, "ours", Parents::Persistent);
    let node = start();
    let taken = Error::NameTaken { path, owner: before.stat.ephemeral_owner };
    assert_eq!(node.registered().done(), Err(taken));
    node.close().done().unwrap();
    assert_eq!(read(&site), before);

    let node = start();
    theirs.release();
    node.registered_once_free().done().unwrap();
    assert_eq!(read(&site).data, "ours");
}

#[test]
fn refused_data_costs_only_its_call_and_a_refused_create_ends_it() {
    let site = Site::new();
    let node = registered(&site, &site.client);
    let error = node.set_data(vec![0; 1 << 20]).done().unwrap_err();
    assert_eq!(error.client_kind(), Some(ErrorKind::RequestTooLarge));
    node.registered().done().unwrap();
    assert_eq!(read(&site).data, "first");

    let closed = Site::persistent();
    closed.client.set_acl(&closed.path, Acl::READ_ONLY).done().unwrap();
    let node = Registration::start(&closed.client, &closed.below("/a"), "", Parents::Persistent);
    assert_eq!(node.registered().done().unwrap_err().client_kind(), Some(ErrorKind::NoAuth));
    assert!(matches!(node.presence(), Presence::Ended(_)));
}
