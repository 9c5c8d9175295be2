//! The queue, by itself and beside kazoo.

use zk_recipes::{Error, Hold, Queue};
use zk_smol::ErrorKind;
use zk_tests::{Fault, opcode};

use crate::{
    foreign::kazoo,
    site::{BRIEFLY, Done, Site, expire, lose_reply, proxied},
};

fn with_one_item(site: &Site) -> Queue {
    let queue = Queue::new(&site.client, &site.path);
    queue.put("job").done().unwrap();
    queue
}

#[test]
fn items_from_us_and_from_kazoo_come_by_priority_and_then_by_age() {
    let site = Site::new();
    let queue = Queue::new(&site.client, &site.path);
    kazoo("100", &site.path).ask("put", "c");
    queue.put("d").done().unwrap();
    queue.put_with_priority("b", 20).done().unwrap();
    kazoo("3", &site.path).ask("put", "a");
    let error = queue.put_with_priority("e", 1000).done().unwrap_err();
    assert_eq!(error.client_kind(), Some(ErrorKind::BadArguments));
    for expected in ["a", "b", "c", "d"] {
        let delivery = queue.try_take().done().unwrap().unwrap();
        assert_eq!(delivery.data().to_str(), Ok(expected));
        delivery.consume().done().unwrap();
    }
    assert!(queue.take_within(BRIEFLY).done().unwrap().is_none());
    assert_eq!((queue.count().done(), site.children_of("/taken").len()), (Ok(0), 0));
}

#[test]
fn we_and_kazoo_respect_each_others_claims() {
    let site = Site::new();
    let (queue, peer) = (with_one_item(&site), kazoo("item", &site.path));
    let first = queue.take().done().unwrap();
    queue.put("second").done().unwrap();
    peer.hold();
    let got = format!("{}-got", site.path);
    assert_eq!(site.client.get_data(&got).done().unwrap().data, "second");
    assert!(queue.try_take().done().unwrap().is_none());
    peer.release();

    site.client.delete(&got).done().unwrap();
    peer.contend();
    first.release().done().unwrap();
    peer.release();
    assert_eq!(site.client.get_data(&got).done().unwrap().data, "job");
    assert_eq!(queue.count().done(), Ok(0));
}

#[test]
fn an_item_goes_to_a_waiting_taker_when_its_first_takers_session_ends() {
    let (site, (_proxy, client)) = (Site::new(), proxied());
    let queue = with_one_item(&site);
    let first = Queue::new(&client, &site.path).take().done().unwrap();
    let taker = smol::spawn(async move { queue.take().await.unwrap() });
    expire(&client);
    let second = taker.done();
    assert_eq!((second.name(), second.state()), (first.name(), Hold::Held));
    zk_tests::wait_until("the loss", || first.state() == Hold::Lost);
    assert!(matches!(first.consume().done(), Err(Error::Lost { .. })));
    second.consume().done().unwrap();
}

#[test]
fn lost_replies_to_a_claim_and_to_a_consume_are_looked_into() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let queue = with_one_item(&site);
    let claim = lose_reply(&proxy, opcode::MULTI);
    let delivery = Queue::new(&client, &site.path).take().done().unwrap();
    let consume = lose_reply(&proxy, opcode::MULTI);
    delivery.consume().done().unwrap();
    assert!(claim.fired() && consume.fired());
    assert_eq!(queue.count().done(), Ok(0));
}

#[test]
fn a_release_whose_reply_is_lost_spares_the_next_takers_claim() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let queue = with_one_item(&site);
    let first = Queue::new(&client, &site.path).take().done().unwrap();
    proxy.on(|frame| frame.is_reply(opcode::DELETE), Fault::BlackHole);
    let release = smol::spawn(first.release());
    let second = queue.take().done().unwrap();
    proxy.cut();
    proxy.heal();
    release.done().unwrap();
    second.consume().done().unwrap();
}

#[test]
fn a_put_whose_reply_is_lost_is_not_repeated() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let queue = with_one_item(&site);
    lose_reply(&proxy, opcode::MULTI);
    let error = Queue::new(&client, &site.path).put("again").done().unwrap_err();
    assert_eq!(
        (error.client_kind(), queue.count().done()),
        (Some(ErrorKind::OutcomeUnknown), Ok(2))
    );
}

#[test]
fn consuming_an_item_that_someone_has_deleted_removes_its_claim() {
    let site = Site::new();
    let delivery = with_one_item(&site).take().done().unwrap();
    site.client.delete(&format!("{}/entries/{}", site.path, delivery.name())).done().unwrap();
    delivery.consume().done().unwrap();
    assert_eq!(site.children_of("/taken").len(), 0);
}
