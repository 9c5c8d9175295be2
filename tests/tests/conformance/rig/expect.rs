//! Waiting on futures with a deadline, and reading what watches have seen.

use std::panic::Location;

use futures_lite::{FutureExt, future::block_on};
use zk_client::{
    Client, Error, ErrorKind, EventStream, PersistentWatch, Result, SessionEvent, State, Status,
    Watch, WatchEvent, WatchUpdate,
};
use zk_tests::{PATIENCE, wait_for};

pub(crate) trait Expect: Future + Sized {
    /// Blocks for the output. A hang fails the case.
    #[track_caller]
    fn resolves(self) -> Self::Output {
        let deadline = async { smol::Timer::after(PATIENCE).await };
        let output = block_on(async { Some(self.await) }.or(async { (deadline.await, None).1 }));
        output.unwrap_or_else(|| panic!("no answer within {PATIENCE:?} at {}", Location::caller()))
    }
}

impl<F: Future> Expect for F {}

pub(crate) trait ExpectResult<T>: Future<Output = Result<T>> + Sized {
    #[track_caller]
    fn ok(self) -> T {
        self.resolves().unwrap()
    }

    #[track_caller]
    fn error(self) -> Error {
        self.resolves().err().expect("this should have failed")
    }

    #[track_caller]
    fn fails(self) -> ErrorKind {
        self.error().kind()
    }
}

impl<T, F: Future<Output = Result<T>>> ExpectResult<T> for F {}

/// Waits until a client is in this state, and gives its status.
#[track_caller]
pub(crate) fn state_of(client: &Client, state: State) -> Status {
    status_where(client, &format!("{state:?}"), |status| status.state == state)
}

/// Waits for a status that `matches`. A session that ends without one fails the case at once.
#[track_caller]
pub(crate) fn status_where(
    client: &Client,
    what: &str,
    matches: impl Fn(&Status) -> bool,
) -> Status {
    let status = wait_for(what, || Some(client.status()).filter(|it| it.is_final || matches(it)));
    assert!(matches(&status), "waited for {what}, but {}", status.cause);
    status
}

pub(crate) const NOTHING: [&str; 0] = [];

pub(crate) trait Seen {
    /// What has arrived, without waiting: `Created /a`, `Gap`, a state or the kind of an error.
    fn seen(&mut self) -> Vec<String>;
}

/// Checks a watch that was set only if the server has its kind.
#[track_caller]
pub(crate) fn assert_seen_if_set(watch: &mut Option<impl Seen>, expected: &[&str]) {
    if let Some(watch) = watch {
        assert_eq!(watch.seen(), expected);
    }
}

impl Seen for Watch {
    fn seen(&mut self) -> Vec<String> {
        let ending = self.try_recv().map(|ending| ending.map_or_else(error_text, event_text));
        ending.into_iter().collect()
    }
}

impl Seen for PersistentWatch {
    fn seen(&mut self) -> Vec<String> {
        let mut seen = Vec::new();
        loop {
            match self.try_recv() {
                Some(Ok(WatchUpdate::Event(event))) => seen.push(event_text(event)),
                Some(Ok(WatchUpdate::Gap)) => seen.push("Gap".into()),
                ending => {
                    seen.extend(ending.and_then(Result::err).map(error_text));
                    return seen;
                }
            }
        }
    }
}

impl Seen for EventStream {
    fn seen(&mut self) -> Vec<String> {
        let text = |event| match event {
            SessionEvent::Status(status) => format!("{:?}", status.state),
            SessionEvent::Watch(event) => event_text(event),
            other => format!("{other:?}"),
        };
        std::iter::from_fn(|| self.try_recv()).map(text).collect()
    }
}

fn event_text(event: WatchEvent) -> String {
    format!("{:?} {}", event.kind(), event.path())
}

fn error_text(error: Error) -> String {
    format!("{:?}", error.kind())
}
