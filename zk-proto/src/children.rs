//! A list of child names in one buffer.

use std::{fmt, iter::FusedIterator};

/// The names of a node's children, in no particular order. Iterates as `&str`.
///
/// However many there are, they take one allocation.
#[derive(Clone, Default)]
pub struct Children {
    /// Each name behind its length, which is written as four 7-bit digits. Those are ASCII, so one
    /// UTF-8 check covers all the names.
    text: String,
    len: usize,
    /// The length of every name, if they are all alike, as numbered or generated ones are. Going
    /// from one name to the next then need not wait for its length to be loaded.
    common_size: Option<usize>,
}

const PREFIX: usize = 4;
const LONGEST_NAME: usize = (1 << 28) - 1;

impl Children {
    /// How many children there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The names.
    pub fn iter(&self) -> ChildNames<'_> {
        ChildNames { rest: &self.text, len: self.len, common_size: self.common_size }
    }

    /// Whether a child has this name. Looks through all of them.
    pub fn contains(&self, name: &str) -> bool {
        self.iter().any(|child| child == name)
    }

    /// The names in byte order.
    pub fn sorted(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.iter().collect();
        names.sort_unstable();
        names
    }

    /// Takes `len` length-prefixed strings off the front of `wire`.
    pub(crate) fn from_wire(wire: &mut &[u8], len: usize) -> Option<Self> {
        if let Some((size, all)) = names_of_one_size(wire, len) {
            let text = String::from_utf8(wire.split_off(..all)?.to_vec()).ok()?;
            return Some(Self { text, len, common_size: Some(size) });
        }

        let mut rest = *wire;
        let mut any_long = false;
        for _ in 0..len {
            let (prefix, tail) = rest.split_first_chunk()?;
            let size = u32::from_be_bytes(*prefix) as usize;
            any_long |= size > 127;
            rest = tail.get(size..).filter(|_| size <= LONGEST_NAME)?;
        }
        let mut bytes = wire[..wire.len() - rest.len()].to_vec();
        *wire = rest;

        // Up to 127, a big-endian length already is its own 7-bit form.
        let mut unconverted = if any_long { &mut bytes[..] } else { &mut [] };
        while let Some((prefix, tail)) = unconverted.split_first_chunk_mut() {
            let size = u32::from_be_bytes(*prefix) as usize;
            *prefix = [21, 14, 7, 0].map(|shift| (size >> shift) as u8 & 0x7f);
            unconverted = &mut tail[size..];
        }
        Some(Self { text: String::from_utf8(bytes).ok()?, len, common_size: None })
    }
}

/// If `wire` starts with `len` short strings of one size: that size, and the bytes that all take.
fn names_of_one_size(wire: &[u8], len: usize) -> Option<(usize, usize)> {
    let prefix = wire.first_chunk::<PREFIX>()?;
    let size = Some(u32::from_be_bytes(*prefix) as usize).filter(|&size| size <= 127)?;
    let all = wire.get(..len.checked_mul(PREFIX + size)?)?;
    let alike = all.chunks_exact(PREFIX + size).all(|name| name.first_chunk() == Some(prefix));
    alike.then_some((size, all.len()))
}

/// The order does not count.
impl PartialEq for Children {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text || self.sorted() == other.sorted()
    }
}

impl Eq for Children {}

impl fmt::Debug for Children {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<'a> IntoIterator for &'a Children {
    type Item = &'a str;
    type IntoIter = ChildNames<'a>;

    fn into_iter(self) -> ChildNames<'a> {
        self.iter()
    }
}

/// Gives each name as a `String` of its own. [`iter`](Children::iter) allocates nothing.
impl IntoIterator for Children {
    type Item = String;
    type IntoIter = std::vec::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter().map(String::from).collect::<Vec<_>>().into_iter()
    }
}

/// The iterator over [`Children`].
#[derive(Clone, Debug)]
pub struct ChildNames<'a> {
    rest: &'a str,
    len: usize,
    common_size: Option<usize>,
}

impl<'a> Iterator for ChildNames<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let digits = self.rest.as_bytes().first_chunk::<PREFIX>()?;
        let own_size = || digits.iter().fold(0, |size, &digit| size << 7 | usize::from(digit));
        let size = self.common_size.unwrap_or_else(own_size);
        let (name, rest) = self.rest[PREFIX..].split_at(size);
        self.rest = rest;
        self.len -= 1;
        Some(name)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for ChildNames<'_> {}
impl FusedIterator for ChildNames<'_> {}
