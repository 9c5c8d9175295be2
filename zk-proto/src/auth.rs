//! What a client proves its identity with, and what the server makes of it.

use std::fmt;

/// The content of an auth packet. `Debug` hides the secret.
#[derive(Clone, PartialEq, Eq)]
pub struct Credential {
    scheme: String,
    secret: Vec<u8>,
}

impl Credential {
    /// A credential of any scheme. The server ends the session if it does not know the scheme.
    pub fn new(scheme: impl Into<String>, secret: impl Into<Vec<u8>>) -> Self {
        Self { scheme: scheme.into(), secret: secret.into() }
    }

    /// A `digest` credential.
    ///
    /// The password travels as plain text unless the connection uses TLS. A wrong one is no error
    /// to the server: it is another identity, and shows later as
    /// [`NoAuth`](crate::ErrorKind::NoAuth).
    pub fn digest(user: &str, password: &str) -> Self {
        Self::new("digest", format!("{user}:{password}"))
    }

    /// The scheme's name.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The bytes that are sent to the server.
    pub fn secret(&self) -> &[u8] {
        &self.secret
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}

/// One identity that the server knows a connection by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    /// The scheme, such as `ip` or `digest`.
    pub scheme: String,
    /// The name within that scheme.
    pub user: String,
}
