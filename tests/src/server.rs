//! One ZooKeeper server process.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::admin;
use crate::port::Port;
use crate::process::{Process, scratch_dir};
use crate::release::{PerRelease, Release, java};
use crate::setup::Setup;
use crate::wait::{wait_for, wait_until};

/// A real server on loopback, standalone or a member of an [`Ensemble`](crate::Ensemble). It is
/// killed when dropped.
#[derive(Debug)]
pub struct Server {
    setup: Setup,
    main_class: &'static str,
    dir: PathBuf,
    // Before the ports, so that it is gone when they are released.
    state: Mutex<State>,
    port: Port,
    secure_port: Option<Port>,
}

impl Server {
    /// The standalone server that all tests of this binary share. Do not stop it: put a
    /// [`Proxy`](crate::Proxy) in front, and keep to a [`subtree`](Self::subtree).
    pub fn shared() -> &'static Self {
        Self::shared_on(Release::default())
    }

    /// Like [`shared`](Self::shared), for a given release.
    pub fn shared_on(release: Release) -> &'static Self {
        static SERVERS: PerRelease<Server> = PerRelease::new();
        SERVERS.get(release, || Self::start_with(&Setup::default().release(release)))
    }

    /// Starts a standalone server with the default [`Setup`], and waits until it serves.
    pub fn start() -> Self {
        Self::start_with(&Setup::default())
    }

    /// Starts a standalone server, and waits until it serves.
    pub fn start_with(setup: &Setup) -> Self {
        let server = Self::stopped(setup);
        server.restart();
        server
    }

    /// Prepares a standalone server whose address is known, for [`restart`](Self::restart) to start.
    pub fn stopped(setup: &Setup) -> Self {
        let port = Port::reserve();
        let config = format!("tickTime=100\n{}", listen_lines("clientPort", &port));
        Self::prepare(setup, "org.apache.zookeeper.server.ZooKeeperServerMain", port, config)
    }

    /// The address for plain-text clients.
    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// [`addr`](Self::addr) as a connect string.
    pub fn hosts(&self) -> String {
        self.addr().to_string()
    }

    /// The address for TLS clients. Needs [`Setup::secure_port`].
    pub fn secure_addr(&self) -> SocketAddr {
        self.secure_port.as_ref().expect("the setup has no secure port").addr()
    }

    /// The working directory, with the configuration, the data and the setup's files.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The process id, unless killed.
    pub fn pid(&self) -> Option<u32> {
        self.state().process.as_ref().map(|process| process.id())
    }

    /// What the server has logged, over all its runs.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.join(LOG)).unwrap_or_default()).into_owned()
    }

    /// Creates an empty node that no other test uses, and returns its path.
    pub fn subtree(&self, label: &str) -> String {
        admin::create_subtree(self.addr(), label)
    }

    /// Ends a session as an expiry does.
    pub fn end_session(&self, id: i64, password: &[u8]) {
        admin::end_session(self.addr(), id, password);
    }

    /// Kills the process with SIGKILL. Its data and its ports are kept.
    pub fn kill(&self) {
        *self.state() = State::default();
    }

    /// Kills the process if it runs, starts it again, and waits until it serves. A member serves
    /// only with a quorum: to bring back several, [`launch`](Self::launch) them first.
    pub fn restart(&self) {
        self.launch();
        self.wait_until_serving();
    }

    /// Like [`restart`](Self::restart), without waiting.
    pub fn launch(&self) {
        self.kill();
        let log = File::options().create(true).append(true).open(self.dir.join(LOG));
        let log = log.expect("cannot open the server's log");
        let mut command = java(&self.setup.release.classpath());
        command.args(self.setup.jvm_flags()).arg(self.main_class).arg(self.dir.join("zoo.cfg"));
        command.current_dir(&self.dir).stdin(Stdio::null());
        command.stdout(log.try_clone().expect("cannot share the server's log")).stderr(log);
        self.state().process = Some(Process::spawn(&mut command));
    }

    /// Waits until clients are served. Panics with the log if the process exits.
    pub fn wait_until_serving(&self) {
        wait_until("the server to serve", || {
            let exit = self.state().process.as_mut().map(|process| process.try_wait());
            assert!(matches!(exit, Some(Ok(None))), "the server is not running:\n{}", self.log());
            let open = |port: &Port| TcpStream::connect(port.addr()).is_ok();
            self.mode().is_some() && self.secure_port.as_ref().is_none_or(open)
        });
    }

    /// Freezes the process, as a long garbage collection does. Its sockets stay open.
    pub fn pause(&self) {
        self.set_paused(true);
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) {
        self.set_paused(false);
    }

    /// Whether it is neither killed nor paused.
    pub fn is_running(&self) -> bool {
        let state = self.state();
        state.process.is_some() && !state.paused
    }

    /// Sends a four-letter word, until it is answered.
    pub fn four_letter_word(&self, word: &str) -> String {
        wait_for(&format!("an answer to {word}"), || self.ask(word))
    }

    /// `standalone`, `leader`, `follower`, `observer` or `read-only`; `None` while it does not serve.
    pub fn mode(&self) -> Option<String> {
        value_after(&self.ask("srvr")?, "Mode:").map(str::to_owned)
    }

    /// The major, minor and patch number that the server reports.
    pub fn version(&self) -> [u32; 3] {
        let text = self.metric("zk_version");
        let mut numbers = text.split(['.', '-', ',']).map(|number| number.parse().ok());
        [(); 3].map(|()| numbers.next().flatten().expect("a malformed server version"))
    }

    /// One value from `mntr`, such as `zk_ephemerals_count`.
    pub fn metric(&self, name: &str) -> String {
        let key = format!("{name}\t");
        wait_for(name, || value_after(&self.ask("mntr")?, &key).map(str::to_owned))
    }

    /// The entries in the data and child watch tables, over all sessions.
    pub fn watch_count(&self) -> usize {
        self.metric("zk_watch_count").parse().expect("a malformed watch count")
    }

    /// See [`watched_paths`](crate::watched_paths).
    pub fn watched_paths(&self, session_id: i64) -> Vec<String> {
        admin::watched_paths(self.addr(), session_id)
    }

    /// Whether this session is connected here.
    pub fn holds_session(&self, session_id: i64) -> bool {
        self.ask("cons").is_some_and(|links| links.contains(&format!("sid={session_id:#x},")))
    }

    pub(crate) fn prepare(
        setup: &Setup,
        main_class: &'static str,
        port: Port,
        mut config: String,
    ) -> Self {
        let secure_port = setup.secure_port.then(Port::reserve);
        config.extend(secure_port.iter().map(|port| listen_lines("secureClientPort", port)));
        let dir = scratch_dir();
        setup.write_files(&dir, &config);
        Self { setup: setup.clone(), main_class, dir, state: Mutex::default(), port, secure_port }
    }

    pub(crate) fn ask(&self, word: &str) -> Option<String> {
        self.is_running().then(|| admin::four_letter_word(self.addr(), word).ok()).flatten()
    }

    fn set_paused(&self, paused: bool) {
        let mut state = self.state();
        let process = state.process.as_ref().expect("the server was killed");
        process.signal(if paused { "STOP" } else { "CONT" });
        state.paused = paused;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const LOG: &str = "server.log";

#[derive(Debug, Default)]
struct State {
    process: Option<Process>,
    paused: bool,
}

pub(crate) fn listen_lines(setting: &str, port: &Port) -> String {
    format!("{setting}={}\n{setting}Address={}\n", port.addr().port(), port.addr().ip())
}

fn value_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim)
}
