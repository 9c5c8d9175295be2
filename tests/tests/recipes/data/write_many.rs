//! Bulk writes.

use std::sync::atomic::{AtomicUsize, Ordering};

use zk_recipes::{Error, Mutex, write_many};
use zk_smol::{Acl, CreateMode, Credential, ErrorKind, Op};
use zk_tests::{Fault, opcode};

use crate::site::{Done, Site, proxied, proxied_with};

fn creates(count: usize, size: usize) -> Vec<Op> {
    (0..count).map(|number| Op::create(format!("/{number:04}"), vec![7; size])).collect()
}

/// How many nodes each transaction made, in order.
fn transaction_sizes(site: &Site) -> Vec<usize> {
    let stat = |name: &String| site.client.exists(&site.below(&format!("/{name}")));
    let stats: Vec<_> = site.children().iter().map(stat).collect();
    let zxids: Vec<_> = stats.into_iter().map(|stat| stat.done().unwrap().unwrap().czxid).collect();
    assert!(zxids.is_sorted());
    zxids.chunk_by(i64::eq).map(<[i64]>::len).collect()
}

#[test]
fn operations_are_split_by_their_number_and_their_size() {
    let cases: [(_, _, &[usize]); 4] = [
        (0, 0, &[]),
        (2500, 0, &[1000, 1000, 500]),
        (7, 40_000, &[3, 3, 1]),
        (2, 900_000, &[1, 1]),
    ];
    for (count, size, expected) in cases {
        let site = Site::persistent();
        write_many(&site.rooted(&site.client), &creates(count, size)).done().unwrap();
        assert_eq!(transaction_sizes(&site), expected);
    }
}

#[test]
fn operations_are_split_by_their_size_on_the_server() {
    let login = Credential::digest(&"u".repeat(2000), "secret");
    let (site, (_proxy, client)) = (Site::persistent(), proxied_with(|it| it.auth(login)));
    let mode = CreateMode::PersistentSequential.with_acl(Acl::CREATOR_ALL);
    let ops = vec![Op::create_with(site.below("/n"), "", mode); 1000];
    assert_eq!(client.multi(&ops).done().unwrap_err().kind(), ErrorKind::RequestTooLarge);
    write_many(&client, &ops).done().unwrap();
    assert_eq!(site.children().len(), 1000);
}

#[test]
fn a_failure_says_what_was_applied_and_nothing_after_it_is() {
    let site = Site::new();
    site.plant(&["/1500"]);
    let partial = write_many(&site.rooted(&site.client), &creates(3000, 0)).done().unwrap_err();
    assert_eq!((partial.applied, partial.in_doubt), (1000, 0));
    let cause = partial.cause;
    assert_eq!(
        (cause.kind(), cause.path(), cause.op_index()),
        (ErrorKind::NodeExists, Some("/1500"), Some(1500))
    );
    assert_eq!(site.children().len(), 1001);
}

#[test]
fn an_operation_that_fits_no_transaction_is_refused_after_those_before_it() {
    let site = Site::persistent();
    let ops = [creates(2, 0), vec![Op::create("/huge", vec![0; 2 << 20])]].concat();
    let partial = write_many(&site.rooted(&site.client), &ops).done().unwrap_err();
    assert_eq!((partial.applied, partial.cause.kind()), (2, ErrorKind::RequestTooLarge));
    assert_eq!(site.children(), ["0000", "0001"]);
}

#[test]
fn a_lost_reply_leaves_one_transaction_in_doubt() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let seen = AtomicUsize::new(0);
    let _second = proxy.on(
        move |frame| frame.is_request(opcode::MULTI) && seen.fetch_add(1, Ordering::Relaxed) == 1,
        Fault::LoseReply,
    );
    let partial = write_many(&site.rooted(&client), &creates(3000, 0)).done().unwrap_err();
    assert_eq!(
        (partial.applied, partial.in_doubt, partial.cause.kind()),
        (1000, 1000, ErrorKind::OutcomeUnknown)
    );
    assert_eq!(site.children().len(), 2000);
}

#[test]
fn a_fenced_write_stops_once_the_holders_node_is_gone() {
    let (site, lock) = (Site::persistent(), Site::new());
    let guard = Mutex::new(&site.client, &lock.path).lock().done().unwrap();
    let mut ops: Vec<_> =
        (0..2500).map(|number| Op::create(site.below(&format!("/{number:04}")), "")).collect();
    ops.insert(1500, Op::delete(guard.path()));
    let partial = guard.write_many(&ops).done().unwrap_err();
    assert_eq!((partial.applied, partial.in_doubt), (2000, 0));
    assert_eq!(partial.cause, Error::Lost { path: guard.path().into() });
    assert_eq!(site.children().len(), 1999);
}
