//! A tree that has been read whole.

use super::{entry::Entry, spool::Spool};
use crate::{
    failure::{Exit, Failure, Result},
    path,
};

pub(super) struct Source {
    /// In tree order, and each with its parent.
    pub(super) entries: Spool,
    /// The export that the entries' lines are in.
    pub(super) file: String,
}

impl From<Spool> for Source {
    fn from(entries: Spool) -> Self {
        Self { entries, file: String::new() }
    }
}

impl Source {
    /// Tests each node. A refusal names its line, if it has one, and its path below `root`.
    pub(super) fn check(&mut self, root: &str, mut test: impl FnMut(Entry) -> Result) -> Result {
        let mut replay = self.entries.replay()?;
        while let Some(entry) = replay.entry()? {
            let (path, line) = (entry.path.clone(), entry.line);
            test(entry).map_err(|failure| {
                let failure = Failure { exit: Exit::Refused, ..failure };
                let failure = failure.at(format_args!("{:?}", path::join(root, &path)));
                line.iter().fold(failure, |failure, line| {
                    failure.at(format_args!("{}, line {line}", self.file))
                })
            })?;
        }
        Ok(())
    }

    /// Like [`check`](Self::check), and keeps the changes.
    pub(super) fn rewrite(
        &mut self,
        root: &str,
        mut change: impl FnMut(&mut Entry) -> Result,
    ) -> Result {
        let mut changed = Spool::new()?;
        self.check(root, |mut entry| change(&mut entry).and_then(|()| changed.push(&entry)))?;
        self.entries = changed;
        Ok(())
    }
}
