//! What each case is given.

use std::net::SocketAddr;
use std::time::Duration;

use zk_client::{
    Client, Config, ErrorKind, FirstConnect, PersistentWatch, Result, State, WatchMode,
};
use zk_tests::{Feature, Frame, PATIENCE, Proxy, create_subtree, wait_until, watched_paths};

use super::executor::Executor;
use super::expect::{ExpectResult, state_of};
use super::target::Target;

/// A subtree of the target's shared server, and two sessions that have it as their chroot.
pub(crate) struct Fixture {
    pub(crate) target: Target,
    pub(crate) server: SocketAddr,
    /// The server's path of the subtree.
    pub(crate) root: String,
    /// The client under test. It connects through `proxy`.
    pub(crate) client: Client,
    /// Connected directly, to act and to look while `client` is cut off.
    pub(crate) other: Client,
    /// Records all frames.
    pub(crate) proxy: Proxy,
    executor: Executor,
}

impl Fixture {
    pub(crate) fn new(target: Target) -> Self {
        let (server, executor) = (target.server(), Executor::new(target.adapter));
        let (root, proxy) = (create_subtree(server, "case"), Proxy::new(server));
        proxy.record();
        let [client, other] = [proxy.addr(), server]
            .map(|hosts| executor.start(patient(target, format!("{hosts}{root}"))).unwrap());
        client.connected().ok();
        other.connected().ok();
        Self { target, server, root, client, other, proxy, executor }
    }

    /// Checks that dropping the handles leaves no task and no connection, whatever the case did.
    pub(crate) fn finish(self) {
        let Self { client, other, proxy, executor, .. } = self;
        proxy.disarm();
        proxy.heal();
        drop((client, other));
        wait_until("all tasks to end", || executor.is_idle());
        wait_until("all connections to close", || proxy.links_open() == 0);
    }

    /// The settings of `client`.
    pub(crate) fn config(&self) -> Config {
        self.config_for(format!("{}{}", self.proxy.addr(), self.root))
    }

    pub(crate) fn config_for(&self, connect_string: impl Into<String>) -> Config {
        patient(self.target, connect_string.into())
    }

    pub(crate) fn start(&self, config: Config) -> Client {
        self.executor.start(config).unwrap()
    }

    #[track_caller]
    pub(crate) fn connect(&self, config: Config) -> Client {
        let client = self.start(config);
        client.connected().ok();
        client
    }

    /// Runs `queue` on a new client that cannot connect until it returns, so that its requests
    /// leave together. Unlike [`offline`](Self::offline), this needs no resume. It does not wait
    /// for the connection, since a fault that strikes those requests may have ended it by then.
    #[track_caller]
    pub(crate) fn before_connecting<T>(&self, queue: impl FnOnce(&Client) -> T) -> (Client, T) {
        self.proxy.refuse();
        let client = self.start(self.config());
        let queued = queue(&client);
        self.proxy.heal();
        (client, queued)
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.target.has(feature)
    }

    /// For a call that a case can do without. It must succeed if the server has the feature, and
    /// fail as `Unimplemented` if not.
    #[track_caller]
    pub(crate) fn if_supported<T>(
        &self,
        feature: Feature,
        call: impl Future<Output = Result<T>>,
    ) -> Option<T> {
        if self.has(feature) {
            return Some(call.ok());
        }
        assert_eq!(call.fails(), ErrorKind::Unimplemented);
        None
    }

    /// A recursive watch, or else a persistent one, if the server has either. Both report the
    /// changes of the node at `path` itself.
    #[track_caller]
    pub(crate) fn persistent_watch(&self, client: &Client, path: &str) -> Option<PersistentWatch> {
        let add = |feature, mode| self.if_supported(feature, client.add_watch(path, mode));
        add(Feature::RecursiveWatches, WatchMode::Recursive)
            .or_else(|| add(Feature::PersistentWatches, WatchMode::Persistent))
    }

    /// One more runtime of the target's kind.
    pub(crate) fn new_executor(&self) -> Executor {
        Executor::new(self.target.adapter)
    }

    /// Creates empty nodes from the other session.
    #[track_caller]
    pub(crate) fn create(&self, paths: &[impl AsRef<str>]) {
        let calls: Vec<_> = paths.iter().map(|path| self.other.create(path.as_ref(), "")).collect();
        for call in calls {
            call.ok();
        }
    }

    #[track_caller]
    pub(crate) fn exists(&self, path: &str) -> bool {
        self.other.exists(path).ok().is_some()
    }

    /// Returns once `client` has had the notifications of all writes so far.
    #[track_caller]
    pub(crate) fn catch_up(&self) {
        self.client.sync("/").ok();
    }

    /// Runs `meanwhile` with `client` disconnected, and then lets it resume.
    #[track_caller]
    pub(crate) fn offline<T>(&self, client: &Client, meanwhile: impl FnOnce() -> T) -> T {
        self.proxy.sever();
        state_of(client, State::Disconnected);
        let result = meanwhile();
        self.proxy.heal();
        client.connected().ok();
        result
    }

    #[track_caller]
    pub(crate) fn reconnect(&self) {
        self.offline(&self.client, || ());
    }

    /// Ends the session of a client behind the proxy. It finds out once the proxy is healed.
    #[track_caller]
    pub(crate) fn expire_unnoticed(&self, client: &Client) {
        let session = client.saved_session().unwrap();
        self.proxy.sever();
        state_of(client, State::Disconnected);
        self.target.end_session(&session);
    }

    /// How many paths the server watches for `client`, not counting one-shot child watches.
    pub(crate) fn paths_watched_on_server(&self) -> usize {
        watched_paths(self.server, self.client.session_id().unwrap().0).len()
    }

    /// The recorded requests with this opcode.
    pub(crate) fn sent(&self, opcode: i32) -> Vec<Frame> {
        self.proxy.frames().into_iter().filter(|frame| frame.is_request(opcode)).collect()
    }
}

/// No timer fires because the machine is loaded, and reconnects are prompt.
fn patient(target: Target, connect_string: String) -> Config {
    Config::new(connect_string)
        .coalesce_reads(target.coalesce_reads)
        .session_timeout(Duration::from_secs(60))
        .first_connect(FirstConnect::Within(PATIENCE))
        .attempt_timeout(PATIENCE)
        .close_timeout(PATIENCE)
        .max_backoff(Duration::from_millis(100))
}
