//! Lost replies and dropped futures leave nothing behind.

use std::{future::poll_fn, pin::pin, task::Poll};

use futures_lite::StreamExt;
use zk_recipes::{DoubleBarrier, Mutex, Queue, RwLock, Semaphore, walk};
use zk_smol::{Client, ErrorKind, Node};
use zk_tests::{Fault, Frame, Proxy, opcode, wait_until};

use crate::site::{Done, Site, lose_create_reply, proxied};

/// Takes and gives back each kind of hold, below `path`.
async fn tour(client: &Client, path: &str, stop: usize) {
    match stop {
        0 => Mutex::new(client, path).lock().await.unwrap().release().await,
        1 => {
            let writer = RwLock::new(client, path).visible_to_kazoo().write().await.unwrap();
            writer.downgrade().await.unwrap().release().await
        }
        2 => Semaphore::new(client, path, 1).acquire().await.unwrap().release().await,
        3 => DoubleBarrier::new(client, path, 1).enter().await.unwrap().leave().await,
        _ => Queue::new(client, path).take().await.unwrap().release().await,
    }
    .unwrap();
}

/// Runs `attempt` on each stop of the tour with step 0, 1, 2 and so on, until it says that there is
/// no such step. After each, the session must come to own no node and no watch.
fn at_every_step(attempt: impl Fn(&Proxy, &Client, &str, usize, usize) -> bool) {
    let site = Site::new();
    for stop in 0..5 {
        let path = format!("{}{stop}", site.path);
        if stop == 4 {
            Queue::new(&site.client, &path).put("job").done().unwrap();
        }
        let steps = (0..).take_while(|&step| {
            let (proxy, client) = proxied();
            let was_reached = attempt(&proxy, &client, &path, stop, step);
            proxy.disarm();
            proxy.heal();
            wait_until(&format!("stop {stop} to be cleaned up after step {step}"), || {
                // The reply shows that the session's earlier requests have been applied.
                let is_settled = client.sync("/").done().is_ok();
                is_settled && !owns_a_node_below(&client, &path) && client.stats().watches == 0
            });
            was_reached
        });
        assert!(steps.count() > 0);
    }
}

/// A node that cannot be read just now counts as owned, so that the caller looks again.
fn owns_a_node_below(client: &Client, path: &str) -> bool {
    let is_owned = |node: Node| node.stat.ephemeral_owner == client.session_id();
    let entries = walk(client, path).collect::<Vec<_>>().done().into_iter();
    entries
        .map(|entry| entry.and_then(|entry| entry.node))
        .any(|node| node.map_or_else(|error| error.kind() != ErrorKind::NoNode, is_owned))
}

/// Drops `work` at its `step`th wait, just after `before_drop`. Says whether it got that far.
fn drop_at(step: usize, work: impl Future, before_drop: impl FnOnce()) -> bool {
    let (mut work, mut waits) = (pin!(work), 0..step);
    let stopped = poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Ready(_) => Poll::Ready(false),
        Poll::Pending if waits.next().is_none() => Poll::Ready(true),
        Poll::Pending => Poll::Pending,
    });
    let was_reached = stopped.done();
    before_drop();
    was_reached
}

#[test]
fn a_future_dropped_at_any_await_leaves_no_node() {
    at_every_step(|_, client, path, stop, step| drop_at(step, tour(client, path, stop), || {}));
}

#[test]
fn a_future_dropped_at_any_await_while_disconnected_leaves_no_node() {
    at_every_step(|proxy, client, path, stop, step| {
        drop_at(step, tour(client, path, stop), || {
            proxy.sever();
            wait_until("the disconnect", || !client.state().is_connected());
        })
    });
}

#[test]
fn a_request_or_a_reply_lost_at_any_step_leaves_no_node() {
    for fault in [Fault::LoseReply, Fault::CutBefore] {
        at_every_step(|proxy, client, path, stop, step| {
            let mut requests = 0..step;
            let is_due = move |frame: &Frame| {
                frame.opcode.is_some_and(|it| frame.is_request(it)) && requests.next().is_none()
            };
            let trigger = proxy.on(is_due, fault);
            tour(client, path, stop).done();
            trigger.fired()
        });
    }
}

#[test]
fn the_nodes_of_a_create_whose_reply_was_lost_are_adopted() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    let lost = lose_create_reply(&proxy);
    let guard = Mutex::new(&client, &site.path).visible_to_kazoo().lock().done().unwrap();
    assert!(lost.fired() && guard.path().ends_with("-lock-0000000000"));
    assert_eq!(site.children().len(), 2);
    assert_eq!(site.client.exists(guard.path()).done().unwrap().unwrap().czxid, guard.token());
}

/// A `sync` would not wait for a create that the leader has ordered and not yet committed.
#[test]
fn a_lost_create_is_looked_for_only_after_a_transaction() {
    let (site, (proxy, client)) = (Site::persistent(), proxied());
    proxy.record();
    let lost = lose_create_reply(&proxy);
    let _guard = Mutex::new(&client, &site.path).lock().done().unwrap();
    let first_link = lost.wait().link;
    let kinds = [opcode::MULTI, opcode::SYNC, opcode::GET_CHILDREN];
    let frames = proxy.frames().into_iter().filter(|frame| frame.link > first_link);
    let mut sent = frames.filter_map(|frame| kinds.into_iter().find(|&it| frame.is_request(it)));
    assert_eq!([sent.next(), sent.next()], [Some(opcode::MULTI), Some(opcode::GET_CHILDREN)]);
}
