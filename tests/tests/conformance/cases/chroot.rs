//! Chroots, and views that share a session.

use std::collections::BTreeSet;

use zk_client::{Acl, Client, CreateMode, ErrorKind, Op, Read, WatchMode, WatchType};
use zk_tests::Feature::*;

use crate::rig::{ExpectResult, Fixture, NOTHING, Seen, cases};

cases![
    every_operation_acts_alike_with_and_without_a_chroot,
    the_root_of_a_chroot_is_its_node,
    a_sequential_root_is_created_inside_the_chroot,
    a_sibling_whose_name_starts_with_the_chroot_stays_out: RecursiveWatches + GetEphemerals,
    views_that_watch_one_node_each_get_their_own_path: Resume,
    a_view_shares_the_session_and_keeps_it_open,
    the_config_watch_is_restored_without_the_chroot,
];

fn every_operation_acts_alike_with_and_without_a_chroot(t: &Fixture) {
    t.create(&["/bare", "/string", "/view", "/nested", "/nested/twice"]);
    let bare = t.connect(t.config_for(t.proxy.hosts()));
    let expected = transcript(t, &bare, &format!("{}/bare", t.root));
    let by_string = t.connect(t.config_for(format!("{}{}/string", t.proxy.addr(), t.root)));
    let view = bare.chroot(&format!("{}/view", t.root)).unwrap();
    let nested = t.client.chroot("/nested").unwrap().chroot("/twice").unwrap();
    for client in [by_string, view, nested] {
        assert_eq!(transcript(t, &client, ""), expected, "under {}", client.root());
    }
    for dir in ["/bare", "/string", "/view", "/nested/twice"] {
        assert_eq!(t.other.get_data(&format!("{dir}/a")).ok().data, "last");
    }
}

fn the_root_of_a_chroot_is_its_node(t: &Fixture) {
    let view = t.client.chroot("/app").unwrap();
    assert_eq!(view.root(), format!("{}/app", t.root));
    let (missing, mut watch) = view.watch_exists("/").ok();
    assert_eq!(view.create("/", "made").ok(), "/");
    assert_eq!((missing, watch.seen()), (None, vec!["Created /".to_owned()]));
    assert_eq!(t.other.get_data("/app").ok().data, "made");
    view.delete("/").ok();
    assert_eq!(view.create("/a", "").fails(), ErrorKind::NoNode);
}

fn a_sequential_root_is_created_inside_the_chroot(t: &Fixture) {
    t.create(&["/app"]);
    let (view, mode) = (t.client.chroot("/app").unwrap(), CreateMode::PersistentSequential);
    assert_eq!(view.create_with("/", "", mode).ok(), "/0000000000");
    let results = view.multi(&[Op::create_with("/", "", mode)]).ok();
    assert_eq!(results[0].created_path(), Some("/0000000001"));
    assert_eq!(t.other.get_children("/").ok().sorted(), ["app"]);
}

fn a_sibling_whose_name_starts_with_the_chroot_stays_out(t: &Fixture) {
    t.create(&["/a", "/ab"]);
    let view = t.client.chroot("/a").unwrap();
    let (mut events, _watch) = (view.events(), t.client.add_watch("/", WatchMode::Recursive).ok());
    for path in ["/ab/outside", "/a/inside"] {
        t.client.create_with(path, "", CreateMode::Ephemeral).ok();
    }
    assert_eq!(view.get_ephemerals("/").ok(), ["/inside"]);
    assert_eq!(events.seen(), ["Connected", "Created /inside"]);
}

fn views_that_watch_one_node_each_get_their_own_path(t: &Fixture) {
    t.create(&["/a", "/a/b"]);
    let (outer, inner) = (t.client.chroot("/a").unwrap(), t.client.chroot("/a/b").unwrap());
    let watches = [t.client.watch_data("/a/b"), outer.watch_data("/b"), inner.watch_data("/")];
    let watches = watches.map(|call| call.ok().1);
    t.offline(&t.client, || t.other.set_data("/a/b", "").ok());
    assert_eq!(watches.map(|watch| watch.ok().path().to_owned()), ["/a/b", "/b", "/"]);
}

fn a_view_shares_the_session_and_keeps_it_open(t: &Fixture) {
    t.create(&["/app"]);
    let client = t.connect(t.config());
    let (id, view) = (client.session_id(), client.chroot("/app").unwrap());
    drop(client);
    view.create_with("/e", "", CreateMode::Ephemeral).ok();
    assert_eq!(t.other.get_data("/app/e").ok().stat.ephemeral_owner, id);
    assert_eq!(view.chroot("no-slash").unwrap_err().kind(), ErrorKind::InvalidPath);
}

fn the_config_watch_is_restored_without_the_chroot(t: &Fixture) {
    if !t.has(Reconfig) {
        return assert_eq!(t.client.watch_config().fails(), ErrorKind::NoNode);
    }
    // With the chroot on its path, the restore would find no node and fire it.
    let (_, mut watch) = t.client.watch_config().ok();
    t.reconnect();
    t.catch_up();
    assert_eq!(watch.seen(), NOTHING);
    assert_eq!(t.paths_watched_on_server(), 1);
}

/// What every operation gives under `base`, with `base` taken out.
fn transcript(t: &Fixture, client: &Client, base: &str) -> Vec<String> {
    let [a, child, none, ticket] =
        ["/a", "/a/child", "/none", "/a/n-"].map(|p| format!("{base}{p}"));
    let mut lines = Vec::new();
    macro_rules! note {
        ($($value:expr),* $(,)?) => { $(lines.push(format!("{:?}", $value));)* };
    }
    let recursive = t.if_supported(RecursiveWatches, client.add_watch(&a, WatchMode::Recursive));
    let persistent =
        t.if_supported(PersistentWatches, client.add_watch(&child, WatchMode::Persistent));
    let (_, mut created) = client.watch_exists(&a).ok();
    note!(client.create(&a, "first").ok(), client.create(&a, "").error());
    let (_, mut children) = client.watch_children(&a).ok();
    let (_, mut data) = client.watch_data(&a).ok();
    if t.has(Resume) {
        t.offline(client, || ());
    }
    let (mode, _unfired) = (CreateMode::EphemeralSequential, client.watch_exists(&none).ok());
    note!(
        client.create_with(&ticket, "", mode).ok(),
        t.if_supported(CreateWithStat, client.create_with_stat(&ticket, "", mode)).map(|it| it.0),
        client.multi(&[Op::create(&child, ""), Op::check(&a, 0), Op::delete(&child)]).ok(),
        client.multi(&[Op::set_data(&a, ""), Op::delete(&none)]).error(),
        client.set_data(&a, "last").ok().version,
        client.get_data(&a).ok().data,
        client.get_data(&none).error(),
        client.exists(&a).ok().map(|stat| stat.num_children),
        client.get_children(&a).ok().sorted(),
        client.get_children_with_stat(&a).ok().0.sorted(),
        client.set_acl(&a, Acl::OPEN).ok().aversion,
        client.get_acl(&a).ok().0,
        t.if_supported(GetEphemerals, client.get_ephemerals(&a)).map(BTreeSet::from_iter),
        t.if_supported(CountDescendants, client.count_descendants(&a)),
        client.sync(&a).ok(),
        t.if_supported(WatchRemoval, client.check_watches(&none, WatchType::Any)),
        t.if_supported(WatchRemoval, client.remove_watches(&none)),
        persistent.as_ref().map(|_| client.remove_watches(&child).ok()),
        client.delete(&a).error(),
    );
    let reads = client.multi_read(&[Read::children(&a), Read::data(&none)]);
    for read in t.if_supported(MultiRead, reads).into_iter().flatten() {
        note!(read.map(|read| read.into_children().unwrap().sorted().join(" ")));
    }
    note!(created.seen(), children.seen(), data.seen());
    note!([persistent, recursive].map(|watch| watch.map(|mut watch| watch.seen())));
    lines.iter().map(|line| line.replace(base, "")).collect()
}
