//! An export file as a source, also after somebody has edited it.

use std::path::Path;

use clap::Args;
use zookeeper_cli::{
    export::{
        TreeBuilder,
        entry::{Entry, tree_order},
        format::Reader,
    },
    records::Records,
};

use super::{exclude::Exclude, source::Source, spool::Spool};
use crate::{
    context::Context,
    failure::Result,
    options::size,
    output::{nodes, note},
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
    while let Some(entry) = reader.next_entry()? {
        listed.push(&entry)?;
        is_sorted &= tree_order(&previous, &entry.path).is_le();
        previous = entry.path;
    }

    let mut entries = Spool::new()?;
    let mut tree = TreeBuilder::new(&name, limit.max_file_size);
    let mut add =
        |entry: Entry| tree.add(entry, |path| exclude.matches(path), |entry| entries.push(entry));
    if is_sorted {
        let mut replay = listed.replay()?;
        while let Some(entry) = replay.entry()? {
            add(entry)?;
        }
    } else {
        listed.visit_sorted(add)?;
    }
    if let Some((count, first)) = tree.implied() {
        let count = nodes(count);
        note(format_args!("the file implies {count} that it does not list, such as {first:?}"));
    }
    Ok(Source { entries, file: name })
}
