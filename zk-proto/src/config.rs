//! A session's settings and limits.

use std::{fmt, sync::Arc, time::Duration};

use crate::{
    ConnectString, Credential, Error, ErrorKind, Result, SavedSession, ServerVersion,
    sasl::Mechanism,
};

/// The settings of a [`Session`](crate::Session). Start from [`new`](Self::new) and set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The servers and the chroot, as [`ConnectString`] reads them.
    pub connect_string: String,
    /// The session timeout to ask for; 30 s by default. Servers clamp it, usually to 4 to 40 s.
    pub session_timeout: Duration,
    /// When to give up on the first connection; after 10 s by default.
    pub first_connect: FirstConnect,
    /// The time for one attempt (lookup, TCP, TLS, handshake and SASL) in the first round; 2 s by
    /// default. It doubles each round. While there is a session to lose, it never exceeds a third
    /// of the session timeout.
    pub attempt_timeout: Duration,
    /// The longest pause between rounds of attempts; 1 s by default.
    pub max_backoff: Duration,
    /// How long closing may take, queued requests included; 10 s by default.
    pub close_timeout: Duration,
    /// A session to take over in place of opening a new one.
    pub resume: Option<SavedSession>,
    /// Whether to open a new session after an expiry. Off by default, which makes expiry final.
    pub renew_session: bool,
    /// Whether to accept a server that has lost its quorum. Off by default.
    pub allow_read_only: bool,
    /// Whether to take the list of servers from the ensemble's config, with the connect string's
    /// as a fall-back. Off by default.
    pub follow_config: bool,
    /// Whether the embedder runs its connections inside TLS, so that following must not take the
    /// plain ports that a config lists.
    pub uses_tls: bool,
    /// Whether to send consecutive queued data reads without watches as one multi-read, where
    /// the server has that. On by default. The answers and their order are the same either way.
    pub coalesce_reads: bool,
    /// Credentials to present on every connection.
    pub credentials: Vec<Credential>,
    /// The SASL mechanism to authenticate every connection with.
    pub sasl: Option<Arc<dyn Mechanism>>,
    /// The oldest server in the ensemble; [`ServerVersion::Detect`] by default.
    pub server_version: ServerVersion,
    /// Bounds on memory.
    pub limits: Limits,
}

impl Config {
    /// The defaults, for these servers. The string is checked when the session is made.
    pub fn new(connect_string: impl Into<String>) -> Self {
        Self {
            connect_string: connect_string.into(),
            session_timeout: Duration::from_secs(30),
            first_connect: FirstConnect::Within(Duration::from_secs(10)),
            attempt_timeout: Duration::from_secs(2),
            max_backoff: Duration::from_secs(1),
            close_timeout: Duration::from_secs(10),
            resume: None,
            renew_session: false,
            allow_read_only: false,
            follow_config: false,
            uses_tls: false,
            coalesce_reads: true,
            credentials: Vec::new(),
            sasl: None,
            server_version: ServerVersion::Detect,
            limits: Limits::default(),
        }
    }

    pub(crate) fn validate(&self) -> Result<ConnectString> {
        let invalid = |detail| Err(Error::new(ErrorKind::InvalidConfig).with_detail(detail));
        let first_connect = match self.first_connect {
            FirstConnect::Within(limit) => limit,
            _ => SHORTEST,
        };
        for (name, duration) in [
            ("session_timeout", self.session_timeout),
            ("resume.timeout", self.resume.as_ref().map_or(self.session_timeout, |it| it.timeout)),
            ("first_connect", first_connect),
            ("attempt_timeout", self.attempt_timeout),
            ("max_backoff", self.max_backoff),
            ("close_timeout", self.close_timeout),
        ] {
            if !(SHORTEST..=LONGEST).contains(&duration) {
                return invalid(format!("{name} must be from 1 ms to 24 days, not {duration:?}"));
            }
        }
        let Limits { request_frame, reply_frame, outstanding_requests, outstanding_bytes } =
            self.limits;
        if request_frame.min(reply_frame) < SMALLEST_FRAME || request_frame > i32::MAX as usize {
            return invalid("frame limits must be from 128 bytes to 2 GiB".into());
        }
        if outstanding_requests == 0 || outstanding_bytes == 0 {
            return invalid("the limits on what is outstanding must not be 0".into());
        }
        if self.resume.as_ref().is_some_and(|saved| saved.id.0 == 0) {
            return invalid("the session to resume has id 0, which means no session".into());
        }
        self.connect_string.parse()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            // A string that does not parse may hold a misplaced password.
            .field("connect_string", &self.connect_string.parse::<ConnectString>())
            .field("session_timeout", &self.session_timeout)
            .field("first_connect", &self.first_connect)
            .field("attempt_timeout", &self.attempt_timeout)
            .field("max_backoff", &self.max_backoff)
            .field("close_timeout", &self.close_timeout)
            .field("resume", &self.resume)
            .field("renew_session", &self.renew_session)
            .field("allow_read_only", &self.allow_read_only)
            .field("follow_config", &self.follow_config)
            .field("uses_tls", &self.uses_tls)
            .field("coalesce_reads", &self.coalesce_reads)
            .field("credentials", &self.credentials)
            .field("sasl", &self.sasl)
            .field("server_version", &self.server_version)
            .field("limits", &self.limits)
            .finish()
    }
}

/// The servers' default `jute.maxbuffer`, which bounds a request and so a node's data.
pub(crate) const DEFAULT_MAX_BUFFER: usize = 0xF_FFFF;
/// Timeouts travel as 32-bit milliseconds.
const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);
/// Room for a handshake, or a reply with a stat.
const SMALLEST_FRAME: usize = 128;

/// When to give up on a session's first connection. Later ones are bounded by the session timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FirstConnect {
    /// Keep trying for this long.
    Within(Duration),
    /// Try each address of each server once.
    OnePass,
    /// Never give up.
    Forever,
}

/// Bounds on what a session holds. Start from `default()` and set fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The largest request; 1,048,575 bytes by default. Keep it equal to the servers'
    /// `jute.maxbuffer`. A larger request fails alone, without being sent.
    pub request_frame: usize,
    /// The largest reply; 128 MiB by default. A larger one fails its request and is skipped.
    pub reply_frame: usize,
    /// The most requests that may be queued or await a reply; 1,048,576 by default.
    pub outstanding_requests: usize,
    /// Once those requests take this many bytes when encoded, no more are accepted; 256 MiB by default.
    pub outstanding_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_frame: DEFAULT_MAX_BUFFER,
            reply_frame: 128 << 20,
            outstanding_requests: 1 << 20,
            outstanding_bytes: 256 << 20,
        }
    }
}
