//! The error of every recipe.

use zk_client::{ErrorKind, SessionId};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a recipe failed.
///
/// Helpers that can only fail as a request does return [`zk_client::Error`], which `?` converts.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request failed, or the session ended.
    #[error(transparent)]
    Client(#[from] zk_client::Error),
    /// A node does not hold what the recipe keeps there.
    #[error("{path:?}: unexpected data: {reason}")]
    BadData {
        /// The node.
        path: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A lock, a term or a claim was already lost, so nothing was done.
    #[error("{path:?}: no longer held")]
    Lost {
        /// The holder's node.
        path: String,
    },
    /// Transactions take so long that the session's lease has always run out by the time it is
    /// renewed, so nothing can be held. A contender has given up its place in the queue.
    #[error("{path:?}: the servers are too slow to renew the lease; use a longer session timeout")]
    LeaseTooShort {
        /// The holder's node.
        path: String,
    },
    /// A directory has used up its sequence numbers, so its children are no longer in order.
    #[error("{path:?}: out of sequence numbers; delete it while it is empty to start again")]
    SequenceOverflow {
        /// The directory.
        path: String,
    },
    /// Someone else's node has the name that a registration or an ephemeral node wants.
    #[error("{path:?}: the name is taken by {}", describe_owner(*.owner))]
    NameTaken {
        /// The node.
        path: String,
        /// Its session, or `None` if it is persistent.
        owner: Option<SessionId>,
    },
    /// A feed is stored in a format that this release does not know. It was left untouched.
    #[error(
        "{path:?}: the feed has format {format}, and this release knows formats up to \
         {newest_known}; upgrade zk-recipes"
    )]
    NewerFormat {
        /// The node that says so.
        path: String,
        /// The feed's format.
        format: u64,
        /// The newest that this release can use.
        newest_known: u64,
    },
    /// A feed was deleted after it had been opened. Another may have taken its place.
    #[error("{path:?}: the feed was deleted or replaced")]
    FeedGone {
        /// The feed.
        path: String,
    },
    /// A position is from another feed, or from before the ensemble's data was rolled back.
    #[error("{path:?}: position {position} does not belong to this feed")]
    ForeignPosition {
        /// The feed.
        path: String,
        /// The position, as text.
        position: String,
    },
}

impl Error {
    pub(crate) fn bad_data(path: &str, reason: impl ToString) -> Self {
        Self::BadData { path: path.to_owned(), reason: reason.to_string() }
    }

    /// The kind of the client's error, if this is one.
    pub fn client_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Client(error) => Some(error.kind()),
            _ => None,
        }
    }

    /// Whether the work only lost its connection, its session or what it held, so that it can go
    /// on once it holds that again. A write that was cut short may have been applied.
    pub fn is_interruption(&self) -> bool {
        match self {
            Self::Client(error) => error.is_interruption(),
            other => matches!(other, Self::Lost { .. }),
        }
    }
}

/// An error that may come from a request. Implement it for your own error type to use that with
/// [`Retry`](crate::Retry).
pub trait RequestError {
    /// The kind of the client's error, if this is one.
    fn client_kind(&self) -> Option<ErrorKind>;
}

impl RequestError for zk_client::Error {
    fn client_kind(&self) -> Option<ErrorKind> {
        Some(self.kind())
    }
}

impl RequestError for Error {
    fn client_kind(&self) -> Option<ErrorKind> {
        self.client_kind()
    }
}

/// Makes a missing node `None` in place of the error [`NoNode`](ErrorKind::NoNode).
pub fn found<T>(answer: zk_client::Result<T>) -> zk_client::Result<Option<T>> {
    unless(ErrorKind::NoNode, answer)
}

/// Turns one kind of failure into `None`.
pub(crate) fn unless<T>(
    kind: ErrorKind,
    answer: zk_client::Result<T>,
) -> zk_client::Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == kind => Ok(None),
        answer => answer.map(Some),
    }
}

/// Whether the session that a request belonged to is over, and its ephemeral nodes doomed.
pub(crate) fn ends_session(error: &zk_client::Error) -> bool {
    use ErrorKind::{AuthFailed, Closed, ConnectFailed, SessionExpired};
    matches!(error.kind(), SessionExpired | Closed | AuthFailed | ConnectFailed)
}

/// Refuses an argument before anything is sent.
pub(crate) fn require(holds: bool, path: &str, otherwise: &'static str) -> zk_client::Result<()> {
    let error = || zk_client::Error::new(ErrorKind::BadArguments).with_path(path);
    if holds { Ok(()) } else { Err(error().with_detail(otherwise)) }
}

fn describe_owner(owner: Option<SessionId>) -> String {
    owner.map_or_else(|| "a persistent node".to_owned(), |id| format!("a node of session {id}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lost_connection_session_or_hold_is_an_interruption() {
        use ErrorKind::*;
        let interrupts = |kind| Error::Client(zk_client::Error::new(kind)).is_interruption();
        assert_eq!([NotSent, OutcomeUnknown, SessionExpired].map(interrupts), [true; 3]);
        assert_eq!([NoAuth, BadVersion, AuthFailed, Closed].map(interrupts), [false; 4]);
        assert!(Error::Lost { path: "/a".into() }.is_interruption());
        assert!(!Error::FeedGone { path: "/a".into() }.is_interruption());
    }
}
