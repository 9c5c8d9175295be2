//! A client's settings.

use std::{fmt, io, net::SocketAddr, sync::Arc, time::Duration};

use zk_proto::{Acl, Credential, FirstConnect, Host, SavedSession, ServerVersion, sasl::Mechanism};

use crate::runtime::BoxFuture;
#[cfg(feature = "tls")]
use crate::tls::Tls;

pub(crate) type Resolver =
    Arc<dyn Fn(Host) -> BoxFuture<io::Result<Vec<SocketAddr>>> + Send + Sync>;

/// A client's settings. Where the defaults will do, a plain connect string converts into it.
///
/// ```
/// use std::time::Duration;
///
/// let config = zk_client::Config::new("a:2181,b:2181/app")
///     .session_timeout(Duration::from_secs(20))
///     .renew_session(true);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(crate) session: zk_proto::Config,
    pub(crate) name: Arc<str>,
    pub(crate) default_acl: Option<Vec<Acl>>,
    pub(crate) max_queued_events: usize,
    pub(crate) request_timeout: Option<Duration>,
    pub(crate) resolver: Option<Resolver>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<Tls>,
}

impl Config {
    /// The defaults, for a [connect string](zk_proto::ConnectString). All settings are checked when
    /// the client starts.
    pub fn new(connect_string: impl Into<String>) -> Self {
        Self {
            session: zk_proto::Config::new(connect_string),
            name: "default".into(),
            default_acl: None,
            max_queued_events: 65_536,
            request_timeout: None,
            resolver: None,
            #[cfg(feature = "tls")]
            tls: None,
        }
    }

    /// What the `client` field of the log, the spans and the metrics says; `default` by default.
    /// Clients of one name are added up in the metrics, so name them by purpose and not one by one.
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.name = name.as_ref().into();
        self
    }

    /// The session timeout to ask for; 30 s by default. Servers clamp it, usually to 4 to 40 s.
    pub fn session_timeout(mut self, timeout: Duration) -> Self {
        self.session.session_timeout = timeout;
        self
    }

    /// Ends each request within this time of being made. One that was not sent by then is withdrawn
    /// and fails as [`NotSent`](zk_proto::ErrorKind::NotSent), and one that was fails as
    /// [`OutcomeUnknown`](zk_proto::ErrorKind::OutcomeUnknown). By default a request has no
    /// deadline, and waits for a connection for at most 4/3 of the session timeout.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.request_timeout = Some(timeout);
        self
    }

    /// When to give up on the first connection; after 10 s by default.
    pub fn first_connect(mut self, policy: FirstConnect) -> Self {
        self.session.first_connect = policy;
        self
    }

    /// The time for one attempt to connect in the first round; 2 s by default. See
    /// [`zk_proto::Config::attempt_timeout`].
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.session.attempt_timeout = timeout;
        self
    }

    /// The longest pause between rounds of attempts; 1 s by default.
    pub fn max_backoff(mut self, pause: Duration) -> Self {
        self.session.max_backoff = pause;
        self
    }

    /// How long closing may take, queued requests included; 10 s by default.
    pub fn close_timeout(mut self, timeout: Duration) -> Self {
        self.session.close_timeout = timeout;
        self
    }

    /// Takes over a session that another client [detached](crate::Client::detach).
    pub fn resume(mut self, session: SavedSession) -> Self {
        self.session.resume = Some(session);
        self
    }

    /// Whether to go on under a new session after an expiry. Off by default, which makes expiry
    /// final.
    ///
    /// The old session's ephemeral nodes are lost and its one-shot watches end. Persistent watches
    /// are set again, and yield a [`Gap`](crate::WatchUpdate::Gap).
    pub fn renew_session(mut self, on: bool) -> Self {
        self.session.renew_session = on;
        self
    }

    /// Whether to accept a server that has lost its quorum. Off by default.
    pub fn allow_read_only(mut self, on: bool) -> Self {
        self.session.allow_read_only = on;
        self
    }

    /// Whether to take the list of servers from the ensemble's config, and keep up with each
    /// reconfig. Off by default. The connect string's servers stay as a fall-back.
    ///
    /// Where the config gives a member no port, or under TLS no secure one, the connect string's is
    /// used, provided that all its servers have the same.
    pub fn follow_config(mut self, on: bool) -> Self {
        self.session.follow_config = on;
        self
    }

    /// Whether to send consecutive waiting [`get_data`](crate::Client::get_data) calls as one
    /// multi-read, where the server has that. On by default. The answers and their order are the
    /// same either way, but the server counts a batch as one request.
    pub fn coalesce_reads(mut self, on: bool) -> Self {
        self.session.coalesce_reads = on;
        self
    }

    /// Adds a credential, to be presented on every connection.
    pub fn auth(mut self, credential: Credential) -> Self {
        self.session.credentials.push(credential);
        self
    }

    /// Runs every connection inside TLS. The connect string must name the servers' secure ports.
    /// Needs the `tls` feature.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, tls: impl Into<Tls>) -> Self {
        self.tls = Some(tls.into());
        self.session.uses_tls = true;
        self
    }

    /// Authenticates every connection with SASL: `DigestMd5` (feature `digest`), `Kerberos`
    /// (feature `kerberos`), or a mechanism of your own.
    pub fn sasl(mut self, mechanism: impl Mechanism + 'static) -> Self {
        self.session.sasl = Some(Arc::new(mechanism));
        self
    }

    /// The ACL of new nodes that are given none; [`Acl::OPEN`] by default.
    pub fn default_acl(mut self, acl: &[Acl]) -> Self {
        self.default_acl = Some(acl.to_vec());
        self
    }

    /// The oldest server in the ensemble; by default each server is asked what it supports.
    pub fn server_version(mut self, version: ServerVersion) -> Self {
        self.session.server_version = version;
        self
    }

    /// Looks host names up with `resolve` in place of the runtime. It is asked at each attempt, and
    /// must not block.
    pub fn resolver<F>(mut self, resolve: impl Fn(Host) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Vec<SocketAddr>>> + Send + 'static,
    {
        self.resolver = Some(Arc::new(move |host| Box::pin(resolve(host))));
        self
    }

    /// The largest request; 1,048,575 bytes by default. Keep it equal to the servers'
    /// `jute.maxbuffer`. A larger request fails alone, without being sent.
    pub fn max_request_frame(mut self, bytes: usize) -> Self {
        self.session.limits.request_frame = bytes;
        self
    }

    /// The largest reply; 128 MiB by default. A larger one fails its request and is skipped.
    pub fn max_reply_frame(mut self, bytes: usize) -> Self {
        self.session.limits.reply_frame = bytes;
        self
    }

    /// The most requests that may be queued or await a reply; 1,048,576 by default. See
    /// [`Client::ready`](crate::Client::ready).
    pub fn max_outstanding_requests(mut self, requests: usize) -> Self {
        self.session.limits.outstanding_requests = requests;
        self
    }

    /// The most bytes that outstanding requests may take; 256 MiB by default.
    pub fn max_outstanding_bytes(mut self, bytes: usize) -> Self {
        self.session.limits.outstanding_bytes = bytes;
        self
    }

    /// The most unread events that one stream keeps; 65,536 by default, and at least 1. Beyond that
    /// the oldest give way to a `Gap`.
    pub fn max_queued_events(mut self, events: usize) -> Self {
        self.max_queued_events = events;
        self
    }
}

impl From<&str> for Config {
    fn from(connect_string: &str) -> Self {
        Self::new(connect_string)
    }
}

impl From<&String> for Config {
    fn from(connect_string: &String) -> Self {
        Self::new(connect_string)
    }
}

impl From<String> for Config {
    fn from(connect_string: String) -> Self {
        Self::new(connect_string)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut config = f.debug_struct("Config");
        #[cfg(feature = "tls")]
        config.field("tls", &self.tls);
        config
            .field("name", &self.name)
            .field("session", &self.session)
            .field("default_acl", &self.default_acl)
            .field("max_queued_events", &self.max_queued_events)
            .field("request_timeout", &self.request_timeout)
            .finish_non_exhaustive()
    }
}
