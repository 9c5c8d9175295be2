//! The helpers for trees, updates and retries.

use std::thread;

use futures_lite::StreamExt;
use zk_recipes::{
    Parents, Retry, Walk, create_with_parents, delete_tree, delete_tree_with_progress, ensure_path,
    read_many, try_update, update, update_or_create, walk,
};
use zk_smol::{Acl, CreateMode, Error, ErrorKind, Node, Op};
use zk_tests::{Fault, Feature, opcode, wait_until};

use crate::site::{Done, Site, UNREADABLE, lose_reply, proxied, proxied_with, text};

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("/{number:04}")).collect()
}

fn paths<T>(walk: Walk<T>) -> Vec<String> {
    walk.map(|entry| entry.unwrap().path).collect().done()
}

#[test]
fn missing_parents_are_made_of_the_kind_asked_for() {
    let site = Site::new();
    let (client, mode) = (&site.client, CreateMode::PersistentSequential);
    for (stem, parents) in [("/kept/n", Parents::Persistent), ("/swept/n", Parents::Container)] {
        let made = create_with_parents(client, &site.below(stem), "", mode, parents).done();
        assert_eq!(made, Ok(site.below(stem) + "0000000000"));
        client.delete(&made.unwrap()).done().unwrap();
    }
    let left = if Feature::Containers.is_available() { &["kept"][..] } else { &["kept", "swept"] };
    wait_until("the sweep", || site.children() == left);
}

#[test]
fn parents_outlast_a_lost_reply_and_need_no_right_to_what_is_there() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let ensure = |path| ensure_path(&client, &site.below(path), Parents::Persistent).done();
    let lost = lose_reply(&proxy, opcode::CREATE);
    assert_eq!((ensure("/a/b"), lost.fired()), (Ok(()), true));
    client.set_acl(&site.path, Acl::READ_ONLY).done().unwrap();
    assert_eq!(ensure("/a/c"), Ok(()));
    assert_eq!(site.children_of("/a"), ["b", "c"]);
    assert_eq!(ensure("/d").unwrap_err().kind(), ErrorKind::NoAuth);
}

#[test]
fn many_reads_each_have_their_own_result_despite_a_lost_connection() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let present = numbered(1000);
    site.plant(&present);
    site.client.create_with(&site.below("/secret"), "", UNREADABLE).done().unwrap();
    let is_batched = Feature::MultiRead.is_available();
    let lost = lose_reply(&proxy, if is_batched { opcode::MULTI_READ } else { opcode::GET_DATA });
    let wanted = ["/missing", "/secret"].into_iter().chain(present.iter().map(String::as_str));
    let mut results = read_many(&site.rooted(&client), wanted).done().unwrap().into_iter();
    for (kind, path) in [(ErrorKind::NoNode, "/missing"), (ErrorKind::NoAuth, "/secret")] {
        let error = results.next().unwrap().unwrap_err();
        assert_eq!((error.kind(), error.path()), (kind, Some(path)));
    }
    assert!(results.map(|node| text(&node.unwrap().data)).eq(present));
    assert!(lost.fired());
}

#[test]
fn a_batch_over_the_reply_limit_is_split_until_only_the_large_node_fails() {
    let (site, (_proxy, client)) = (Site::new(), proxied_with(|it| it.max_reply_frame(1000)));
    site.plant(&numbered(40));
    site.client.set_data(&site.below("/0007"), vec![0; 2000]).done().unwrap();
    let results = read_many(&site.rooted(&client), numbered(40)).done().unwrap();
    let failures: Vec<_> = results.iter().filter_map(|it| it.as_ref().err()).collect();
    assert_eq!((results.len(), failures.len()), (40, 1));
    assert_eq!((failures[0].kind(), failures[0].path()), (ErrorKind::ReplyTooLarge, Some("/0007")));
}

#[test]
fn a_walk_is_sorted_keeps_to_its_depth_and_goes_past_what_it_may_not_read() {
    let site = Site::new();
    site.plant(&["/b", "/a-b", "/a", "/a/x", "/b/hidden"]);
    let client = site.rooted(&site.client);
    client.set_acl("/b", UNREADABLE.acl.unwrap()).done().unwrap();
    for (depth, expected) in
        [(9, &["/", "/a", "/a/x", "/a-b", "/b"][..]), (1, &["/", "/a", "/a-b", "/b"])]
    {
        assert_eq!(paths(walk(&client, "/").max_depth(depth)), expected);
        assert_eq!(paths(walk(&client, "/").paths_only().max_depth(depth)), expected);
    }
    let last = walk(&client, "/").last().done().unwrap().unwrap();
    assert_eq!((last.depth, last.node.unwrap_err().kind()), (1, ErrorKind::NoAuth));
    assert_eq!(walk(&client, "/missing").recv().done().unwrap_err().kind(), ErrorKind::NoNode);
}

#[test]
fn a_tree_is_deleted_in_batches_despite_a_lost_reply() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    site.plant(&numbered(2500));
    site.plant(&["/0000/a", "/0000/a/b"]);
    let (lost, mut counts) = (lose_reply(&proxy, opcode::MULTI), Vec::new());
    let deleted = delete_tree_with_progress(&client, &site.path, |count| counts.push(count)).done();
    assert_eq!((deleted, counts, lost.fired()), (Ok(2503), vec![1000, 2000, 2503], true));
    assert_eq!(client.exists(&site.path).done(), Ok(None));
    assert_eq!(delete_tree(&client, &site.path).done(), Ok(0));
}

#[test]
fn a_deletion_names_what_stops_it_and_refuses_the_servers_own_nodes() {
    let site = Site::new();
    site.plant(&["/a", "/a/x"]);
    site.client.set_acl(&site.below("/a"), Acl::READ_ONLY).done().unwrap();
    let error = delete_tree(&site.client, &site.path).done().unwrap_err();
    assert_eq!((error.kind(), error.path()), (ErrorKind::NoAuth, Some(&*site.below("/a/x"))));

    // A server of its own, since a mistake here would delete every other test's nodes.
    let server = zk_sim::Server::start().unwrap();
    let client = crate::site::connect(server.hosts());
    for path in ["/", "/zookeeper", "/zookeeper/quota"] {
        assert_eq!(delete_tree(&client, path).done().unwrap_err().kind(), ErrorKind::BadArguments);
    }
}

#[test]
fn rival_updates_lose_nothing_from_before_the_node_exists() {
    let site = Site::new();
    let path = site.below("/deep/list");
    let append =
        |old: Option<&Node>| Ok::<_, Error>(old.map_or("".into(), |it| text(&it.data)) + "x");
    thread::scope(|scope| {
        for client in [(); 3].map(|()| Site::new().client) {
            let path = &path;
            scope.spawn(move || {
                (0..10).for_each(|_| _ = update_or_create(&client, path, append).done().unwrap());
            });
        }
    });
    assert_eq!(site.client.get_data(&path).done().unwrap().data.len(), 30);
}

#[test]
fn an_update_is_applied_at_most_once() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let append = |path| update(&client, path, |node| text(&node.data) + "x").done();
    lose_reply(&proxy, opcode::SET_DATA);
    assert_eq!(append(&site.path).unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    let refusal = Error::new(ErrorKind::BadArguments);
    let refused = try_update(&client, &site.path, |_| Err::<&str, _>(refusal.clone())).done();
    assert_eq!(refused, Err(refusal));
    assert_eq!(append(&site.path).unwrap().data, "xx");
    let missing = site.below("/missing");
    assert_eq!(append(&missing).unwrap_err().kind(), ErrorKind::NoNode);
}

#[test]
fn an_update_that_overwrites_a_recreated_node_says_so() {
    let (site, rival) = (Site::persistent(), Site::new().client);
    let recreate = [Op::delete(&site.path), Op::create(&site.path, "the rival's")];
    let outrun = |_: &Node| {
        rival.multi(&recreate).done().unwrap();
        "ours"
    };
    let error = update(&site.client, &site.path, outrun).done().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutcomeUnknown);
    assert!(error.to_string().contains("created it again"), "{error}");
    assert_eq!(rival.get_data(&site.path).done().unwrap().data, "ours");
}

#[test]
fn a_retry_repeats_only_what_is_safe_and_no_more_often_than_asked() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let retry = Retry::default().attempts(2);
    let read = |losses| {
        for _ in 0..losses {
            proxy.on(|frame| frame.is_request(opcode::GET_DATA), Fault::CutBefore);
        }
        retry.idempotent(&client, || client.get_data(&site.path)).done().map_err(|it| it.kind())
    };
    assert!(read(1).is_ok());
    assert_eq!(read(2), Err(ErrorKind::OutcomeUnknown));

    lose_reply(&proxy, opcode::SET_DATA);
    let written = retry.at_most_once(&client, || client.set_data(&site.path, "")).done();
    assert_eq!(written.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(read(0).unwrap().stat.version, 1);
}
