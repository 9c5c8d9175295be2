//! The members at one moment, and how they came about.

use std::sync::Arc;

use zk_client::Stat;

use super::members::{Member, Members};
use crate::error::Error;

/// The members of a group, or the instances of a service.
///
/// A test of code that takes rosters can make them without a server:
///
/// ```
/// use zk_client::Stat;
/// use zk_recipes::{MemberChange, Roster};
///
/// let mut roster = Roster::default();
/// roster.insert("broker-1", "10.0.0.1", Stat { czxid: 7, ..Stat::default() });
/// let mut restarted = roster.unchanged();
/// restarted.insert("broker-1", "10.0.0.1", Stat { czxid: 9, ..Stat::default() });
/// assert!(matches!(restarted.changes(), [MemberChange::Left(_), MemberChange::Joined(_)]));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Roster<T> {
    /// Each by the name of its node.
    pub members: Members<T>,
    /// An error for each node that may not be read or is not understood. One bad member does not
    /// hide the others.
    pub skipped: Vec<Error>,
    /// Whether changes may have been missed, so that this is only the last that was known. That is
    /// so while the client is disconnected, and on a read-only server.
    pub is_stale: bool,
    changes: Vec<MemberChange<T>>,
}

/// A difference between a [`Roster`] and the one before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberChange<T> {
    /// There is a new member.
    Joined(Arc<Member<T>>),
    /// A member's data was set.
    Updated {
        /// What it was.
        old: Arc<Member<T>>,
        /// What it is now.
        new: Arc<Member<T>>,
    },
    /// A member has gone, or is now [skipped](Roster::skipped). One whose node was replaced leaves
    /// and then joins.
    Left(Arc<Member<T>>),
}

impl<T> Roster<T> {
    /// What turns the previous roster of the same watch into this one. In the first, and in one that
    /// was read once, every member has joined.
    pub fn changes(&self) -> &[MemberChange<T>] {
        &self.changes
    }

    /// The same roster with no [`changes`](Self::changes), from which to make the next.
    #[must_use]
    pub fn unchanged(&self) -> Self {
        let (members, skipped) = (self.members.clone(), self.skipped.clone());
        Self { members, skipped, is_stale: self.is_stale, changes: Vec::new() }
    }

    /// Adds or updates a member, and notes the change. Another `czxid` makes it a new member.
    pub fn insert(&mut self, name: &str, value: T, stat: Stat) {
        if self.members.member(name).is_some_and(|old| old.stat.czxid != stat.czxid) {
            self.remove(name);
        }
        let new = Arc::new(Member { name: name.into(), value, stat });
        self.changes.push(match self.members.0.get(name) {
            Some(old) => MemberChange::Updated { old: old.clone(), new: new.clone() },
            None => MemberChange::Joined(new.clone()),
        });
        self.members.0.insert_mut(name.into(), new);
    }

    /// Removes a member if it is there, and notes the change.
    pub fn remove(&mut self, name: &str) {
        self.changes.extend(self.members.0.get(name).cloned().map(MemberChange::Left));
        self.members.0.remove_mut(name);
    }
}

/// A roster with no members.
impl<T> Default for Roster<T> {
    fn default() -> Self {
        let (members, skipped, changes) = Default::default();
        Self { members, skipped, is_stale: false, changes }
    }
}

/// The [`changes`](Self::changes) do not count.
impl<T: PartialEq> PartialEq for Roster<T> {
    fn eq(&self, other: &Self) -> bool {
        (&self.members, &self.skipped, self.is_stale)
            == (&other.members, &other.skipped, other.is_stale)
    }
}

impl<T: Eq> Eq for Roster<T> {}
