//! Our locks and those of Curator and kazoo, on the same nodes.

use zk_recipes::{Guard, Mutex, RwLock, Semaphore};
use zk_tests::{Feature, wait_until};

use crate::{
    foreign::{Foreign, Library, curator, kazoo},
    site::{Done, Site},
};

const TURNS: usize = 40;

/// Each side waits while the other holds, and takes over afterwards.
fn assert_exclusive<F>(site: &Site, peer: &Foreign, acquire: impl Fn() -> F)
where
    F: Future<Output = Guard> + Send + 'static,
{
    let watches = || site.client.stats().watches;
    let guard = acquire().done();
    let own_watches = watches();
    peer.contend();
    wait_until("the peer to yield", || site.is_waited_on());
    assert_eq!(peer.stage(), "waiting");
    guard.release().done().unwrap();
    peer.await_stage("held");

    let waiter = smol::spawn(acquire());
    wait_until("us to yield", || watches() > own_watches);
    site.client.sync("/").done().unwrap();
    assert!(!waiter.is_finished());
    peer.release();
    waiter.done().release().done().unwrap();
    assert_no_overlap(site, peer, acquire);
}

/// Both take turns as fast as they can. Inside, each makes a node that must not be there.
pub(crate) fn assert_no_overlap<F: Future>(site: &Site, peer: &Foreign, acquire: impl Fn() -> F) {
    let inside = format!("{}-inside", site.path);
    peer.ask("churn", &TURNS.to_string());
    let mut turns = 0;
    wait_until("both to have had their turns", || {
        for _ in 0..TURNS / 4 {
            let _held = acquire().done();
            site.client.create(&inside, "").done().expect("two holders");
            site.client.delete(&inside).done().unwrap();
            turns += 1;
        }
        turns >= TURNS && peer.stage() == "done"
    });
}

fn share_mutex(library: Library, kind: &str, adjust: fn(Mutex) -> Mutex) {
    let site = Site::persistent();
    let mutex = adjust(Mutex::new(&site.client, &site.path));
    assert_exclusive(&site, &library(kind, &site.path), || {
        let mutex = mutex.clone();
        async move { mutex.lock().await.unwrap() }
    });
}

#[test]
fn a_mutex_excludes_curators() {
    share_mutex(curator, "mutex", |mutex| mutex);
}

#[test]
fn a_mutex_excludes_a_kazoo_lock_that_knows_curators_marker() {
    share_mutex(kazoo, "patterned", |mutex| mutex);
}

#[test]
fn a_mutex_that_is_visible_to_kazoo_excludes_both_libraries_unmodified() {
    share_mutex(kazoo, "mutex", Mutex::visible_to_kazoo);
    share_mutex(curator, "mutex", Mutex::visible_to_kazoo);
}

#[test]
fn without_the_option_we_wait_for_plain_kazoo_but_it_does_not_wait_for_us() {
    let site = Site::persistent();
    let (mutex, peer) = (Mutex::new(&site.client, &site.path), kazoo("mutex", &site.path));
    peer.hold();
    assert!(mutex.try_lock().done().unwrap().is_none());
    peer.release();
    let _guard = mutex.lock().done().unwrap();
    assert!(peer.can_lock());
}

#[test]
fn a_directory_that_is_made_for_kazoo_outlasts_the_sweep() {
    let site = Site::new();
    let container = format!("{}-container", site.path);
    Mutex::new(&site.client, &site.path)
        .visible_to_kazoo()
        .lock()
        .done()
        .unwrap()
        .release()
        .done()
        .unwrap();
    Mutex::new(&site.client, &container).lock().done().unwrap().release().done().unwrap();
    let is_gone = || site.client.exists(&container).done().unwrap().is_none();
    wait_until("a sweep, if there are any", || is_gone() == Feature::Containers.is_available());
    assert!(site.client.exists(&site.path).done().unwrap().is_some());
}

fn share_read_write_lock(library: Library, adjust: fn(RwLock) -> RwLock) {
    let site = Site::persistent();
    let lock = adjust(RwLock::new(&site.client, &site.path));
    let (reader, writer) = (library("read", &site.path), library("write", &site.path));
    for peer in [&reader, &writer] {
        assert_exclusive(&site, peer, || {
            let lock = lock.clone();
            async move { lock.write().await.unwrap().into() }
        });
    }
    assert_exclusive(&site, &writer, || {
        let lock = lock.clone();
        async move { lock.read().await.unwrap() }
    });

    reader.hold();
    lock.try_read().done().unwrap().expect("readers share").release().done().unwrap();
    reader.release();

    let guard = lock.write().done().unwrap();
    writer.contend();
    wait_until("the peer to yield", || site.is_waited_on());
    let guard = guard.downgrade().done().unwrap();
    wait_until("the peer to yield again", || site.is_waited_on());
    assert_eq!(writer.stage(), "waiting");
    drop(guard);
    writer.release();

    let _guard = lock.read().done().unwrap();
    assert!(reader.can_lock() && !writer.can_lock());
}

#[test]
fn a_read_write_lock_is_shared_with_curator() {
    share_read_write_lock(curator, |lock| lock);
}

#[test]
fn a_read_write_lock_that_is_visible_to_kazoo_is_shared_with_both_libraries() {
    share_read_write_lock(kazoo, RwLock::visible_to_kazoo);
    share_read_write_lock(curator, RwLock::visible_to_kazoo);
}

#[test]
fn a_semaphore_is_shared_with_curator() {
    let site = Site::persistent();
    let (semaphore, peer) =
        (Semaphore::new(&site.client, &site.path, 1), curator("permit", &site.path));
    let await_waiter = || wait_until("a second lease", || site.children_of("/leases").len() == 2);
    let permit = semaphore.acquire().done().unwrap();
    peer.contend();
    await_waiter();
    assert!(semaphore.try_acquire().done().unwrap().is_none());
    assert_eq!(peer.stage(), "waiting");
    drop(permit);
    peer.await_stage("held");

    assert!(semaphore.try_acquire().done().unwrap().is_none());
    let waiting = semaphore.clone();
    let waiter = smol::spawn(async move { waiting.acquire().await.unwrap() });
    await_waiter();
    peer.release();
    drop(waiter.done());
    assert_no_overlap(&site, &peer, || async { semaphore.acquire().await.unwrap() });
}
