//! An export file as a source, also after somebody has edited it.

use std::path::Path;

use clap::Args;

use super::{
    entry::{Entry, Kind, tree_order},
    exclude::Exclude,
    format::Reader,
    source::Source,
    spool::Spool,
};
use crate::{
    context::Context,
    failure::{Failure, Result},
    options::size,
    output::{nodes, note},
    path,
    records::Records,
};

/// JSON takes up to six bytes for one of data.
const RECORD_BYTES_PER_REQUEST_BYTE: u64 = 8;

#[derive(Args)]
pub(super) struct FileLimit {
    /// Refuse an export that is larger than this, once it is unpacked
    #[arg(long, value_name = "SIZE", default_value = "4G", value_parser = size)]
    max_file_size: u64,
}

pub(super) fn read(
    cx: &Context,
    file: &Path,
    limit: &FileLimit,
    exclude: &Exclude,
) -> Result<Source> {
    let largest_record = cx.options.max_request() as u64 * RECORD_BYTES_PER_REQUEST_BYTE;
    let records = Records::open(cx.open(file)?, limit.max_file_size, largest_record)?;
    let name = records.name().to_owned();
    let (mut reader, mut listed) = (Reader::open(records)?, Spool::new()?);
    let (mut previous, mut is_sorted) = (String::new(), true);
    while let Some(entry) = reader.next()? {
        listed.push(&entry)?;
        is_sorted &= tree_order(&previous, &entry.path).is_le();
        previous = entry.path;
    }

    let mut tree = Builder {
        file: &name,
        exclude,
        entries: Spool::new()?,
        latest: None,
        unlisted: Vec::new(),
    };
    if is_sorted {
        let mut replay = listed.replay()?;
        while let Some(entry) = replay.entry()? {
            tree.add(entry)?;
        }
    } else {
        listed.visit_sorted(|entry| tree.add(entry))?;
    }
    if let Some(first) = tree.unlisted.first() {
        let count = nodes(tree.unlisted.len() as u64);
        note(format_args!("the file implies {count} that it does not list, such as {first:?}"));
    }
    Ok(Source { entries: tree.entries, file: name })
}

/// Takes entries in tree order, and adds the parents that are missing.
struct Builder<'a> {
    file: &'a str,
    exclude: &'a Exclude,
    entries: Spool,
    latest: Option<Entry>,
    unlisted: Vec<String>,
}

impl Builder<'_> {
    fn add(&mut self, entry: Entry) -> Result {
        let mut missing = Vec::new();
        let mut below = &*entry.path;
        while let Some(parent) = path::parent(below)
            && self.latest.as_ref().is_none_or(|latest| !path::is_within(parent, &latest.path))
        {
            missing.push(parent.to_owned());
            below = parent;
        }
        self.unlisted.extend(missing.first().cloned());
        let parents = missing.into_iter().rev().map(|path| Entry::new(path, Kind::Node));
        parents.chain([entry]).try_for_each(|entry| self.push(entry))
    }

    fn push(&mut self, mut entry: Entry) -> Result {
        match &self.latest {
            Some(latest)
                if latest.kind == Kind::Excluded && path::is_within(&latest.path, &entry.path) =>
            {
                // What a pattern excludes has no line.
                let Some(line) = latest.line else { return Ok(()) };
                let flaw = format!(
                    "{:?} is marked as unreadable, and yet {:?} is listed",
                    latest.path, entry.path
                );
                return Err(Failure::refused(flaw)
                    .advise("delete this line")
                    .at(format_args!("{}, line {line}", self.file)));
            }
            Some(latest) if latest.path == entry.path => {
                let [first, line] = [latest.line, entry.line].map(Option::unwrap_or_default);
                let flaw = format!("{:?}: it is listed twice, first on line {first}", entry.path);
                return Err(Failure::refused(flaw).at(format_args!("{}, line {line}", self.file)));
            }
            _ if self.exclude.matches(&entry.path) => {
                entry = Entry::new(entry.path, Kind::Excluded)
            }
            _ => {}
        }
        self.entries.push(&entry)?;
        self.latest = Some(entry);
        Ok(())
    }
}
