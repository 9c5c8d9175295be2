//! No watcher misses a change.
//!
//! Waiting for watchers to converge would prove little, as the next change or reconnect repairs most
//! misses. So each also keeps reading what it watches. A notification comes before any reply that
//! shows its change, so a read that differs from the watcher's view while its watch is silent is a
//! miss.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::OnceLock;
use std::{mem, thread};

use zk_tokio::{Client, ErrorKind, Read, Result, Wait, Watch, WatchMode, WatchUpdate};

use crate::context::{Context, ensure, is_interruption, pause, retry_interrupted, within};

const ROOT: &str = "/watched";
/// The first is never deleted.
const NODES: [&str; 4] = ["/watched/a", "/watched/b", "/watched/a/c", "/watched/a/d"];

/// All on one session and on the same paths, where a 3.8 server lets them collide.
const WATCHERS: [fn(&Watcher) -> usize; 5] = [data, exists, children, persistent, recursive];

pub(crate) fn run(context: &Context) -> String {
    let changer = context.connect(0);
    ensure(&changer, ROOT);
    ensure(&changer, NODES[0]);
    // Only a session that begins after a write is sure to see it, whichever server it is on.
    let clients = [context.connect(0), context.connect(1)];
    let last_zxid = OnceLock::new();

    let watchers = clients.len() * WATCHERS.len();
    let counts = context.workers(watchers + 1, |index| match clients.get(index / WATCHERS.len()) {
        Some(client) => {
            WATCHERS[index % WATCHERS.len()](&Watcher { client, last_zxid: &last_zxid })
        }
        None => change_nodes(context, &changer, &last_zxid),
    });
    assert!(!counts.contains(&0), "a watcher saw nothing: {counts:?}");
    let seen: usize = counts[..watchers].iter().sum();
    format!("{watchers} watchers were told of {seen} changes or gaps, missed none and converged")
}

fn change_nodes(context: &Context, client: &Client, last_zxid: &OnceLock<i64>) -> usize {
    let mut changes = 0;
    while !context.is_healed() {
        let path = fastrand::choice(NODES).unwrap();
        let result = match fastrand::u8(..3) {
            0 => client.create(path, "").wait().map(drop),
            1 if path != NODES[0] => client.delete(path).wait(),
            _ => client.set_data(path, "").wait().map(drop),
        };
        match result {
            Ok(()) => changes += 1,
            Err(error) if matches!(error.kind(), ErrorKind::NoNode | ErrorKind::NodeExists) => {}
            Err(error) => assert!(is_interruption(&error), "{error}"),
        }
        thread::sleep(pause() / 2);
    }
    last_zxid.get_or_init(|| retry_interrupted(|| client.set_data(NODES[0], "last")).mzxid);
    changes
}

struct Watcher<'a> {
    client: &'a Client,
    /// Set after the last change.
    last_zxid: &'a OnceLock<i64>,
}

fn data(watcher: &Watcher) -> usize {
    let client = watcher.client;
    watcher.follow_once(
        async || client.watch_data(NODES[0]).await.map(|(node, watch)| (node.stat.mzxid, watch)),
        async || Ok(client.get_data(NODES[0]).await?.stat.mzxid),
    )
}

fn exists(watcher: &Watcher) -> usize {
    let client = watcher.client;
    watcher.follow_once(|| client.watch_exists(NODES[1]), || client.exists(NODES[1]))
}

fn children(watcher: &Watcher) -> usize {
    let client = watcher.client;
    watcher.follow_once(
        async || client.watch_children_with_stat(ROOT).await.map(|(_, stat, w)| (stat.pzxid, w)),
        async || Ok(client.get_children_with_stat(ROOT).await?.1.pzxid),
    )
}

fn persistent(watcher: &Watcher) -> usize {
    watcher.follow_stream(NODES[1], WatchMode::Persistent, &NODES[1..2])
}

fn recursive(watcher: &Watcher) -> usize {
    watcher.follow_stream(ROOT, WatchMode::Recursive, &NODES)
}

impl Watcher<'_> {
    /// Returns how often the watch fired.
    fn follow_once<T, W, R>(&self, watch: impl Fn() -> W, read: impl Fn() -> R) -> usize
    where
        T: Debug + PartialEq,
        W: Future<Output = Result<(T, Watch)>>,
        R: Future<Output = Result<T>>,
    {
        let mut fired = 0;
        loop {
            let (view, mut changed) = retry_interrupted(&watch);
            while within(pause(), &mut changed).is_none() {
                let is_last = self.has_caught_up();
                let now = retry_interrupted(&read);
                if changed.try_recv().is_none() {
                    assert_eq!(view, now, "a change was missed");
                    if is_last {
                        return fired;
                    }
                }
            }
            fired += 1;
        }
    }

    /// Returns how many updates came.
    fn follow_stream(&self, root: &str, mode: WatchMode, covered: &[&str]) -> usize {
        let reads: Vec<_> = covered.iter().map(|path| Read::data(*path)).collect();
        let snapshot = || -> Vec<_> {
            let nodes = retry_interrupted(|| self.client.multi_read(&reads)).into_iter();
            nodes.map(|node| Some(node.ok()?.into_node()?.stat.mzxid)).collect()
        };
        let mut watch = retry_interrupted(|| self.client.add_watch(root, mode));
        let (mut view, mut updates) = (snapshot(), 0);
        let mut told = BTreeSet::new();
        loop {
            let is_last = self.has_caught_up();
            let now = snapshot();
            // What was taken from the stream last time may have been newer than that snapshot.
            let told_before = mem::take(&mut told);
            while let Some(update) = watch.try_recv() {
                updates += 1;
                match update.unwrap() {
                    WatchUpdate::Event(event) => told.extend([event.path().to_owned()]),
                    WatchUpdate::Gap => told.extend(covered.iter().map(|path| path.to_string())),
                }
            }
            for ((path, old), new) in covered.iter().zip(view).zip(&now) {
                let was_told = told.contains(*path) || told_before.contains(*path);
                assert!(old == *new || was_told, "missed: {path} went from {old:?} to {new:?}");
            }
            if is_last {
                return updates;
            }
            view = now;
            thread::sleep(pause() / 2);
        }
    }

    /// Whether the changes are over, and this session's next read will show them all.
    fn has_caught_up(&self) -> bool {
        self.last_zxid.get().is_some_and(|last| {
            retry_interrupted(|| self.client.get_data(NODES[0])).stat.mzxid >= *last
        })
    }
}
