//! What a SASL mechanism implements.

use std::fmt;

/// A way to authenticate, with its credentials. `Debug` must not show them.
pub trait Mechanism: fmt::Debug + Send + Sync {
    /// Begins the exchange for one connection, and gives the first token, which may be empty.
    ///
    /// `host` is the server's name as the user gave it. `entropy` comes from the session's seed,
    /// and differs on each call.
    fn start(&self, host: &str, entropy: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure>;
}

/// One connection's exchange of tokens.
pub trait Exchange: Send {
    /// Takes the server's answer to the last token.
    ///
    /// `None` is a null token. A server also sends that, with no error, when it has no SASL set up
    /// or tolerates failed logins.
    fn step(&mut self, challenge: Option<&[u8]>) -> Result<Step, Failure>;
}

/// What follows a token from the server.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Send this token, and wait for the answer.
    Send(Vec<u8>),
    /// The server has proved that it accepted the client.
    Authenticated,
    /// The exchange is over, but a tolerated failure would have looked the same. The session asks
    /// the server for its identities, and fails unless one is of the `sasl` scheme.
    Unconfirmed,
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Send(_) => "Send(..)",
            Self::Authenticated => "Authenticated",
            Self::Unconfirmed => "Unconfirmed",
        })
    }
}

/// Why a mechanism cannot go on. The text must hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The credentials could not be had this time. The session tries again on a new connection.
    #[error("{0}")]
    Unavailable(String),
    /// Trying again would not help. This ends the session.
    #[error("{0}")]
    Rejected(String),
}
