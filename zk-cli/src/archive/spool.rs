//! Nodes that wait on disk between the stages of an import.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
};

use serde::{Deserialize, Serialize};
use zk_tokio::{Acl, Data, Perms};

use super::format::Entry;
use crate::{
    bulk::{BATCH_BYTES, BATCH_NODES},
    failure::{Failure, Result},
};

/// What is to be done about a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Work {
    pub(super) create: bool,
    /// Set its data, if it still has this version.
    pub(super) set_data: Option<i32>,
    pub(super) set_acl: bool,
}

/// A file that has no name, so that nobody else can read it and no exit leaves it behind.
pub(super) struct Spool(BufWriter<File>);

/// A line of JSON, which the data follows as it is.
#[derive(Serialize, Deserialize)]
struct Heading(String, Option<usize>, Vec<(i32, String, String)>, Work);

impl Spool {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile().map_err(failure)?)))
    }

    pub(super) fn push(&mut self, Entry { path, data, acl }: Entry, work: Work) -> Result {
        let acl = acl.into_iter().map(|acl| (acl.perms.bits(), acl.scheme.into(), acl.id.into()));
        let length = (!data.is_null()).then_some(data.len());
        let heading = Heading(path, length, acl.collect(), work);
        let mut line = serde_json::to_vec(&heading).map_err(Failure::refused)?;
        line.push(b'\n');
        self.0.write_all(&line).and_then(|()| self.0.write_all(&data)).map_err(failure)
    }

    /// Reads it from the start.
    pub(super) fn replay(&mut self) -> Result<Replay<'_>> {
        self.0.rewind().map_err(failure)?;
        Ok(Replay(BufReader::new(self.0.get_ref())))
    }
}

pub(super) struct Replay<'a>(BufReader<&'a File>);

impl Replay<'_> {
    /// The next nodes. After the last it is empty.
    pub(super) fn batch(&mut self) -> Result<Vec<(Entry, Work)>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_NODES
            && bytes < BATCH_BYTES
            && let Some((entry, work)) = self.next()?
        {
            bytes += entry.path.len() + entry.data.len();
            batch.push((entry, work));
        }
        Ok(batch)
    }

    pub(super) fn next(&mut self) -> Result<Option<(Entry, Work)>> {
        self.read().map_err(failure)
    }

    fn read(&mut self) -> io::Result<Option<(Entry, Work)>> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        let Heading(path, length, acl, work) = serde_json::from_str(&line)?;
        let mut bytes = vec![0; length.unwrap_or(0)];
        self.0.read_exact(&mut bytes)?;
        let data = length.map_or(Data::NULL, |_| Data::copy_from(bytes));
        let acl =
            acl.into_iter().map(|(bits, scheme, id)| Acl::new(Perms::from_bits(bits), scheme, id));
        Ok(Some((Entry { path, data, acl: acl.collect() }, work)))
    }
}

fn failure(error: io::Error) -> Failure {
    Failure::refused(error).at("the temporary file, which TMPDIR places")
}
