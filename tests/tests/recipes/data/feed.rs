//! The feed, and the formats that it must go on reading.

use std::{collections::BTreeMap, thread};

use futures_lite::StreamExt;
use zk_recipes::{Error, Feed, FeedItem, Subscription, delete_tree, walk};
use zk_smol::{Acl, Client, Data, ErrorKind};
use zk_tests::{Fault, opcode};

use crate::site::{Done, Site, expire, proxied, short_lived, text};

/// Users have feeds like this one. It is never edited: a new format gets a new file.
const FORMAT_1: &str = include_str!("feed-format-1.json");
const LOG: &str = "/5f3a09c1d2e4b687";

fn open(site: &Site, client: &Client, retain: u64) -> Feed {
    Feed::open_or_create(client, &site.path, retain).done().unwrap()
}

fn from_the_start(feed: &Feed) -> Subscription {
    feed.subscribe(feed.start().done().unwrap())
}

#[track_caller]
fn take(items: &mut Subscription, count: usize) -> Vec<String> {
    let describe = |item| match item {
        FeedItem::Value { data, .. } => text(&data),
        FeedItem::Missed { count, .. } => format!("missed {count}"),
    };
    (0..count).map(|_| items.recv().done().unwrap()).map(describe).collect()
}

fn stored_in_format_1() -> Site {
    let site = Site::persistent();
    for (path, data) in serde_json::from_str::<BTreeMap<String, String>>(FORMAT_1).unwrap() {
        site.client.create(&site.below(&path), data).done().unwrap();
    }
    site
}

fn nodes(site: &Site) -> BTreeMap<String, String> {
    let entries = walk(&site.client, &site.path).skip(1).map(Result::unwrap);
    let pairs = entries.map(|it| (it.path[site.path.len()..].into(), text(&it.node.unwrap().data)));
    pairs.collect().done()
}

#[test]
fn a_feed_and_a_position_in_format_1_are_read_and_continued() {
    let site = stored_in_format_1();
    let feed = Feed::open(&site.client, &site.path).done().unwrap();
    let mut items = feed.subscribe("5f3a09c1d2e4b687:38".parse().unwrap());
    assert_eq!(take(&mut items, 4), ["missed 2", "forty", "", "two\nlines, and ü"]);
    let mut expected = nodes(&site);
    assert_eq!(feed.publish("new").done().unwrap().to_string(), "5f3a09c1d2e4b687:44");
    assert_eq!(take(&mut items, 1), ["new"]);

    let mut stored = nodes(&site);
    let newest = stored.remove(&format!("{LOG}/00000000000000000043")).unwrap();
    assert_eq!(&newest[16..], "\nnew");
    expected.remove(&format!("{LOG}/00000000000000000040"));
    expected.insert(LOG.into(), "first 41\nnext 44\n".into());
    assert_eq!(stored, expected);
}

#[test]
fn a_new_feed_has_format_1() {
    let site = Site::new();
    let start = open(&site, &site.client, 7).start().done().unwrap().to_string();
    let id = start.strip_suffix(":0").unwrap();
    let meta = ("/meta".into(), format!("zk-feed 1\nid {id}\nretain 7\n"));
    assert_eq!(nodes(&site), [meta, (format!("/{id}"), "first 0\nnext 0\n".into())].into());
}

#[test]
fn settings_saved_by_an_editor_read_the_same_and_keep_their_unknown_lines() {
    let site = stored_in_format_1();
    let saved = "\u{feff}zk-feed 1\r\nid\t5F3A09C1D2E4B687 \r\n\r\nowner ops\r\nretain  3";
    site.client.set_data(&site.below("/meta"), saved).done().unwrap();
    let feed = Feed::open(&site.client, &site.path).done().unwrap();
    assert_eq!(feed.retention().done(), Ok(3));
    feed.set_retention(9).done().unwrap();
    assert_eq!(feed.retention().done(), Ok(9));
    assert!(nodes(&site)["/meta"].contains("\nowner ops\n"));
}

#[test]
fn a_later_format_is_refused_and_left_untouched() {
    let site = stored_in_format_1();
    let feed = Feed::open(&site.client, &site.path).done().unwrap();
    site.client.set_data(&site.below("/meta"), "zk-feed 2\n").done().unwrap();
    let before = nodes(&site);
    let newer = Error::NewerFormat { path: site.below("/meta"), format: 2, newest_known: 1 };
    assert_eq!(feed.publish("x").done().unwrap_err(), newer);
    assert_eq!(feed.set_retention(1).done().unwrap_err(), newer);
    assert_eq!(Feed::open_or_create(&site.client, &site.path, 1).done().unwrap_err(), newer);
    assert_eq!(nodes(&site), before);
}

#[test]
fn rival_publishers_make_one_order_in_which_each_keeps_its_own() {
    let site = Site::new();
    let mut items = from_the_start(&open(&site, &site.client, 100));
    let values_of = |name| (0..15).map(move |number| format!("{name}{number}"));
    thread::scope(|scope| {
        for name in ['a', 'b', 'c'] {
            let feed = open(&site, &Site::new().client, 100);
            scope
                .spawn(move || values_of(name).for_each(|it| _ = feed.publish(it).done().unwrap()));
        }
    });
    let seen = take(&mut items, 45);
    for name in ['a', 'b', 'c'] {
        assert!(seen.iter().filter(|value| value.starts_with(name)).cloned().eq(values_of(name)));
    }
}

#[test]
fn a_value_whose_request_or_reply_is_lost_goes_in_once() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let feed = open(&site, &client, 100);
    for (index, fault) in (1..).zip([Fault::LoseReply, Fault::CutBefore, Fault::CutAfter]) {
        let lost = proxy.on(is_append, fault);
        assert_eq!(feed.publish(index.to_string()).done().unwrap().index(), index);
        assert!(lost.fired());
    }
    assert_eq!(take(&mut from_the_start(&feed), 3), ["1", "2", "3"]);
    assert_eq!(feed.end().done().unwrap().index(), 3);
}

/// The transaction before an append names no node of the feed.
fn is_append(frame: &zk_tests::Frame) -> bool {
    frame.is_request(opcode::MULTI) && frame.contains("/meta")
}

#[test]
fn a_lost_reply_is_unknown_only_once_its_place_has_been_dropped() {
    let (site, (proxy, client)) = (Site::new(), proxied());
    let (feed, rival) = (open(&site, &client, 1), open(&site, &site.client, 1));
    let lost = proxy.on(is_append, Fault::LoseReply);
    proxy.refuse();
    let publishing = smol::spawn(async move { feed.publish("ours").await });
    lost.wait();
    assert_eq!(take(&mut from_the_start(&rival), 1), ["ours"]);
    rival.publish("theirs").done().unwrap();
    proxy.heal();
    assert_eq!(publishing.done().unwrap_err().client_kind(), Some(ErrorKind::OutcomeUnknown));
    assert_eq!(rival.end().done().unwrap().index(), 2);
}

#[test]
fn a_subscriber_goes_on_after_a_disconnect_a_new_session_and_a_restart() {
    let (site, (proxy, client)) = (Site::new(), short_lived());
    let publisher = open(&site, &site.client, 2000);
    let mut items = from_the_start(&open(&site, &client, 1));
    let values: Vec<_> = (0..1500).map(|number| number.to_string()).collect();
    publisher.publish_all(&values).done().unwrap();
    let mut seen = take(&mut items, 10);
    proxy.cut();
    seen.extend(take(&mut items, 600));
    expire(&client);
    seen.extend(take(&mut items, 890));
    assert_eq!(seen, values);

    publisher.publish_all(["before", "after"]).done().unwrap();
    let saved = format!("{}\n", items.recv().done().unwrap().position());
    assert_eq!(take(&mut publisher.subscribe(saved.parse().unwrap()), 1), ["after"]);
}

#[test]
fn retention_is_bounded_and_a_subscriber_that_fell_behind_is_told() {
    let site = Site::new();
    let feed = open(&site, &site.client, 3);
    let mut items = from_the_start(&feed);
    (0..10).for_each(|number| _ = feed.publish(number.to_string()).done().unwrap());
    assert_eq!(take(&mut items, 4), ["missed 7", "7", "8", "9"]);
    assert_eq!(nodes(&site).len(), 2 + 3);
    feed.set_retention(1).done().unwrap();
    feed.publish("10").done().unwrap();
    assert_eq!(nodes(&site).len(), 2 + 1);
}

#[test]
fn a_feed_that_was_replaced_is_not_taken_for_the_old_one() {
    let site = Site::new();
    let old = open(&site, &site.client, 10);
    let position = old.publish("old").done().unwrap();
    delete_tree(&site.client, &site.path).done().unwrap();
    let new = open(&site, &site.client, 10);
    new.publish_all(["a", "b"]).done().unwrap();

    let gone = Error::FeedGone { path: site.path.clone() };
    assert_eq!(old.publish("x").done().unwrap_err(), gone);
    assert_eq!(old.subscribe(position).recv().done().unwrap_err(), gone);
    let beyond_the_end = new.end().done().unwrap().to_string().replace(":2", ":3");
    for position in [position, beyond_the_end.parse().unwrap()] {
        let first = new.subscribe(position).recv().done();
        assert!(matches!(first, Err(Error::ForeignPosition { .. })), "{first:?}");
    }
}

#[test]
fn a_value_that_was_deleted_by_hand_is_an_error_and_no_silent_hole() {
    let site = stored_in_format_1();
    let hole = site.below(&format!("{LOG}/00000000000000000041"));
    site.client.delete(&hole).done().unwrap();
    let mut items = from_the_start(&Feed::open(&site.client, &site.path).done().unwrap());
    assert_eq!(take(&mut items, 1), ["forty"]);
    assert!(matches!(items.recv().done(), Err(Error::BadData { path, .. }) if path == hole));
}

#[test]
fn a_refused_value_is_not_in_the_feed_and_reading_takes_no_other_right() {
    let site = stored_in_format_1();
    let feed = Feed::open(&site.client, &site.path).done().unwrap();
    let refusal = |value| feed.publish(Data::copy_from(value)).done().unwrap_err().client_kind();
    assert_eq!(refusal(vec![0; 1 << 20]), Some(ErrorKind::RequestTooLarge));
    site.client.set_acl(&site.below(LOG), Acl::READ_ONLY).done().unwrap();
    assert_eq!(refusal(vec![0]), Some(ErrorKind::NoAuth));
    assert_eq!(feed.end().done().unwrap().index(), 43);
    assert_eq!(take(&mut from_the_start(&feed), 1), ["forty"]);
}
