//! The tree cache. `tests/large_cache.rs` has it at full size.

use zk_recipes::{CacheEvent, CacheEvents, CacheState, TreeCache};
use zk_smol::{Acl, Client, ErrorKind, Op};
use zk_tests::{Fault, Release, Server, needs, opcode, wait_until};

use crate::site::{
    Done, Site, UNREADABLE, connect, expire, proxied, proxied_with, short_lived, text,
};

fn loaded(site: &Site, client: &Client) -> (TreeCache, CacheEvents) {
    let cache = TreeCache::start(&site.rooted(client), "/");
    cache.loaded().done().unwrap();
    let (_, events) = cache.subscribe();
    (cache, events)
}

#[track_caller]
fn next(events: &mut CacheEvents) -> String {
    match events.recv().done().unwrap() {
        CacheEvent::Created { path, new } => format!("+{path}={}", text(&new.data)),
        CacheEvent::Updated { path, old, new } => {
            format!("{path}: {} to {}", text(&old.data), text(&new.data))
        }
        CacheEvent::Deleted { path, old } => format!("-{path}={}", text(&old.data)),
        CacheEvent::Unreadable { path, error } => format!("{path}: {:?}", error.kind()),
        CacheEvent::NoLongerUnreadable { path } => format!("{path}: no longer"),
        signal => format!("{signal:?}"),
    }
}

fn paths(cache: &TreeCache) -> Vec<String> {
    cache.snapshot().iter().map(|(path, _)| path).collect()
}

#[test]
fn a_missing_root_is_an_empty_cache_and_changes_come_with_old_and_new_values() {
    needs([3, 6], || {
        let site = Site::new();
        let ((cache, mut events), writer) =
            (loaded(&site, &site.client), site.rooted(&site.client));
        let before = cache.snapshot();
        site.plant(&["/a", "/a/x"]);
        assert_eq!([(); 3].map(|()| next(&mut events)), ["+/=", "+/a=/a", "+/a/x=/a/x"]);
        writer.set_data("/a", "new").done().unwrap();
        assert_eq!(next(&mut events), "/a: /a to new");
        writer.multi(&[Op::delete("/a/x"), Op::delete("/a")]).done().unwrap();
        assert_eq!([(); 2].map(|()| next(&mut events)), ["-/a/x=/a/x", "-/a=new"]);
        assert_eq!((paths(&cache), before.len()), (vec!["/".into()], 0));
    });
}

/// The new nodes have the versions and child versions of the old, which `CuratorCache` goes by.
#[test]
fn a_branch_that_was_replaced_during_an_outage_is_noticed() {
    needs([3, 6], || {
        for is_expired in [false, true] {
            let (site, (proxy, client)) = (Site::new(), short_lived());
            site.plant(&["/a", "/a/x"]);
            let (cache, mut events) = loaded(&site, &client);
            proxy.sever();
            assert_eq!((&*next(&mut events), cache.state()), ("Stale", CacheState::Stale));
            if is_expired {
                expire(&client);
            }
            let swap = [
                Op::delete("/a/x"),
                Op::delete("/a"),
                Op::create("/a", "2"),
                Op::create("/a/y", "2"),
            ];
            site.rooted(&site.client).multi(&swap).done().unwrap();
            assert_eq!(cache.get("/a").unwrap().data, "/a");
            proxy.heal();
            let seen = [(); 5].map(|()| next(&mut events));
            assert_eq!(seen, ["-/a/x=/a/x", "-/a=/a", "+/a=2", "+/a/y=2", "InSync"]);
        }
    });
}

#[test]
fn a_node_that_goes_between_the_listing_and_its_read_counts_as_done() {
    needs([3, 6], || {
        let (site, (proxy, client)) = (Site::new(), proxied());
        site.plant(&["/a", "/b", "/c"]);
        // An old server would never be sent the request that is to be held.
        client.multi_read(&[]).done().unwrap();
        let held = proxy.on(|frame| frame.is_request(opcode::MULTI_READ), Fault::BlackHole);
        let cache = TreeCache::start(&site.rooted(&client), "/");
        assert!(held.wait().contains(site.below("/b")));
        site.client.delete(&site.below("/b")).done().unwrap();
        assert_eq!(cache.state(), CacheState::Loading);
        proxy.heal();
        cache.loaded().done().unwrap();
        assert_eq!(paths(&cache), ["/", "/a", "/c"]);
    });
}

#[test]
fn a_load_is_batched_and_its_window_is_bounded() {
    needs([3, 6], || {
        let (site, (proxy, client)) = (Site::new(), proxied());
        site.plant(&(0..3000).map(|number| format!("/{number}")).collect::<Vec<_>>());
        proxy.record();
        assert_eq!(loaded(&site, &client).0.snapshot().len(), 3001);
        // How many of the reads are batched depends on how near the server seems.
        let (mut batched, mut in_flight) = (0, std::collections::VecDeque::new());
        for frame in proxy.frames() {
            if frame.is_request(opcode::MULTI_READ) {
                let paths = frame.bytes.windows(site.path.len());
                let reads = paths.filter(|bytes| *bytes == site.path.as_bytes()).count();
                batched += reads;
                in_flight.push_back(reads);
            } else if frame.is_reply(opcode::MULTI_READ) {
                in_flight.pop_front();
            }
            assert!(
                in_flight.iter().sum::<usize>() <= 60,
                "{in_flight:?} reads in batches at once"
            );
        }
        assert!(batched >= 60, "{batched} reads were batched");
    });
}

#[test]
fn a_node_that_may_not_be_read_is_reported_on_every_release() {
    needs([3, 6], || {
        for &release in Release::all() {
            let server = Server::shared_on(release);
            let client = connect(server.hosts()).chroot(&server.subtree("unreadable")).unwrap();
            client.create_with("/secret", "", UNREADABLE).done().unwrap();
            client.multi(&[Op::create("/secret/x", ""), Op::create("/open", "")]).done().unwrap();
            let cache = TreeCache::start(&client, "/");
            cache.loaded().done().unwrap();
            let (snapshot, mut events) = cache.subscribe();
            let refusals: Vec<_> = snapshot.unreadable().map(|it| (it.kind(), it.path())).collect();
            assert_eq!(refusals, [(ErrorKind::NoAuth, Some("/secret"))]);
            assert_eq!(paths(&cache), ["/", "/open"]);

            client.set_acl("/secret", Acl::OPEN).done().unwrap();
            client.set_acl("/open", UNREADABLE.acl.unwrap()).done().unwrap();
            cache.reload().done().unwrap();
            let mut seen = [(); 5].map(|()| next(&mut events));
            seen.sort();
            assert_eq!(
                seen,
                ["+/secret/x=", "+/secret=", "-/open=", "/open: NoAuth", "/secret: no longer"]
            );

            let error = TreeCache::start(&client, "/open").loaded().done().unwrap_err();
            assert_eq!(error.client_kind(), Some(ErrorKind::NoAuth));
        }
    });
}

#[test]
fn a_listing_over_the_reply_limit_is_a_permanent_error() {
    needs([3, 6], || {
        let (site, (_proxy, client)) = (Site::new(), proxied_with(|it| it.max_reply_frame(2000)));
        site.plant(&(0..200).map(|number| format!("/{number:020}")).collect::<Vec<_>>());
        let error = TreeCache::start(&client, &site.path).loaded().done().unwrap_err();
        assert_eq!(error.client_kind(), Some(ErrorKind::ReplyTooLarge));
        assert_eq!(client.status().connections, 1);
    });
}

#[test]
fn a_slow_subscriber_gets_a_snapshot_in_place_of_what_it_missed() {
    needs([3, 6], || {
        let site = Site::persistent();
        let cache = TreeCache::builder(&site.path).max_queued_events(2).max_depth(1);
        let cache = cache.start(&site.client);
        let (_, mut events) = cache.subscribe();
        site.plant(&["/a", "/b", "/c", "/c/too-deep"]);
        cache.sync().done().unwrap();
        let Ok(CacheEvent::Lagged { snapshot, state }) = events.recv().done() else { panic!() };
        assert_eq!((snapshot.len(), state), (4, CacheState::InSync));
    });
}

#[test]
fn a_subscriber_also_lags_by_bytes() {
    needs([3, 6], || {
        let site = Site::persistent();
        let cache = TreeCache::builder(&site.path).max_queued_bytes(50_000).start(&site.client);
        cache.loaded().done().unwrap();
        let (_, mut events) = cache.subscribe();
        for name in ["a", "b", "c"] {
            site.client.create(&format!("{}/{name}", site.path), vec![0; 40_000]).done().unwrap();
        }
        cache.sync().done().unwrap();
        let Ok(CacheEvent::Lagged { snapshot, .. }) = events.recv().done() else { panic!() };
        assert_eq!(snapshot.len(), 4);
    });
}

#[test]
fn a_dropped_cache_releases_its_watch_and_an_ended_one_stays_readable() {
    needs([3, 6], || {
        let (site, (proxy, client)) = (Site::persistent(), proxied());
        drop(loaded(&site, &client));
        wait_until("the watch to go", || client.stats().watches == 0);

        let (cache, mut events) = loaded(&site, &client);
        proxy.sever();
        expire(&client);
        proxy.heal();
        assert_eq!(next(&mut events), "Stale");
        assert_eq!(
            events.recv().done().unwrap_err().client_kind(),
            Some(ErrorKind::SessionExpired)
        );
        assert_eq!(paths(&cache), ["/"]);
    });
}
