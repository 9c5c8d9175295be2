//! The one error type, and the server's error codes.

use std::{borrow::Cow, fmt, io};

use crate::{Cause, IoError};

const DEADLINE_PASSED: &str = "its deadline passed";

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed request, watch or session. Match on [`kind`](Self::kind).
///
/// The message includes the cause. If an I/O error lies behind it,
/// [`source`](std::error::Error::source) also gives that as an [`io::Error`], and for a TLS
/// failure the source of that is the TLS library's error.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    path: Option<String>,
    op_index: Option<usize>,
    detail: Option<Cow<'static, str>>,
    cause: Option<Cause>,
    source: Option<IoError>,
    is_timeout: bool,
}

impl Error {
    /// An error that says only its kind.
    #[cold]
    pub fn new(kind: ErrorKind) -> Self {
        Self(Box::new(Details {
            kind,
            path: None,
            op_index: None,
            detail: None,
            cause: None,
            source: None,
            is_timeout: false,
        }))
    }

    /// Names the path that the error is about.
    #[must_use]
    pub fn with_path(mut self, path: impl Into<String>) -> Self {
        self.0.path = Some(path.into());
        self
    }

    /// Adds an explanation to the message.
    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<Cow<'static, str>>) -> Self {
        self.0.detail = Some(detail.into());
        self
    }

    /// Keeps an I/O error as the source, and takes its message as the explanation.
    #[must_use]
    pub fn with_source(mut self, source: io::Error) -> Self {
        (self.0.detail, self.0.source) = (Some(source.to_string().into()), Some(source.into()));
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the request only lost its connection or its session, so that it can be made again
    /// on the next one. A write that was cut short may have been applied.
    pub fn is_interruption(&self) -> bool {
        self.kind().is_connection_loss() || self.kind() == ErrorKind::SessionExpired
    }

    /// Whether the request ended because its deadline passed. Its [`kind`](Self::kind) then says
    /// whether it was sent.
    pub fn is_timeout(&self) -> bool {
        self.0.is_timeout
    }

    /// The path as the caller wrote it, that is, without the chroot.
    pub fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    /// For a multi, the index of the operation that failed it.
    pub fn op_index(&self) -> Option<usize> {
        self.0.op_index
    }

    /// What happened to the connection or the session, if that is why this failed.
    pub fn cause(&self) -> Option<&Cause> {
        self.0.cause.as_ref()
    }

    /// Names the operation that failed a multi, for code that adds operations of its own.
    #[must_use]
    pub fn with_op_index(mut self, index: usize) -> Self {
        self.0.op_index = Some(index);
        self
    }

    /// The error of a request whose deadline has passed, before or after it was sent.
    pub fn timeout(was_sent: bool) -> Self {
        let kind = if was_sent { ErrorKind::OutcomeUnknown } else { ErrorKind::NotSent };
        let mut error = Self::new(kind).with_detail(DEADLINE_PASSED);
        error.0.is_timeout = true;
        error
    }

    pub(crate) fn with_any_path(mut self, path: Option<&str>) -> Self {
        self.0.path = path.map(str::to_owned).or(self.0.path);
        self
    }

    pub(crate) fn with_cause(mut self, cause: Cause) -> Self {
        self.0.cause = Some(cause);
        self
    }

    #[cold]
    pub(crate) fn malformed(what: &'static str) -> Self {
        Self::new(ErrorKind::Malformed).with_detail(what)
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self::new(kind)
    }
}

/// The error that a request gets when it is not sent for this cause.
impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        use Cause::*;
        let kind = match cause {
            // Nothing went wrong, so there is no cause to name.
            Started | Established | Resumed | ReadOnlySessionReplaced => {
                return ErrorKind::NotSent.into();
            }
            LinkLost(_) | Renewing => ErrorKind::NotSent,
            ExpiredByServer | ExpiredLocally | NotResumable => ErrorKind::SessionExpired,
            AuthRejected(_) => ErrorKind::AuthFailed,
            ConnectFailed(_) => ErrorKind::ConnectFailed,
            Closed | CloseUnconfirmed | Detached | DriverStopped => ErrorKind::Closed,
        };
        Self::new(kind).with_cause(cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, path, op_index, detail, cause, .. } = &*self.0;
        if let Some(index) = op_index {
            write!(f, "operation {index} of the multi: ")?;
        }
        if let Some(path) = path {
            // Quoted and escaped, since a rejected path may hold control characters.
            write!(f, "{path:?}: ")?;
        }
        write!(f, "{kind}")?;
        if let Some(detail) = detail {
            write!(f, ": {detail}")?;
        }
        match cause {
            None | Some(Cause::Closed) => Ok(()),
            Some(cause) => write!(f, ": {cause}"),
        }
    }
}

/// Includes the message, because this is what `unwrap` and `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _).or_else(|| self.cause()?.source())
    }
}

/// Declares the kinds, so that each server code is written once.
macro_rules! error_kinds {
    (
        server { $($(#[$server_doc:meta])* $server:ident = $code:literal, $server_text:literal;)* }
        local { $($(#[$local_doc:meta])* $local:ident, $local_text:literal;)* }
    ) => {
        /// The kinds of [`Error`].
        ///
        /// A write has not been applied, unless the kind is
        /// [`OutcomeUnknown`](Self::OutcomeUnknown) (it may have been), or
        /// [`ReplyTooLarge`](Self::ReplyTooLarge) or [`Malformed`](Self::Malformed) (its answer
        /// could not be read).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
        #[non_exhaustive]
        pub enum ErrorKind {
            $($(#[$server_doc])* #[error($server_text)] $server,)*
            $($(#[$local_doc])* #[error($local_text)] $local,)*
            /// A server code that has no name here.
            #[error("server error code {0}")]
            Other(i32),
        }

        impl ErrorKind {
            /// The kind for a non-zero code in a reply.
            pub fn from_code(code: i32) -> Self {
                match code {
                    $($code => Self::$server,)*
                    other => Self::Other(other),
                }
            }

            /// The code that a server uses for this kind, if it has one.
            pub fn code(self) -> Option<i32> {
                match self {
                    $(Self::$server => Some($code),)*
                    Self::Other(code) => Some(code),
                    _ => None,
                }
            }
        }
    };
}

error_kinds! {
    server {
        /// The server could not decode the request, or failed while running it.
        Marshalling = -5, "the server could not process the request";
        /// The server lacks the operation, or has it switched off, as TTL nodes are by default.
        Unimplemented = -6, "the server lacks this operation, or has it switched off";
        /// An argument is invalid, or the node is one of the server's own.
        BadArguments = -8, "bad arguments";
        /// The new ensemble would have no quorum.
        NewConfigNoQuorum = -13, "the new configuration has no quorum";
        /// Another reconfiguration is under way.
        ReconfigInProgress = -14, "a reconfiguration is already in progress";
        /// The node is missing; for a create, its parent is.
        NoNode = -101, "no such node";
        /// An ACL denies the operation.
        NoAuth = -102, "not authorised";
        /// The node's version is not the expected one.
        BadVersion = -103, "the version does not match";
        /// The parent is ephemeral.
        NoChildrenForEphemerals = -108, "an ephemeral node cannot have children";
        /// The node is already there.
        NodeExists = -110, "the node already exists";
        /// The node has children.
        NotEmpty = -111, "the node has children";
        /// The session is over, and its ephemeral nodes and one-shot watches with it.
        SessionExpired = -112, "session expired";
        /// The ACL is empty or has an invalid entry.
        InvalidAcl = -114, "invalid ACL";
        /// Authentication was rejected. This ends the session.
        AuthFailed = -115, "authentication failed";
        /// The request is a write or a sync, and the server is read-only.
        ReadOnly = -119, "the server is read-only";
        /// The server keeps this session local, and will not upgrade it.
        EphemeralOnLocalSession = -120, "a local session cannot create ephemeral nodes";
        /// There is no such watch.
        NoWatcher = -121, "no such watch";
        /// The ensemble does not allow reconfiguration.
        ReconfigDisabled = -123, "reconfiguration is disabled";
        /// A hard quota would be exceeded.
        QuotaExceeded = -125, "quota exceeded";
        /// The server is overloaded and did not run the request. It is safe to repeat.
        Throttled = -127, "the server throttled the request";
    }
    local {
        /// The connection was lost, or the deadline passed, before the request was sent. It is
        /// safe to repeat.
        NotSent, "not sent";
        /// The request was sent, but no reply came. It may or may not have been applied.
        OutcomeUnknown, "outcome unknown";
        /// The first connection could not be made.
        ConnectFailed, "cannot connect";
        /// The session was closed, detached, or lost its driver.
        Closed, "session closed";
        /// The watch was removed, or could not be restored.
        WatchRemoved, "the watch was removed";
        /// The path breaks ZooKeeper's rules.
        InvalidPath, "invalid path";
        /// The connect string or a setting is invalid.
        InvalidConfig, "invalid configuration";
        /// The request is over the frame limit, as it is or as the server would store it, or it would
        /// take the paths of the session's ephemeral nodes over that limit. It was not sent.
        RequestTooLarge, "the request is too large";
        /// The reply is over the frame limit, and was skipped.
        ReplyTooLarge, "the reply is too large";
        /// Too much is outstanding, and the request was not queued.
        QueueFull, "too many requests are outstanding";
        /// Bytes do not decode as what they should be.
        Malformed, "malformed data";
    }
}

impl ErrorKind {
    /// Whether the connection was lost: [`NotSent`](Self::NotSent) or
    /// [`OutcomeUnknown`](Self::OutcomeUnknown). A read can simply be repeated after either.
    pub fn is_connection_loss(self) -> bool {
        matches!(self, Self::NotSent | Self::OutcomeUnknown)
    }
}
