//! Groups, by themselves and beside Curator and kazoo.

use zk_recipes::{Group, Roster};
use zk_smol::{Data, ErrorKind};
use zk_tests::{needs, wait_until};

use crate::{
    foreign::{curator, kazoo},
    site::{Done, Site, UNREADABLE, await_roster, proxied, text},
};

fn values(roster: &Roster<Data>) -> Vec<String> {
    let mut values: Vec<_> = roster.members.values().map(text).collect();
    values.sort();
    values
}

#[test]
fn a_group_is_shared_with_curators_group_member() {
    needs([3, 6], || {
        let site = Site::new();
        let (group, theirs) = (Group::new(&site.client, &site.path), curator("member", &site.path));
        let mut rosters = group.watch();
        assert!(rosters.recv().done().unwrap().members.is_empty());
        theirs.hold();
        let roster = await_roster(&mut rosters, |it| it.members.len() == 1);
        assert_eq!(roster.members["curator"], "java");

        let member = group.join("ours", "rust").unwrap();
        let await_theirs = |all: &str| wait_until(all, || theirs.ask("members", "") == all);
        await_theirs("{curator=java, ours=rust}");
        member.set_data("ready").done().unwrap();
        await_theirs("{curator=java, ours=ready}");
        drop(member);
        await_theirs("{curator=java}");
        theirs.release();
        await_roster(&mut rosters, |it| it.members.is_empty());
    });
}

#[test]
fn a_group_is_shared_with_kazoos_party() {
    let site = Site::new();
    let (group, theirs) = (Group::new(&site.client, &site.path), kazoo("party", &site.path));
    let member = group.join_party("rust").unwrap();
    member.registered().done().unwrap();
    theirs.hold();
    assert_eq!(theirs.ask("members", ""), "kazoo rust");
    assert_eq!(values(&group.members().done().unwrap()), ["kazoo", "rust"]);
    member.close().done().unwrap();
    assert_eq!(theirs.ask("members", ""), "kazoo");
    theirs.release();
    assert!(group.members().done().unwrap().members.is_empty());
}

#[test]
fn a_roster_says_when_it_is_stale_and_whom_it_may_not_read() {
    needs([3, 6], || {
        let (site, (proxy, client)) = (Site::new(), proxied());
        site.plant(&["/a"]);
        site.client.create_with(&site.below("/secret"), "", UNREADABLE).done().unwrap();
        let group = Group::new(&client, &site.path);
        let mut rosters = group.watch();
        let first = rosters.recv().done().unwrap();
        for roster in [&first, &group.members().done().unwrap()] {
            assert_eq!((values(roster), roster.skipped.len()), (vec!["/a".into()], 1));
            assert!(roster.skipped[0].to_string().contains("/secret"), "{roster:?}");
        }

        proxy.sever();
        assert_eq!(await_roster(&mut rosters, |it| it.is_stale).members, first.members);
        site.plant(&["/b"]);
        proxy.heal();
        assert_eq!(values(&await_roster(&mut rosters, |it| !it.is_stale)), ["/a", "/b"]);
    });
}

#[test]
fn an_id_that_cannot_be_a_name_is_refused() {
    let site = Site::new();
    for id in ["", "a/b", "..", "a\0"] {
        let error = Group::new(&site.client, &site.path).join(id, "").unwrap_err();
        assert_eq!(error.client_kind(), Some(ErrorKind::InvalidPath), "{id:?}");
    }
}
