//! Members that are fenced or numbered, and rosters that show their changes.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use zk_recipes::{Error, Group, Hold, MemberChange};
use zk_smol::{CreateMode, Data, Op};
use zk_tests::needs;

use crate::site::{Done, Site, await_roster, lose_create_reply, proxied, short_lived};

#[test]
fn a_member_that_is_cut_off_is_in_doubt_before_its_successor_joins_and_is_then_fenced_off() {
    let (site, (proxy, client)) = (Site::new(), short_lived());
    let member = Group::new(&client, &site.path).join("1", "").unwrap();
    let old = member.tenure().done().unwrap();
    member.set_data("ready").done().unwrap();
    assert_eq!(old.state(), Hold::Held);

    let successor = Group::new(&site.client, &site.path).join("1", "").unwrap();
    proxy.partition();
    let new = successor.tenure().done().unwrap();
    assert!(!old.is_held() && new.token() > old.token());
    let write = [Op::set_data(&site.path, "work")];
    let late = old.multi(&write);
    proxy.heal();
    assert!(late.done().unwrap_err().is_interruption());
    assert_eq!(site.client.get_data(&site.path).done().unwrap().stat.version, 0);
    new.multi(&write).done().unwrap();
}

#[test]
fn a_sequential_member_whose_reply_is_lost_gets_one_node_and_not_its_siblings() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let group = Group::new(&client, &site.path);
    let first = group.join_sequential("member_", "same").unwrap();
    first.registered().done().unwrap();
    let lost = lose_create_reply(&proxy);
    let second = group.join_sequential("member_", "same").unwrap();
    second.registered().done().unwrap();
    assert!(lost.fired());
    assert_eq!(site.children(), ["member_0000000000", "member_0000000001"]);
    assert_eq!(second.current_path(), Some(site.below("/member_0000000001")));

    client.delete(&site.below("/member_0000000000")).done().unwrap();
    first.registered().done().unwrap();
    assert_eq!(first.current_path(), Some(site.below("/member_0000000002")));
}

#[test]
fn a_roster_shows_a_bounce_and_parses_only_what_has_changed() {
    needs([3, 6], || {
        let site = Site::new();
        site.plant(&["/1", "/2", "/x"]);
        let parsed = Arc::new(AtomicUsize::new(0));
        let counted = parsed.clone();
        let mut rosters = Group::new(&site.client, &site.path).watch_with(move |_, data: &Data| {
            counted.fetch_add(1, Ordering::Relaxed);
            data.to_str().unwrap()[1..].parse::<u8>()
        });
        let first = rosters.recv().done().unwrap();
        assert!(first.members.values().eq(&[1, 2]) && first.changes().len() == 2);
        assert!(matches!(&first.skipped[..], [Error::BadData { .. }]));

        let path = site.below("/1");
        let bounce = [Op::delete(&path), Op::create_with(&path, "/1", CreateMode::Ephemeral)];
        site.client.multi(&bounce).done().unwrap();
        let second = await_roster(&mut rosters, |roster| !roster.changes().is_empty());
        let [MemberChange::Left(old), MemberChange::Joined(new)] = second.changes() else {
            panic!("{second:?}");
        };
        assert!(old.value == new.value && old.stat.czxid < new.stat.czxid);
        assert_eq!(new.stat.ephemeral_owner, site.client.session_id());
        assert_eq!(parsed.load(Ordering::Relaxed), 4);
    });
}

#[test]
fn a_roster_that_falls_far_behind_gives_the_net_changes() {
    needs([3, 6], || {
        let site = Site::new();
        site.plant(&["/goes", "/stays"]);
        let mut rosters = Group::new(&site.client, &site.path).watch();
        let mut changes = rosters.recv().done().unwrap().changes().len();
        site.client.delete(&site.below("/goes")).done().unwrap();
        site.plant(&Vec::from_iter((0..2000).map(|n| format!("/{n}"))));
        zk_tests::wait_until("the cache to load", || site.client.stats().bytes_received > 300_000);
        loop {
            let roster = rosters.recv().done().unwrap();
            changes += roster.changes().len();
            if roster.members.len() == 2001 && !roster.members.contains_key("goes") {
                break;
            }
        }
        assert_eq!(changes, 2 + 1 + 2000);
    });
}
