//! Waiting with a timeout, and iterating over streams.

use std::future::{pending, poll_fn, ready};
use std::task::Poll;
use std::time::Duration;

use zk_client::{
    Client, Config, ErrorKind, EventKind, State, Wait, WaitIter, WatchMode, WatchUpdate,
};

use zk_recipes::{Mutex, follow};
use zk_tests::adapters::{ADAPTERS, finish};
use zk_tests::{PATIENCE, Server, cases, wait_until};

cases![
    a_timeout_may_be_zero_or_endless_and_ends_a_future_that_keeps_waking,
    a_borrowed_watch_outlives_a_timeout,
    a_lock_that_was_waited_for_in_vain_leaves_no_node,
    an_iterator_yields_each_item_and_ends_with_its_stream,
    the_streams_of_recipes_have_iterators_too,
];

const BRIEFLY: Duration = Duration::from_millis(20);

fn a_timeout_may_be_zero_or_endless_and_ends_a_future_that_keeps_waking() {
    assert_eq!(ready(1).wait_timeout(Duration::ZERO), Some(1));
    assert_eq!(pending::<()>().wait_timeout(Duration::ZERO), None);
    let restless = poll_fn(|cx| {
        cx.waker().wake_by_ref();
        Poll::<()>::Pending
    });
    assert_eq!(restless.wait_timeout(BRIEFLY), None);
    on_both_adapters(|client| {
        assert!(client.exists("/").wait_timeout(Duration::MAX).unwrap().unwrap().is_some());
    });
}

fn a_borrowed_watch_outlives_a_timeout() {
    on_both_adapters(|client| {
        let (_, mut watch) = finish(client.watch_exists("/a")).unwrap();
        assert!((&mut watch).wait_timeout(BRIEFLY).is_none());
        drop(client.create("/a", ""));
        assert_eq!(watch.wait_timeout(PATIENCE).unwrap().unwrap().kind(), EventKind::Created);
    });
}

fn a_lock_that_was_waited_for_in_vain_leaves_no_node() {
    on_both_adapters(|client| {
        let mutex = Mutex::new(client, "/lock");
        let _guard = finish(mutex.lock()).unwrap();
        let mut second = Box::pin(mutex.lock());
        let contenders = || finish(mutex.contenders()).unwrap().len();
        wait_until("its node", || {
            (&mut second).wait_timeout(BRIEFLY).is_none() && contenders() == 2
        });
        assert!(second.wait_timeout(BRIEFLY).is_none());
        wait_until("its node to go", || contenders() == 1);
    });
}

fn an_iterator_yields_each_item_and_ends_with_its_stream() {
    on_both_adapters(|client| {
        let mut watch = finish(client.add_watch("/", WatchMode::Recursive)).unwrap();
        let statuses = client.watch_status();
        drop((client.create("/a", ""), client.create("/b", "")));
        let events = (&mut watch).wait_iter().take(2).map(|update| match update.unwrap() {
            WatchUpdate::Event(event) => event.path().to_owned(),
            WatchUpdate::Gap => panic!("nothing was missed"),
        });
        assert_eq!(events.collect::<Vec<_>>(), ["/a", "/b"]);

        drop(client.close());
        let rest: Vec<_> = watch.wait_iter().map(|update| update.unwrap_err().kind()).collect();
        assert_eq!(rest, [ErrorKind::Closed]);
        let states: Vec<_> = statuses.wait_iter().map(|status| status.state).collect();
        assert_eq!(states, [State::Connected, State::Closed]);
    });
}

fn the_streams_of_recipes_have_iterators_too() {
    on_both_adapters(|client| {
        let mut values = follow(client, "/config").wait_iter().map(|value| value.unwrap().node);
        assert!(values.next().unwrap().is_none());
        drop(client.create("/config", "one"));
        assert_eq!(values.next().unwrap().unwrap().data, "one");
    });
}

fn on_both_adapters(test: impl Fn(&Client)) {
    let server = Server::shared();
    for adapter in ADAPTERS {
        test(&adapter.connect(Config::new(server.hosts() + &server.subtree("waiting"))));
    }
}
