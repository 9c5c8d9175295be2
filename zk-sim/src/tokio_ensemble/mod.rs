//! The model on tokio's clock, reached through connections that are only memory.

mod endpoint;
mod network;

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use zk_client::{Client, Config, Result};

use self::endpoint::Endpoint;
use self::network::{Network, Reach};
use crate::model::{Ensemble, ServerConfig};

/// An in-memory ensemble on the clock of a tokio test. It uses no socket and no thread, so with
/// `start_paused` its timeouts take no real time.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> zk_sim::zk_client::Result<()> {
/// use zk_sim::zk_client::{CreateMode, EventKind};
///
/// let zk = zk_sim::TokioEnsemble::start();
/// let (member, onlooker) = (zk.connect().await?, zk.connect().await?);
/// member.create_with("/member", "", CreateMode::Ephemeral).await?;
/// let (_, changed) = onlooker.watch_exists("/member").await?;
///
/// zk.partition(&member);
/// assert_eq!(changed.await?.kind(), EventKind::Deleted);
/// # Ok(()) }
/// ```
///
/// A round trip takes a millisecond of that clock. The ensemble runs for as long as a clone of this
/// or one of its clients lives.
///
/// # Panics
///
/// The faults panic for a client that this ensemble did not make. Those that act on a session also
/// panic if the client has no live one, because the test would otherwise pass without its fault.
#[derive(Clone)]
pub struct TokioEnsemble {
    network: Arc<Network>,
}

/// A client's note of the ensemble that made it, and of its number there.
#[derive(Default)]
struct Origin(OnceLock<(Weak<Network>, usize)>);

impl TokioEnsemble {
    /// Starts three servers on the current tokio runtime. Panics if there is none.
    #[track_caller]
    pub fn start() -> Self {
        Self::with_config(ServerConfig { servers: 3, ..ServerConfig::default() })
    }

    /// Like [`start`](Self::start), with other settings.
    #[track_caller]
    pub fn with_config(config: ServerConfig) -> Self {
        Self { network: Network::start(config) }
    }

    /// A client with default settings, once it is connected.
    pub async fn connect(&self) -> Result<Client> {
        self.connect_with(self.config()).await
    }

    /// A client with your settings, once it is connected.
    ///
    /// Any connect string leads to this ensemble, and its chroot applies. The names `zk0`, `zk1` and
    /// so on stand for one server each, and every other host for all of them.
    pub async fn connect_with(&self, config: impl Into<Config>) -> Result<Client> {
        let client = self.start_client(config)?;
        client.connected().await?;
        Ok(client)
    }

    /// Like [`connect_with`](Self::connect_with), without waiting for the connection.
    pub fn start_client(&self, config: impl Into<Config>) -> Result<Client> {
        let id = self.network.change(|state| state.add_client());
        let client = Client::start(Endpoint { network: self.network.clone(), id }, config)?;
        client.extension::<Origin>().0.get_or_init(|| (Arc::downgrade(&self.network), id));
        Ok(client)
    }

    /// Default settings for a client, to adjust and pass to [`connect_with`](Self::connect_with).
    pub fn config(&self) -> Config {
        Config::new("zk")
    }

    /// Expires the client's session now. Its ephemerals are gone when this returns, and the client
    /// finds out when it reconnects.
    #[track_caller]
    pub fn expire_session(&self, client: &Client) {
        self.with_session(client, Ensemble::expire_session);
    }

    /// Closes the client's connection. It can reconnect at once.
    #[track_caller]
    pub fn cut_link(&self, client: &Client) {
        self.with_session(client, Ensemble::cut_link);
    }

    /// Applies the client's next write, but closes the connection in place of the reply.
    #[track_caller]
    pub fn lose_next_reply(&self, client: &Client) {
        self.with_session(client, Ensemble::lose_next_reply);
    }

    /// Closes the client's connection and refuses new ones until [`heal`](Self::heal), so the
    /// client knows at once that it is disconnected.
    #[track_caller]
    pub fn isolate(&self, client: &Client) {
        self.set_reach(client, Reach::Isolated);
    }

    /// Lets nothing pass between the client and any server until [`heal`](Self::heal). Nothing is
    /// closed, so the client notices only by the silence. As with TCP, what was sent arrives late.
    #[track_caller]
    pub fn partition(&self, client: &Client) {
        self.set_reach(client, Reach::Partitioned);
    }

    /// Ends the client's isolation or partition.
    #[track_caller]
    pub fn heal(&self, client: &Client) {
        self.set_reach(client, Reach::Open);
    }

    /// Inspects or changes the model, as for a fault between the servers.
    pub fn model<T>(&self, action: impl FnOnce(&mut Ensemble) -> T) -> T {
        self.network.change(|state| action(&mut state.model))
    }

    #[track_caller]
    fn id_of(&self, client: &Client) -> usize {
        match client.extension::<Origin>().0.get() {
            Some((network, id)) if network.as_ptr() == Arc::as_ptr(&self.network) => *id,
            _ => panic!("this client was not made by this TokioEnsemble"),
        }
    }

    #[track_caller]
    fn set_reach(&self, client: &Client, reach: Reach) {
        let id = self.id_of(client);
        self.network.change(|state| state.set_reach(id, reach));
    }

    #[track_caller]
    fn with_session(&self, client: &Client, fault: impl FnOnce(&mut Ensemble, i64) -> bool) {
        // Another ensemble gives out the same session ids.
        self.id_of(client);
        let session = client.session_id();
        let is_live = session.is_some_and(|id| self.model(|model| fault(model, id.into())));
        assert!(is_live, "the client has no live session; its state is {}", client.state());
    }
}

impl fmt::Debug for TokioEnsemble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TokioEnsemble").finish_non_exhaustive()
    }
}
