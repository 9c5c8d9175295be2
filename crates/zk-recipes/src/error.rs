//! The error of every recipe.

use zk_client::ErrorKind;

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
    /// A directory has used up its sequence numbers, so its children are no longer in order.
    #[error("{path:?}: out of sequence numbers; delete it while it is empty to start again")]
    SequenceOverflow {
        /// The directory.
        path: String,
    },
}

impl Error {
    /// The kind of the client's error, if this is one.
    pub fn client_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Client(error) => Some(error.kind()),
            _ => None,
        }
    }
}

/// Makes a missing node a value in place of an error.
pub(crate) fn found<T>(result: zk_client::Result<T>) -> zk_client::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NoNode => Ok(None),
        other => other.map(Some),
    }
}
