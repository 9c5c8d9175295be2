//! Elections, by themselves and beside Curator and kazoo.

use zk_recipes::{Election, Hold, Role, delete_tree};
use zk_smol::{Client, Config, Data};
use zk_tests::{Server, wait_until};

use super::shared_locks::assert_no_overlap;
use crate::{
    foreign::{Library, curator, kazoo},
    site::{Done, Site, await_watcher, connect, proxied, short_lived},
};

fn ids(election: &Election) -> Vec<String> {
    election.participants().done().unwrap().into_iter().map(|it| it.id).collect()
}

#[test]
fn resigning_hands_over_and_joins_again_at_the_back() {
    let site = Site::new();
    let election = Election::latch(&site.client, &site.path);
    let mut first = election.clone().with_id("a").visible_to_kazoo().join();
    let term = first.elected().done().unwrap();
    assert_eq!(first.changed().done(), Ok(Role::Leader { token: term.token() }));
    let second = election.clone().with_id("b").join();
    wait_until("both to stand", || ids(&election) == ["a", "b"]);

    first.resign();
    assert_eq!((first.role(), term.state()), (Role::Follower, Hold::Lost));
    assert_eq!(first.changed().done(), Ok(Role::Follower));
    assert!(second.elected().done().unwrap().token() > term.token());
    wait_until("the first to stand again", || ids(&election) == ["b", "a"]);
    first.leave().done().unwrap();
    assert_eq!(site.children().len(), 1);
}

#[test]
fn an_observer_sees_each_leader_from_before_the_path_exists() {
    let site = Site::new();
    let election = Election::selector(&site.client, &site.path);
    let mut leaders = election.watch();
    let mut next = || leaders.recv().done().unwrap().map(|it| (it.id, it.token));
    assert_eq!((next(), election.leader().done()), (None, Ok(None)));
    for id in ["a", "b"] {
        let candidate = election.clone().with_id(id).join();
        let term = candidate.elected().done().unwrap();
        assert_eq!(next(), Some((id.into(), term.token())));
        site.client.set_data(term.path(), Data::NULL).done().unwrap();
        assert_eq!(next(), Some((String::new(), term.token())));
        drop(candidate);
        assert_eq!(next(), None);
    }
}

#[test]
fn a_leader_keeps_its_term_through_a_disconnect() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let mut candidate = Election::latch(&client, &site.path).join();
    let leader = candidate.changed().done().unwrap();
    proxy.sever();
    assert_eq!(candidate.changed().done(), Ok(Role::InDoubt));
    proxy.heal();
    assert_eq!(candidate.changed().done(), Ok(leader));
}

#[test]
fn a_leader_whose_node_is_deleted_steps_down() {
    let (site, (_proxy, client)) = (Site::new(), proxied());
    let first = Election::latch(&client, &site.path).join();
    let term = first.elected().done().unwrap();
    let second = Election::latch(&site.client, &site.path).join();
    await_watcher(&client, term.path());
    site.client.delete(term.path()).done().unwrap();
    second.elected().done().unwrap();
    client.sync("/").done().unwrap();
    assert_eq!(first.role(), Role::Follower);
}

#[test]
fn a_candidate_joins_again_if_the_directory_went_during_a_disconnect() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let candidate = Election::latch(&client, &site.path).join();
    let term = candidate.elected().done().unwrap();
    proxy.sever();
    term.in_doubt().done();
    delete_tree(&site.client, &site.path).done().unwrap();
    proxy.heal();
    assert!(candidate.elected().done().unwrap().token() > term.token());
}

#[test]
fn a_new_session_does_not_lead_on_the_node_of_the_old_one() {
    let (site, (proxy, client)) = (Site::new(), short_lived());
    let first = Election::latch(&client, &site.path).join();
    let old = first.elected().done().unwrap();
    let session = client.saved_session().unwrap();

    // The client gives the session up, while another keeps it and its node alive.
    proxy.sever();
    let config = Config::new(Server::shared().hosts()).resume(session);
    let keeper = connect(config);
    old.lost().done();
    assert!(keeper.exists(old.path()).done().unwrap().is_some());
    let second = Election::latch(&site.client, &site.path).join();
    site.await_children(2);

    proxy.heal();
    let between = second.elected().done().unwrap();
    site.await_children(2);
    assert_eq!(first.role(), Role::Follower);
    drop(second);
    let new = first.elected().done().unwrap();
    let owner = keeper.exists(new.path()).done().unwrap().unwrap().ephemeral_owner;
    assert!(owner == client.session_id() && new.token() > between.token());
}

fn share_election(library: Library, kind: &str, election: fn(&Client, &str) -> Election) {
    let site = Site::persistent();
    let (election, peer) =
        (election(&site.client, &site.path).with_id("rust"), library(kind, &site.path));
    let candidate = election.join();
    candidate.elected().done().unwrap();
    peer.contend();
    wait_until("the peer to yield", || site.is_waited_on());
    assert_eq!((peer.stage(), peer.ask("leader", "")), ("waiting".into(), "rust".into()));

    candidate.resign();
    peer.await_stage("held");
    let name = peer.ask("leader", "");
    wait_until("us to stand behind it", || ids(&election) == [name.as_str(), "rust"]);
    assert_eq!(election.watch().recv().done().unwrap().unwrap().id, name);
    assert_eq!(candidate.role(), Role::Follower);
    peer.release();
    candidate.elected().done().unwrap();
    drop(candidate);

    assert_no_overlap(&site, &peer, || async {
        let candidate = election.join();
        candidate.elected().await.unwrap();
        candidate
    });
}

#[test]
fn an_election_is_shared_with_a_leader_latch() {
    share_election(curator, "latch", Election::latch);
}

#[test]
fn an_election_is_shared_with_a_leader_selector() {
    share_election(curator, "selector", Election::selector);
}

#[test]
fn an_election_that_is_visible_to_kazoo_is_shared_with_both_libraries() {
    share_election(kazoo, "election", |it, path| Election::latch(it, path).visible_to_kazoo());
    share_election(curator, "latch", |it, path| Election::latch(it, path).visible_to_kazoo());
}
