//! What the recipes do about their neighbours, about damage, and about a server with a low limit.

use std::time::Duration;

use zk_recipes::{
    Counter, Discovery, DoubleBarrier, Error, Feed, Group, Hold, Instance, Mutex, Parents, Queue,
    Registration, Semaphore, delete_tree,
};
use zk_smol::ErrorKind;
use zk_tests::{Feature, Release, Server, Setup, needs, wait_until};

use crate::site::{Done, Site, UNREADABLE, await_roster, connect};

#[test]
fn a_recipes_own_directories_are_swept_and_the_data_above_them_is_not() {
    let site = Site::new();
    let client = &site.client;
    let lock = Mutex::new(client, &site.below("/a/lock")).lock().done().unwrap();
    let permit = Semaphore::new(client, &site.below("/b/permits"), 1).acquire().done().unwrap();
    let round = DoubleBarrier::new(client, &site.below("/c/round"), 1);
    let entrant = round.enter_within(Duration::ZERO).done().unwrap().unwrap();
    let instance = Discovery::new(client, &site.below("/d")).register(&Instance::new("s", "i"));
    instance.as_ref().unwrap().registered().done().unwrap();
    let above = ["/a", "/b", "/c", "/d"];
    let counters = above.map(|path| Counter::int64(client, &site.below(path)));
    counters.iter().for_each(|counter| counter.set(7).done().unwrap());

    drop((lock, permit, entrant, instance));
    if !Feature::Containers.is_available() {
        wait_until("the lock's release", || site.children_of("/a/lock").is_empty());
        let left = above.map(|path| site.children_of(path));
        return assert_eq!(left, [["lock"], ["permits"], ["round"], ["s"]]);
    }
    wait_until("the sweep", || above.iter().all(|path| site.children_of(path).is_empty()));
    // Two levels more take the sweep long enough to have removed any container above.
    drop(Semaphore::new(client, &site.below("/clock"), 1).acquire().done());
    site.await_children(above.len());
    assert_eq!(counters.map(|counter| counter.get().done().unwrap()), [7; 4]);
}

#[test]
fn a_write_that_the_server_hangs_up_on_is_given_up_with_its_cause() {
    let server = Server::start_with(&Setup::default().property("jute.maxbuffer", "65536"));
    let (client, large) = (connect(server.hosts()), "x".repeat(100_000));
    let feed = Feed::open_or_create(&client, "/feed", 10).done().unwrap();
    let node = Registration::start(&client, "/small", "kept", Parents::Persistent);
    node.registered().done().unwrap();
    let refusals = [
        feed.publish(&large).done().map(drop),
        node.set_data(&large).done(),
        Registration::start(&client, "/large", &large, Parents::Persistent).registered().done(),
        Mutex::new(&client, "/lock").with_id(&large).lock().done().map(drop),
    ];
    for error in refusals.map(Result::unwrap_err) {
        assert_eq!(error.client_kind(), Some(ErrorKind::RequestTooLarge));
        assert!(error.to_string().contains("max_request_frame"), "{error}");
    }
    assert_eq!(feed.publish("small").done().unwrap().index(), 1);
    assert_eq!(client.get_data("/small").done().unwrap().data, "kept");
}

#[test]
fn publishing_goes_on_whichever_value_was_deleted_by_hand() {
    for index in 0..3 {
        let site = Site::new();
        let feed = Feed::open_or_create(&site.client, &site.path, 3).done().unwrap();
        let end = feed.publish_all(["a", "b", "c"]).done().unwrap().to_string();
        let log = format!("/{}", &end[..16]);
        site.client.delete(&site.below(&format!("{log}/{index:020}"))).done().unwrap();
        assert_eq!([(); 4].map(|()| feed.publish("x").done().unwrap().index()), [4, 5, 6, 7]);
        assert_eq!(site.children_of(&log).len(), 3);
    }
}

#[test]
fn an_item_that_may_not_be_read_does_not_block_the_queue() {
    let site = Site::new();
    let queue = Queue::new(&site.client, &site.path);
    queue.put("open").done().unwrap();
    let urgent = site.below("/entries/entry-000-0000000009");
    site.client.create_with(&urgent, "", UNREADABLE).done().unwrap();
    assert_eq!(*queue.take().done().unwrap().data(), "open");
}

#[test]
fn a_guard_is_not_held_once_its_client_has_seen_a_write_and_a_deletion() {
    let site = Site::new();
    let guard = Mutex::new(&site.client, &site.path).lock().done().unwrap();
    drop(site.client.set_data(guard.path(), "__REVOKE__"));
    site.client.delete(guard.path()).done().unwrap();
    assert_ne!(guard.state(), Hold::Held);
    assert!(matches!(guard.multi(&[]).done(), Err(Error::Lost { .. })));
}

#[test]
fn a_roster_forgets_an_unreadable_member_that_has_left() {
    needs([3, 6], || {
        for &release in Release::all() {
            let server = Server::shared_on(release);
            let client = connect(server.hosts()).chroot(&server.subtree("roster")).unwrap();
            client.create_with("/secret", "", UNREADABLE).done().unwrap();
            let mut rosters = Group::new(&client, "/").watch();
            assert_eq!(rosters.recv().done().unwrap().skipped.len(), 1);
            client.delete("/secret").done().unwrap();
            await_roster(&mut rosters, |roster| roster.skipped.is_empty());
        }
    });
}

#[test]
fn deleting_the_tree_of_a_chroot_keeps_the_chroot() {
    let site = Site::new();
    site.plant(&["/a", "/a/b"]);
    assert_eq!(delete_tree(&site.rooted(&site.client), "/").done(), Ok(2));
    assert_eq!(site.client.exists(&site.path).done().unwrap().unwrap().num_children, 0);
}
