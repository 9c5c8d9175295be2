//! Which watch gets which event: alone, and with others on its path, which before 3.9 collide.

use zk_client::{Acl, Call, Client, CreateMode, Op, OpResult, Perms, WatchMode};
use zk_tests::Feature;

use self::{Kind::*, Write::*};
use crate::rig::{ExpectResult, Fixture, Seen, cases};

cases![
    each_kind_alone_gets_its_column_of_the_table,
    any_two_kinds_on_a_path_both_work,
    any_two_kinds_on_a_path_both_work_after_reconnects: Resume,
    dropping_the_earlier_of_two_watches_spares_the_later,
    dropping_the_later_of_two_watches_spares_the_earlier,
    all_kinds_on_a_path_work_whichever_comes_first,
    all_kinds_on_a_parent_and_a_child_get_their_own_events_after_reconnects: PersistentWatches + RecursiveWatches + Resume,
    a_watch_for_a_missing_node_works_beside_persistent_ones: PersistentWatches,
    a_persistent_watch_beside_a_recursive_one_hears_of_an_unreadable_child: PersistentWatches + RecursiveWatches,
];

fn each_kind_alone_gets_its_column_of_the_table(t: &Fixture) {
    check(t, kinds(t).into_iter().map(|kind| vec![kind]), Twist::None);
}

fn any_two_kinds_on_a_path_both_work(t: &Fixture) {
    check(t, pairs(t), Twist::None);
}

fn any_two_kinds_on_a_path_both_work_after_reconnects(t: &Fixture) {
    check(t, pairs(t), Twist::Reconnect);
}

fn dropping_the_earlier_of_two_watches_spares_the_later(t: &Fixture) {
    check(t, pairs(t), Twist::Drop(0));
}

fn dropping_the_later_of_two_watches_spares_the_earlier(t: &Fixture) {
    check(t, pairs(t), Twist::Drop(1));
}

fn all_kinds_on_a_path_work_whichever_comes_first(t: &Fixture) {
    let kinds = kinds(t);
    let rotation = |by| [&kinds[by..], &kinds[..by]].concat();
    let rotations = (0..kinds.len()).map(rotation);
    let reversed = rotations.clone().map(|kinds| kinds.into_iter().rev().collect());
    check(t, rotations.chain(reversed), Twist::None);
}

/// Before 3.9 the event is inferred from the child's own, which some builds of 3.8 withhold.
fn a_persistent_watch_beside_a_recursive_one_hears_of_an_unreadable_child(t: &Fixture) {
    let unreadable = [Acl::anyone(Perms::WRITE)];
    for (path, order) in [("/a", [Persistent, Recursive]), ("/b", [Recursive, Persistent])] {
        t.create(&[path]);
        let mut watches = order.map(|kind| (kind == Recursive, kind.set(&t.client, path)()));
        watches.sort_by_key(|(is_recursive, _)| *is_recursive);
        let mode = CreateMode::Persistent.with_acl(&unreadable);
        t.other.create_with(&format!("{path}/child"), "", mode).ok();
        t.catch_up();
        let [persistent, recursive] = watches.map(|(_, mut watch)| watch.seen());
        let is_heard = !t.target.is_before([3, 9]) || !recursive.is_empty();
        assert_eq!(persistent, Vec::from_iter(is_heard.then(|| format!("ChildrenChanged {path}"))));
    }
}

fn all_kinds_on_a_parent_and_a_child_get_their_own_events_after_reconnects(t: &Fixture) {
    t.create(&["/n", "/n/child"]);
    let mut watches = ["/n", "/n/child"].map(|path| KINDS.map(|kind| kind.set(&t.client, path)()));
    (0..3).for_each(|_| t.reconnect());
    t.other.set_data("/n/child", "").ok();
    t.other.delete("/n/child").ok();
    t.other.set_data("/n", "").ok();
    t.catch_up();
    let [parent, child] = watches.each_mut().map(|all| all.each_mut().map(|watch| watch.seen()));
    let (set, deleted) = ("DataChanged /n/child", "Deleted /n/child");
    let (set_parent, children) = ("DataChanged /n", "ChildrenChanged /n");
    let on_parent: [&[&str]; 5] = [
        &[set_parent],
        &[set_parent],
        &[children],
        &["Gap", children, set_parent],
        &["Gap", set, deleted, set_parent],
    ];
    let persistent = &["Gap", set, deleted];
    let on_child: [&[&str]; 5] = [&[set], &[set], &[deleted], persistent, persistent];
    assert_eq!(parent, on_parent);
    assert_eq!(child, on_child);
}

fn a_watch_for_a_missing_node_works_beside_persistent_ones(t: &Fixture) {
    let mut lineups = vec![[Exists, Persistent], [Persistent, Exists]];
    if t.has(Feature::RecursiveWatches) {
        lineups.extend([[Exists, Recursive], [Recursive, Exists]]);
    }
    for (n, lineup) in lineups.into_iter().enumerate() {
        let path = format!("/{n}");
        let watches = lineup.map(|kind| (kind, kind.set(&t.client, &path)()));
        t.client.create(&path, "").ok();
        t.client.set_data(&path, "").ok();
        for (kind, mut watch) in watches {
            assert_eq!(
                comparable(t, kind, watch.seen()),
                kind.expected(&[Create, Set], &path),
                "{kind:?} of {lineup:?}"
            );
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Data,
    Exists,
    Children,
    Persistent,
    Recursive,
}

const KINDS: [Kind; 5] = [Data, Exists, Children, Persistent, Recursive];

#[derive(Clone, Copy, Debug)]
enum Write {
    Create,
    Set,
    Delete,
    CreateChild,
    SetChild,
    DeleteChild,
}

/// Each kind of write comes first once, since a one-shot watch sees no further.
const SCRIPTS: [&[Write]; 3] = [
    &[Set, Set, CreateChild, SetChild, DeleteChild, Delete, Create],
    &[CreateChild, SetChild, DeleteChild, Set, Set],
    &[Delete, Create, Set, CreateChild],
];

/// What happens between setting the watches and writing.
#[derive(Clone, Copy, PartialEq)]
enum Twist {
    None,
    Reconnect,
    Drop(usize),
}

impl Kind {
    /// Sends the request. The returned function waits for the watch.
    fn set(self, client: &Client, path: &str) -> Box<dyn FnOnce() -> Box<dyn Seen>> {
        fn later<T: 'static, W: Seen + 'static>(
            call: Call<T>,
            watch: fn(T) -> W,
        ) -> Box<dyn FnOnce() -> Box<dyn Seen>> {
            Box::new(move || Box::new(watch(call.ok())))
        }
        match self {
            Data => later(client.watch_data(path), |(_, watch)| watch),
            Exists => later(client.watch_exists(path), |(_, watch)| watch),
            Children => later(client.watch_children(path), |(_, watch)| watch),
            Persistent => later(client.add_watch(path, WatchMode::Persistent), |watch| watch),
            Recursive => later(client.add_watch(path, WatchMode::Recursive), |watch| watch),
        }
    }

    fn is_persistent(self) -> bool {
        matches!(self, Persistent | Recursive)
    }

    /// The routing table.
    fn expected(self, script: &[Write], path: &str) -> Vec<String> {
        let events = script.iter().filter_map(|write| match (write, self) {
            (Delete, _) => Some(format!("Deleted {path}")),
            (Create | Set, Children) => None,
            (Create, _) => Some(format!("Created {path}")),
            (Set, _) => Some(format!("DataChanged {path}")),
            (CreateChild, Recursive) => Some(format!("Created {path}/child")),
            (SetChild, Recursive) => Some(format!("DataChanged {path}/child")),
            (DeleteChild, Recursive) => Some(format!("Deleted {path}/child")),
            (CreateChild | DeleteChild, Children | Persistent) => {
                Some(format!("ChildrenChanged {path}"))
            }
            (CreateChild | SetChild | DeleteChild, _) => None,
        });
        events.take(if self.is_persistent() { usize::MAX } else { 1 }).collect()
    }
}

impl Write {
    fn apply(self, client: &Client, path: &str) -> Call<Vec<OpResult>> {
        let child = format!("{path}/child");
        client.multi(&[match self {
            Create => Op::create(path, ""),
            Set => Op::set_data(path, ""),
            Delete => Op::delete(path),
            CreateChild => Op::create(child, ""),
            SetChild => Op::set_data(child, ""),
            DeleteChild => Op::delete(child),
        }])
    }
}

/// Keeper notifies once for each of its tables that has the path, so there repeats do not count.
fn comparable(t: &Fixture, kind: Kind, mut events: Vec<String>) -> Vec<String> {
    if t.target.is_keeper() && kind.is_persistent() {
        events.dedup();
    }
    events
}

/// The kinds that the server has.
fn kinds(t: &Fixture) -> Vec<Kind> {
    let has = |kind: &Kind| match kind {
        Persistent => t.has(Feature::PersistentWatches),
        Recursive => t.has(Feature::RecursiveWatches),
        Data | Exists | Children => true,
    };
    KINDS.into_iter().filter(has).collect()
}

fn pairs(t: &Fixture) -> Vec<Vec<Kind>> {
    let kinds = kinds(t);
    kinds.iter().flat_map(|&first| kinds.iter().map(move |&second| vec![first, second])).collect()
}

/// Runs each script under each line-up of watches, all at once and each on a node of its own.
fn check(t: &Fixture, lineups: impl IntoIterator<Item = Vec<Kind>>, twist: Twist) {
    let scenarios =
        lineups.into_iter().flat_map(|kinds| SCRIPTS.map(|script| (kinds.clone(), script)));
    let scenarios: Vec<_> =
        scenarios.enumerate().map(|(n, (k, s))| (format!("/{n}"), k, s)).collect();
    t.create(&scenarios.iter().map(|(path, ..)| path).collect::<Vec<_>>());

    let mut pending = Vec::new();
    for scenario @ (path, kinds, _) in &scenarios {
        let places = kinds.iter().enumerate();
        pending.extend(places.map(|(place, kind)| (scenario, place, kind.set(&t.client, path))));
    }
    let mut watches: Vec<_> =
        pending.into_iter().map(|(s, place, set)| (s, place, set())).collect();
    watches.retain(|(_, place, _)| twist != Twist::Drop(*place));
    if twist == Twist::Reconnect {
        (0..2).for_each(|_| t.reconnect());
    }
    t.catch_up();

    let mut writes = Vec::new();
    for (path, _, script) in &scenarios {
        writes.extend(script.iter().map(|write| write.apply(&t.other, path)));
    }
    writes.into_iter().for_each(|write| _ = write.ok());
    t.catch_up();

    for ((path, kinds, script), place, mut watch) in watches {
        let mut expected = kinds[place].expected(script, path);
        if twist == Twist::Reconnect && kinds[place].is_persistent() {
            expected.insert(0, "Gap".into());
        }
        let [seen, expected] = [watch.seen(), expected].map(|it| comparable(t, kinds[place], it));
        assert_eq!(seen, expected, "watch {place} of {kinds:?} under {script:?}");
    }
}
