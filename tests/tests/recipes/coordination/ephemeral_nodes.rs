//! Ephemeral nodes that share a name within one client, or have lost it.

use futures_lite::future::poll_once;
use zk_recipes::{EphemeralNode, Error, Hold, Mutex, NodeName, Parents, Queue, Registration};
use zk_smol::{ErrorKind, Op};
use zk_tests::{Fault, opcode, wait_until};

use crate::site::{Done, Site, expire, proxied, short_lived};

#[test]
fn a_lost_node_that_is_kept_neither_blocks_its_name_nor_removes_its_successor() {
    let site = Site::new();
    let create = || EphemeralNode::create(&site.client, NodeName::exact(&site.path), "").done();
    let first = create().unwrap();
    let owner = site.client.session_id();
    assert_eq!(create().unwrap_err(), Error::NameTaken { path: site.path.clone(), owner });
    site.client.delete(&site.path).done().unwrap();
    let second = create().unwrap();
    first.release().done().unwrap();
    assert_eq!(second.tenure().done().unwrap().state(), Hold::Held);
}

#[test]
fn an_item_is_taken_again_while_its_lost_delivery_is_kept() {
    let (site, (_proxy, client)) = (Site::new(), short_lived());
    let queue = Queue::new(&client, &site.path);
    queue.put("job").done().unwrap();
    let expired = queue.take().done().unwrap();
    expire(&client);
    let deleted = queue.take().done().unwrap();
    client.delete(&site.below(&format!("/taken/{}", deleted.name()))).done().unwrap();
    let last = queue.try_take().done().unwrap().unwrap();
    for lost in [expired, deleted] {
        assert!(matches!(lost.consume().done(), Err(Error::Lost { .. })));
    }
    last.consume().done().unwrap();
}

#[test]
fn giving_up_one_node_of_a_protected_name_spares_the_other() {
    let (site, client) = (Site::persistent(), Site::new().client);
    let name = NodeName::protected(&site.below("/n-"));
    let first = EphemeralNode::create(&client, name.clone(), "").done().unwrap();
    poll_once(EphemeralNode::create(&client, name.clone(), "")).done();
    let last = EphemeralNode::create(&client, name, "").done().unwrap();
    assert_eq!([first.sequence(), last.sequence()], [Some(0), Some(2)]);
    site.await_children(2);
    assert!(first.tenure().done().unwrap().is_held());
}

#[test]
fn a_member_in_doubt_cannot_write_past_a_rival_that_has_its_name() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let member = Registration::start(&client, &site.path, "", Parents::Persistent);
    let tenure = member.tenure().done().unwrap();
    proxy.sever();
    wait_until("doubt", || !tenure.is_held());
    site.client.delete(&site.path).done().unwrap();
    site.client.create(&site.path, "rival").done().unwrap();
    let write = tenure.multi(&[Op::set_data(&site.path, "stale")]);
    proxy.heal();
    assert_eq!(write.done().unwrap_err().client_kind(), Some(ErrorKind::NotSent));
    assert_eq!(tenure.settled().done(), Hold::Lost);
    assert_eq!(site.client.get_data(&site.path).done().unwrap().data, "rival");
}

#[test]
fn a_lock_below_the_clients_own_ephemeral_node_fails() {
    let site = Site::new();
    let _node =
        EphemeralNode::create(&site.client, NodeName::exact(&site.path), "").done().unwrap();
    let error = Mutex::new(&site.client, &site.path).lock().done().unwrap_err();
    assert_eq!(error.client_kind(), Some(ErrorKind::NoChildrenForEphemerals));
}

#[test]
fn a_number_that_comes_again_while_its_last_removal_is_unconfirmed_is_recognised() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let name = NodeName::sequential(&site.below("/n-")).parents(Parents::Persistent);
    let first = EphemeralNode::create(&client, name.clone(), "").done().unwrap();
    let unconfirmed = proxy.on(|frame| frame.is_reply(opcode::DELETE), Fault::BlackHole);
    drop(first);
    unconfirmed.wait();
    // As the sweep of a container does, this starts the numbers again.
    site.client.delete(&site.path).done().unwrap();
    site.client.create(&site.path, "").done().unwrap();
    let second = smol::spawn(async move { EphemeralNode::create(&client, name, "").await });
    site.await_children(1);
    proxy.cut();
    proxy.heal();
    let second = second.done().unwrap();
    assert_eq!((second.sequence(), site.children().len()), (Some(0), 1));
}

#[test]
fn a_node_whose_stat_was_never_seen_is_not_mistaken_for_a_later_one_of_its_number() {
    for is_given_up in [true, false] {
        let (site, (proxy, client)) = (Site::new(), proxied());
        // Its container is made in the same multi, whose reply has no stat. The watch's reply has.
        let name = NodeName::sequential(&site.below("/n-"));
        let stat = proxy.on(|frame| frame.is_reply(opcode::GET_CHILDREN2), Fault::BlackHole);
        let first = EphemeralNode::create(&client, name.clone(), "").done().unwrap();
        stat.wait();
        let anew = [Op::delete(first.path()), Op::delete(&site.path), Op::create(&site.path, "")];
        site.client.multi(&anew).done().unwrap();
        let (removal, first) = match is_given_up {
            true => (Some(first.release()), None),
            false => (None, Some(first)),
        };
        let second = smol::spawn(async move { EphemeralNode::create(&client, name, "").await });
        site.await_children(1);
        proxy.cut();
        proxy.heal();
        let second = second.done().unwrap();
        if let Some(first) = first {
            assert!(matches!(first.tenure().done(), Err(Error::Lost { .. })));
            first.release().done().unwrap();
        }
        removal.into_iter().for_each(|removal| removal.done().unwrap());
        assert_eq!((second.sequence(), site.children().len()), (Some(0), 1));
    }
}
