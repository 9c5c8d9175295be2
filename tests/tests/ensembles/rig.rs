//! What the tests share.

use zk_client::{Client, Config, Credential, FirstConnect, Result, State, Status};
pub(crate) use zk_tests::adapters::{ADAPTERS, Adapter, finish};
use zk_tests::{PATIENCE, Release, SUPER_USER, Setup, wait_for};

/// No outage that a test waits out is long enough to end such a session.
pub(crate) fn config(hosts: impl ToString) -> Config {
    Config::new(hosts.to_string())
        .first_connect(FirstConnect::Forever)
        .session_timeout(PATIENCE * 2)
}

pub(crate) fn admin(adapter: Adapter, hosts: impl ToString) -> Client {
    adapter.connect(config(hosts).auth(Credential::new("digest", SUPER_USER)))
}

pub(crate) fn each_release() -> impl Iterator<Item = Setup> {
    Release::all().iter().map(|&release| Setup::default().release(release))
}

pub(crate) fn newest_release() -> Setup {
    each_release().last().unwrap()
}

/// Repeats a request that an election interrupts.
#[track_caller]
pub(crate) fn insist<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> T {
    let answer = wait_for("an answer", || match finish(request()) {
        Err(error) if error.kind().is_connection_loss() => None,
        answer => Some(answer),
    });
    answer.unwrap()
}

#[track_caller]
pub(crate) fn reach(client: &Client, state: State) -> Status {
    wait_for(&format!("{state:?}"), || {
        let status = client.status();
        assert!(status.state == state || !status.is_final, "{status:?}");
        Some(status).filter(|status| status.state == state)
    })
}
