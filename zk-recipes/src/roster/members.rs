//! A map of members whose copies share all in which they do not differ.

use std::{collections::BTreeMap, fmt, ops::Index, sync::Arc};

use rpds::RedBlackTreeMapSync;
use zk_client::Stat;

/// One member of a [`Roster`](crate::Roster).
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member<T> {
    /// The name of its node.
    pub name: String,
    /// What its data says.
    pub value: T,
    /// Its node's stat, as of its latest data. A member that has restarted has a greater
    /// [`czxid`](Stat::czxid), even if its name and data are the same.
    pub stat: Stat,
}

/// The members of a [`Roster`](crate::Roster), as a map from their names to their values, in the
/// order of the names. A clone costs the same however many there are.
#[derive(PartialEq, Eq)]
pub struct Members<T>(pub(super) RedBlackTreeMapSync<String, Arc<Member<T>>>);

impl<T> Members<T> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.size()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a member has this name.
    pub fn contains_key(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A member's value.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.member(name).map(|member| &member.value)
    }

    /// A member with its stat.
    pub fn member(&self, name: &str) -> Option<&Member<T>> {
        self.0.get(name).map(Arc::as_ref)
    }

    /// The names.
    pub fn keys(
        &self,
    ) -> impl DoubleEndedIterator<Item = &String> + ExactSizeIterator + Clone + fmt::Debug {
        Keys(self.0.keys().collect::<Vec<_>>().into_iter())
    }

    /// The values.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        self.with_stats().map(|member| &member.value)
    }

    /// The names and values.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&String, &T)> + ExactSizeIterator {
        self.with_stats().map(|member| (&member.name, &member.value))
    }

    /// The members with their stats.
    pub fn with_stats(&self) -> impl DoubleEndedIterator<Item = &Member<T>> + ExactSizeIterator {
        self.0.values().map(Arc::as_ref)
    }
}

/// Prints as a list, as the keys of the standard maps do.
#[derive(Clone)]
struct Keys<'a>(std::vec::IntoIter<&'a String>);

impl<'a> Iterator for Keys<'a> {
    type Item = &'a String;

    fn next(&mut self) -> Option<&'a String> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl DoubleEndedIterator for Keys<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.0.next_back()
    }
}

impl ExactSizeIterator for Keys<'_> {}

impl fmt::Debug for Keys<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_slice().fmt(f)
    }
}

impl<T> Default for Members<T> {
    fn default() -> Self {
        Self(RedBlackTreeMapSync::new_sync())
    }
}

impl<T> Clone for Members<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug> fmt::Debug for Members<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// Compares the names and values.
impl<T: PartialEq> PartialEq<BTreeMap<String, T>> for Members<T> {
    fn eq(&self, other: &BTreeMap<String, T>) -> bool {
        self.iter().eq(other)
    }
}

/// Panics if no member has the name.
impl<T, Q: AsRef<str> + ?Sized> Index<&Q> for Members<T> {
    type Output = T;

    fn index(&self, name: &Q) -> &T {
        self.get(name.as_ref()).expect("no member has this name")
    }
}

impl<'a, T> IntoIterator for &'a Members<T> {
    type Item = (&'a String, &'a T);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter().collect::<Vec<_>>().into_iter()
    }
}

/// Clones each name and value, since other rosters may share them.
impl<T: Clone> IntoIterator for Members<T> {
    type Item = (String, T);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        let entries = self.iter().map(|(name, value)| (name.clone(), value.clone()));
        entries.collect::<Vec<_>>().into_iter()
    }
}
