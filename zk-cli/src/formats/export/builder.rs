//! Making a whole tree of the nodes that a file lists.

use std::iter;

use super::entry::{Entry, Kind};
use crate::{
    failure::{Failure, Result},
    path,
};

/// Takes entries in tree order, adds the parents that are missing, and refuses contradictions.
#[derive(Debug)]
pub struct TreeBuilder<'a> {
    file: &'a str,
    latest: Option<Entry>,
    implied: u64,
    first_implied: Option<String>,
    /// How many more bytes the implied paths may have. One long path implies its square.
    room: u64,
}

impl<'a> TreeBuilder<'a> {
    /// Errors name `file`. The paths that it implies may together have `largest_file` bytes.
    pub fn new(file: &'a str, largest_file: u64) -> Self {
        Self { file, latest: None, implied: 0, first_implied: None, room: largest_file }
    }

    /// Gives `keep` the entry's missing ancestors, and then the entry. A path that `is_excluded`
    /// becomes one excluded entry, which stands for its subtree.
    pub fn add(
        &mut self,
        entry: Entry,
        is_excluded: impl Fn(&str) -> bool,
        mut keep: impl FnMut(&Entry) -> Result,
    ) -> Result {
        let ancestors = iter::successors(path::parent(&entry.path), |below| path::parent(below));
        let is_missing = |above: &&str| {
            self.latest.as_ref().is_none_or(|latest| !path::is_within(above, &latest.path))
        };
        let missing: Vec<_> = ancestors.take_while(is_missing).collect();
        let bytes = missing.iter().map(|path| path.len() as u64).sum();
        self.room = self.room.checked_sub(bytes).ok_or_else(|| {
            self.refuse(entry.line, "with the parents that it implies, the file is too large")
        })?;
        for path in missing.into_iter().rev() {
            self.implied += 1;
            self.first_implied.get_or_insert_with(|| path.to_owned());
            self.push(Entry::new(path, Kind::Node), &is_excluded, &mut keep)?;
        }
        self.push(entry, is_excluded, keep)
    }

    /// How many nodes the file implies without listing them, and the first of them.
    pub fn implied(&self) -> Option<(u64, &str)> {
        Some((self.implied, self.first_implied.as_deref()?))
    }

    fn push(
        &mut self,
        mut entry: Entry,
        is_excluded: impl Fn(&str) -> bool,
        mut keep: impl FnMut(&Entry) -> Result,
    ) -> Result {
        match &self.latest {
            Some(latest)
                if latest.kind == Kind::Excluded && path::is_within(&latest.path, &entry.path) =>
            {
                // What a pattern excludes has no line.
                if latest.line.is_none() {
                    return Ok(());
                }
                let flaw = format!(
                    "{:?} is marked as unreadable, and yet {:?} is listed",
                    latest.path, entry.path
                );
                return Err(self.refuse(latest.line, &flaw).advise("delete this line"));
            }
            Some(latest) if latest.path == entry.path => {
                let first = latest.line.unwrap_or_default();
                let flaw = format!("{:?}: it is listed twice, first on line {first}", entry.path);
                return Err(self.refuse(entry.line, &flaw));
            }
            _ if is_excluded(&entry.path) => entry = Entry::new(entry.path, Kind::Excluded),
            _ => {}
        }
        keep(&entry)?;
        self.latest = Some(entry);
        Ok(())
    }

    fn refuse(&self, line: Option<u64>, flaw: &str) -> Failure {
        Failure::refused(flaw).at(format_args!("{}, line {}", self.file, line.unwrap_or_default()))
    }
}
