//! Nodes that wait on disk between the stages of a transfer.

use std::{
    cmp::Ordering,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    marker::PhantomData,
};

use serde::{Serialize, de::DeserializeOwned};
use zk_tokio::{Bytes, Data};

use super::entry::{Entry, tree_order};
use crate::{
    bulk::{BATCH_BYTES, BATCH_NODES},
    failure::{Failure, Result},
};

/// Entries, each with a `T`. The file has no name, so that nobody else can read it and no exit
/// leaves it behind.
///
/// Each is the length of its fields, the fields in postcard's format, and then its data as it is.
/// The fields give the data's length, which is -1 for null data.
pub(super) struct Spool<T = ()>(BufWriter<File>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Spool<T> {
    pub(super) fn new() -> Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile().map_err(failure)?), PhantomData))
    }

    pub(super) fn push_with(&mut self, entry: &Entry, more: T) -> Result {
        let length =
            entry.data.as_ref().map(|data| if data.is_null() { -1 } else { data.len() as i64 });
        let fields = postcard::to_allocvec(&(entry, length, more)).map_err(Failure::refused)?;
        let data = entry.data.as_deref().unwrap_or_default();
        let parts = [&fields.len().to_ne_bytes(), &*fields, data];
        parts.into_iter().try_for_each(|part| self.0.write_all(part)).map_err(failure)
    }

    /// Reads it from the start.
    pub(super) fn replay(&mut self) -> Result<Replay<'_, T>> {
        self.0.rewind().map_err(failure)?;
        Ok(Replay { file: BufReader::new(self.0.get_ref()), offset: 0, _more: PhantomData })
    }
}

impl Spool {
    pub(super) fn push(&mut self, entry: &Entry) -> Result {
        self.push_with(entry, ())
    }

    /// Visits the entries in tree order. This alone keeps all their paths in memory.
    pub(super) fn visit_sorted(&mut self, mut visit: impl FnMut(Entry) -> Result) -> Result {
        let (mut replay, mut index) = (self.replay()?, Vec::new());
        while let (offset, Some(entry)) = (replay.offset, replay.entry()?) {
            index.push((entry.path, offset));
        }
        index.sort_by(|(one, _), (other, _)| tree_order(one, other));
        index.into_iter().try_for_each(|(_, offset)| {
            if replay.offset != offset {
                replay.offset = replay.file.seek(SeekFrom::Start(offset)).map_err(failure)?;
            }
            replay.entry()?.map_or(Ok(()), &mut visit)
        })
    }

    /// Visits each path of two sorted spools once, with what either has there.
    pub(super) fn pair_with(
        &mut self,
        other: &mut Self,
        mut visit: impl FnMut(Option<Entry>, Option<Entry>) -> Result,
    ) -> Result {
        let (mut ours, mut theirs) = (self.replay()?, other.replay()?);
        let (mut our_next, mut their_next) = (ours.entry()?, theirs.entry()?);
        loop {
            let order = match (&our_next, &their_next) {
                (Some(our), Some(their)) => tree_order(&our.path, &their.path),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return Ok(()),
            };
            visit(our_next.take_if(|_| order.is_le()), their_next.take_if(|_| order.is_ge()))?;
            if order.is_le() {
                our_next = ours.entry()?;
            }
            if order.is_ge() {
                their_next = theirs.entry()?;
            }
        }
    }
}

pub(super) struct Replay<'a, T> {
    file: BufReader<&'a File>,
    offset: u64,
    _more: PhantomData<T>,
}

impl<T: DeserializeOwned> Replay<'_, T> {
    /// The next entries. After the last it is empty.
    pub(super) fn batch(&mut self) -> Result<Vec<(Entry, T)>> {
        let (mut batch, start) = (Vec::new(), self.offset);
        while batch.len() < BATCH_NODES
            && self.offset - start < BATCH_BYTES as u64
            && let Some(next) = self.next()?
        {
            batch.push(next);
        }
        Ok(batch)
    }

    pub(super) fn next(&mut self) -> Result<Option<(Entry, T)>> {
        self.read().map_err(failure)
    }

    pub(super) fn entry(&mut self) -> Result<Option<Entry>> {
        Ok(self.next()?.map(|(entry, _)| entry))
    }

    fn read(&mut self) -> io::Result<Option<(Entry, T)>> {
        if self.file.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut prefix = [0; size_of::<usize>()];
        self.file.read_exact(&mut prefix)?;
        let mut fields = vec![0; usize::from_ne_bytes(prefix)];
        self.file.read_exact(&mut fields)?;
        let (mut entry, length, more): (Entry, Option<i64>, T) =
            postcard::from_bytes(&fields).map_err(|error| io::Error::other(error.to_string()))?;
        let mut bytes = vec![0; length.unwrap_or(0).max(0) as usize];
        self.file.read_exact(&mut bytes)?;
        self.offset += (prefix.len() + fields.len() + bytes.len()) as u64;
        entry.data =
            length.map(|length| if length < 0 { Data::NULL } else { Bytes::from(bytes).into() });
        Ok(Some((entry, more)))
    }
}

fn failure(error: io::Error) -> Failure {
    Failure::refused(error).at("the temporary file, which TMPDIR places")
}
