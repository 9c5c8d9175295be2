//! Appending to a feed exactly once.
//!
//! An append is one transaction that can succeed at one index only: it requires the entry before
//! that index, and creates the entry at it. So after a lost reply the same transaction may be sent
//! again, and once the feed has grown past the index, the token there says who won it.

use std::{collections::BTreeSet, ops::Range};

use zk_client::{Client, Data, ErrorKind, Op};

use super::layout::{Layout, Meta, encode_bounds, encode_entry};
use crate::{
    error::{Error, Result, found},
    retry::{ConnectionLosses, Retry, may_have_run},
    retrying::RetryingClient,
};

/// How many values beyond its own number an append drops, after the retention was lowered.
const EXTRA_TRIM: u64 = 100;
/// Contenders pause for no more than this step of the default back-off, so none is left behind.
const LAST_BACKOFF_STEP: u32 = 4;

/// Gives the index after the last of the values.
pub(super) async fn append(client: &Client, layout: &Layout, values: &[Data]) -> Result<u64> {
    let (retrying, token) =
        (RetryingClient::new(client), format!("{:016x}", client.runtime().random()));
    let mut append = Append {
        client,
        retrying,
        layout,
        values,
        token,
        in_doubt: None,
        deleted: BTreeSet::new(),
    };
    match append.run().await {
        Err(error) if append.in_doubt.is_some() => Err(unknown(layout, error.to_string())),
        outcome => outcome,
    }
}

struct Append<'a> {
    client: &'a Client,
    retrying: RetryingClient,
    layout: &'a Layout,
    values: &'a [Data],
    token: String,
    /// The index of an attempt that got no answer.
    in_doubt: Option<u64>,
    /// The paths of values that the feed lists, but someone has deleted.
    deleted: BTreeSet<String>,
}

impl Append<'_> {
    async fn run(&mut self) -> Result<u64> {
        let (mut conflicts, mut losses) = (0_u32, ConnectionLosses::default());
        let mut last_conflict: Option<(zk_client::Error, i32, Range<u64>)> = None;
        loop {
            let (meta, bounds, log_version) = self.read_state().await?;
            if let Some(end) = self.settle_doubt(&bounds).await? {
                return Ok(end);
            }
            let bytes = self.values.iter().map(|value| value.len() + self.layout.log.len()).sum();
            losses.check(&self.layout.path, bytes).inspect_err(|_| self.in_doubt = None)?;
            // A conflict that nobody caused would be met again for ever.
            if let Some((error, version, seen)) = last_conflict.take()
                && (version, &seen) == (meta.version, &bounds)
                && !self.note_deleted(&error)
            {
                let reason = format!("its values are not the ones that it lists: {error}");
                return Err(Error::BadData { path: self.layout.log.clone(), reason });
            }

            let ops = self.transaction(meta, &bounds, log_version);
            let Err(error) = self.retrying.session().await?.multi(&ops).await else {
                return Ok(bounds.end + self.values.len() as u64);
            };
            match error.kind() {
                ErrorKind::NodeExists | ErrorKind::NoNode | ErrorKind::BadVersion => {
                    losses = ConnectionLosses::default();
                    last_conflict = Some((error, meta.version, bounds));
                    if conflicts > 0 {
                        let step = conflicts.min(LAST_BACKOFF_STEP);
                        Retry::default().pause(&**self.client.runtime(), step).await;
                    }
                    conflicts = conflicts.saturating_add(1);
                }
                kind => {
                    if may_have_run(kind) {
                        // An attempt at a lower index than an earlier one cannot succeed.
                        self.in_doubt = self.in_doubt.max(Some(bounds.end));
                        losses.note(&error);
                    }
                    self.retrying.recover(error).await?;
                }
            }
        }
    }

    /// Says whether the error names a missing value that the next attempt can do without.
    fn note_deleted(&mut self, error: &zk_client::Error) -> bool {
        let path = error.path().filter(|_| error.kind() == ErrorKind::NoNode);
        path.is_some_and(|path| self.deleted.insert(path.to_owned()))
    }

    /// Always afresh, and after a transaction. An attempt at an outdated index does no harm, but if its
    /// reply were lost, the token there might already have been dropped.
    async fn read_state(&mut self) -> Result<(Meta, Range<u64>, i32)> {
        let (layout, meta_path) = (self.layout, Meta::path(&self.layout.path));
        let read = |client: &Client| {
            let (meta, log) = (client.get_data(&meta_path), client.get_data(&layout.log));
            async { Ok((found(meta.await)?, found(log.await)?)) }
        };
        let (meta, log) = self.retrying.read_settled(read).await?;
        let meta = layout.decode_meta(meta.as_ref())?;
        let log = log.ok_or_else(|| layout.gone())?;
        Ok((meta, layout.decode_bounds(&log)?, log.stat.version))
    }

    /// Gives the index after the values, if the attempt without an answer turns out to have won.
    async fn settle_doubt(&mut self, bounds: &Range<u64>) -> Result<Option<u64>> {
        let Some(start) = self.in_doubt.filter(|&start| start < bounds.end) else {
            return Ok(None);
        };
        let end = start + self.values.len() as u64;
        let mut won = false;
        if end <= bounds.end {
            let last = self.layout.entry(end - 1);
            let Some(entry) =
                found(self.retrying.idempotent(|client| client.get_data(&last)).await)?
            else {
                self.in_doubt = None;
                let why = "the feed has dropped the place where the value would be";
                return Err(unknown(self.layout, why.to_owned()));
            };
            won = self.layout.decode_entry(end - 1, entry.data)?.0 == &self.token;
        }
        self.in_doubt = None;
        Ok(won.then_some(end))
    }

    fn transaction(&self, meta: Meta, bounds: &Range<u64>, log_version: i32) -> Vec<Op> {
        let (layout, count) = (self.layout, self.values.len() as u64);
        let end = bounds.end + count;
        let most_trimmed = bounds.start + count + EXTRA_TRIM;
        let after = end.saturating_sub(meta.retain).clamp(bounds.start, most_trimmed)..end;

        let present = |index| Some(layout.entry(index)).filter(|it| !self.deleted.contains(it));
        let mut ops = vec![
            Op::check(Meta::path(&layout.path), meta.version),
            // The log's version would do as well, but for wrapping round to -1.
            match bounds.end.checked_sub(1).and_then(present) {
                Some(newest) => Op::check_exists(newest),
                None => Op::check(&layout.log, log_version),
            },
        ];
        let entries = (bounds.end..).zip(self.values);
        ops.extend(
            entries
                .map(|(at, value)| Op::create(layout.entry(at), encode_entry(&self.token, value))),
        );
        ops.extend((bounds.start..after.start).filter_map(present).map(Op::delete));
        ops.push(Op::set_data(&layout.log, encode_bounds(&after)));
        ops
    }
}

fn unknown(layout: &Layout, why: String) -> Error {
    let error = zk_client::Error::new(ErrorKind::OutcomeUnknown).with_path(&layout.path);
    error.with_detail(format!("the reply was lost, and then: {why}")).into()
}
