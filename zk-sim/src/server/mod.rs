mod shared_model;
mod threads;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use self::shared_model::SharedModel;
use crate::model::{Ensemble, ServerConfig};

/// An in-memory ZooKeeper on a loopback port. Dropping it closes every socket and ends its threads.
///
/// It runs on threads of its own, so it serves tests on any runtime or none.
///
/// # Panics
///
/// The methods that take a session panic if it is not live, because the test would otherwise
/// pass without the fault that it asked for.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    shared: Arc<SharedModel>,
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    /// Starts a server on a free port. It is ready when this returns.
    pub fn start() -> io::Result<Self> {
        Self::with_config(ServerConfig::default())
    }

    /// Starts a server with other settings on a free port.
    pub fn with_config(config: ServerConfig) -> io::Result<Self> {
        Self::listen(0, config)
    }

    /// Starts a server on the given port of 127.0.0.1; 0 picks a free one.
    ///
    /// Fails if the port is taken, or if `config` asks for any number of servers but one.
    pub fn listen(port: u16, config: ServerConfig) -> io::Result<Self> {
        if config.servers != 1 {
            let message =
                format!("a Server is one server, but ServerConfig::servers is {}", config.servers);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let listener = TcpListener::bind(address).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
        })?;
        let epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let shared = Arc::new(SharedModel::new(Ensemble::new(ServerConfig { epoch, ..config })));

        let mut server = Self { address: listener.local_addr()?, shared, threads: Vec::new() };
        server.spawn("zk-sim timers", SharedModel::run_timers)?;
        server.spawn("zk-sim listener", move |shared| threads::accept(&listener, shared))?;
        Ok(server)
    }

    /// The connect string, such as `127.0.0.1:40123`.
    pub fn hosts(&self) -> String {
        self.address.to_string()
    }

    /// Where the server listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Expires a session now. Its ephemerals are gone when this returns, and its client finds out
    /// when it reconnects.
    #[track_caller]
    pub fn expire_session(&self, session: impl Into<i64>) {
        self.with_session(session.into(), Ensemble::expire_session);
    }

    /// Closes a session's connection. Its client can reconnect at once.
    #[track_caller]
    pub fn cut_link(&self, session: impl Into<i64>) {
        self.with_session(session.into(), Ensemble::cut_link);
    }

    /// Closes a session's connection, and keeps it out until [`heal`](Self::heal) or its expiry.
    #[track_caller]
    pub fn isolate(&self, session: impl Into<i64>) {
        self.with_session(session.into(), |model, session| model.set_isolated(session, true));
    }

    /// Lets an isolated session reconnect.
    #[track_caller]
    pub fn heal(&self, session: impl Into<i64>) {
        self.with_session(session.into(), |model, session| model.set_isolated(session, false));
    }

    /// Applies the session's next write, but closes the connection in place of the reply.
    #[track_caller]
    pub fn lose_next_reply(&self, session: impl Into<i64>) {
        self.with_session(session.into(), Ensemble::lose_next_reply);
    }

    /// Inspects or changes the model behind the server, which answers no client until this returns.
    ///
    /// ```
    /// let server = zk_sim::Server::start()?;
    /// assert!(server.model(|model| model.tree().get("/zookeeper").is_some()));
    /// # std::io::Result::Ok(())
    /// ```
    pub fn model<T>(&self, action: impl FnOnce(&mut Ensemble) -> T) -> T {
        self.shared.with_model(action)
    }

    #[track_caller]
    fn with_session(&self, session: i64, fault: impl FnOnce(&mut Ensemble, i64) -> bool) {
        let live = self.model(|model| fault(model, session));
        assert!(live, "session {session:#x} is not live on the server at {}", self.address);
    }

    fn spawn(
        &mut self,
        name: &str,
        run: impl FnOnce(&SharedModel) + Send + 'static,
    ) -> io::Result<()> {
        let shared = self.shared.clone();
        self.threads.push(thread::Builder::new().name(name.into()).spawn(move || run(&shared))?);
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stop();
        // The listener is blocked in `accept`, and only a connection wakes it. If connecting fails,
        // joining its thread would hang.
        if TcpStream::connect(self.address).is_ok() {
            self.threads.drain(..).for_each(|thread| _ = thread.join());
        }
    }
}
