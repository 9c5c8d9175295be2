//! Counters, by themselves and beside Curator and kazoo.

use std::{fmt::Debug, thread};

use zk_recipes::{Counter, Error, update};
use zk_smol::{Client, ErrorKind};
use zk_tests::opcode;

use crate::{
    foreign::{Library, curator, kazoo},
    site::{Done, Site, lose_reply, proxied},
};

/// Both sides add at once, below zero, and both see the same sum.
fn share_counter<T>(library: Library, kind: &str, counter: fn(&Client, &str) -> Counter<T>)
where
    T: Copy + Debug + Default + PartialEq + From<i16>,
{
    let site = Site::new();
    let (counter, peer) = (counter(&site.client, &site.path), library(kind, &site.path));
    assert_eq!(counter.add(1.into()).done(), Ok(1.into()));
    thread::scope(|scope| {
        scope.spawn(|| (0..20).for_each(|_| drop(peer.ask("add", "-300"))));
        (0..20).for_each(|_| _ = counter.add(7.into()).done().unwrap());
    });
    let sum = T::from(1 + 20 * (7 - 300));
    assert_eq!((counter.get().done(), peer.ask("add", "0")), (Ok(sum), format!("{sum:?}")));
}

#[test]
fn each_encoding_is_shared_with_the_library_that_has_it() {
    share_counter(curator, "int", Counter::int32);
    share_counter(curator, "long", Counter::int64);
    share_counter(kazoo, "int", Counter::int32);
    share_counter(kazoo, "decimal", Counter::decimal);
    share_counter(kazoo, "float", Counter::float);
}

#[test]
fn a_shared_count_and_a_shared_value_are_read_and_written_by_both() {
    let site = Site::new();
    let counter = Counter::int32(&site.client, &site.path);
    counter.set(258).done().unwrap();
    assert_eq!(curator("count", &site.path).ask("add", "2"), "260");
    assert_eq!(counter.get().done(), Ok(260));

    let path = format!("{}-value", site.path);
    curator("value", &path).ask("add", "a");
    update(&site.client, &path, |node| [&node.data, &b"b"[..]].concat()).done().unwrap();
    assert_eq!(curator("value", &path).ask("add", "c"), "abc");
}

#[test]
fn a_missing_or_empty_node_is_zero_and_reading_creates_nothing() {
    let site = Site::new();
    let counter = Counter::int64(&site.client, &site.path);
    assert_eq!((counter.get().done(), counter.compare_and_set(1, 2).done()), (Ok(0), Ok(false)));
    site.client.create(&site.path, "").done().unwrap();
    assert_eq!((counter.compare_and_set(0, -2).done(), counter.get().done()), (Ok(true), Ok(-2)));
}

#[test]
fn another_encoding_is_an_error_and_is_left_as_it_is() {
    let site = Site::new();
    site.client.create(&site.path, "12345").done().unwrap();
    let counter = Counter::int32(&site.client, &site.path);
    let reason = r#"expected 4 big-endian bytes, but found 5 bytes: "12345""#.into();
    let error = Error::BadData { path: site.path.clone(), reason };
    assert_eq!(counter.add(1).done(), Err(error.clone()));
    assert_eq!(counter.compare_and_set(0, 1).done(), Err(error));
    assert_eq!(Counter::decimal(&site.client, &site.path).get().done(), Ok(12345));
}

#[test]
fn a_decimal_may_be_written_as_an_editor_saves_it() {
    let counter = Counter::decimal(&Site::new().client, "/unused");
    for text in ["42", "42\n", " +42\r\n", "\u{feff}42"] {
        assert_eq!(counter.decode(text.as_bytes()), Ok(42), "{text:?}");
    }
}

#[test]
fn binary_counters_wrap_and_a_decimal_one_refuses_to() {
    let site = Site::new();
    let binary = Counter::int64(&site.client, &site.path);
    binary.set(i64::MAX).done().unwrap();
    assert_eq!(binary.add(1).done(), Ok(i64::MIN));
    let decimal = Counter::decimal(&site.client, &site.path);
    decimal.set(i64::MAX).done().unwrap();
    assert!(matches!(decimal.add(1).done(), Err(Error::BadData { .. })));
    assert_eq!(decimal.get().done(), Ok(i64::MAX));
}

#[test]
fn an_increment_whose_reply_is_lost_counts_once_and_says_so() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let counter = Counter::int64(&client, &site.path);
    lose_reply(&proxy, opcode::SET_DATA);
    assert_eq!(counter.add(1).done().unwrap_err().client_kind(), Some(ErrorKind::OutcomeUnknown));
    assert_eq!(counter.get().done(), Ok(1));
}
