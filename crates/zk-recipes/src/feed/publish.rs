//! Appending to a feed exactly once.
//!
//! An append is one transaction that can succeed at one index only: it requires the entry before
//! that index, and creates the entry at it. So after a lost reply the same transaction may be sent
//! again, and once the feed has grown past the index, the token there says who won it.

use std::{
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use async_lock::Semaphore;
use zk_client::{Client, Data, ErrorKind, Op};

use super::layout::{Layout, Meta, encode_bounds, encode_entry};
use crate::{
    error::{Error, Result, found},
    retry::Retry,
    sessions::Sessions,
};

/// How many values beyond its own number an append drops, after the retention was lowered.
const EXTRA_TRIM: u64 = 100;
/// Contenders pause for no more than this step of the default back-off, so none is left behind.
const LAST_BACKOFF_STEP: u32 = 4;

/// What the clones of one feed share.
#[derive(Debug)]
pub(super) struct Publisher {
    /// Taking turns spares the clones from conflicting on the server. `async_lock`'s mutex is of no
    /// use here, since it reads the real clock.
    turn: Semaphore,
    /// The feed as the latest append left it, which saves the next one its reads.
    known: Mutex<Option<State>>,
}

#[derive(Debug)]
struct State {
    meta: Meta,
    bounds: Range<u64>,
}

impl Publisher {
    pub(super) fn new() -> Self {
        Self { turn: Semaphore::new(1), known: Mutex::new(None) }
    }

    /// Gives the index after the last of the values.
    pub(super) async fn append(
        &self,
        client: &Client,
        layout: &Layout,
        values: &[Data],
    ) -> Result<u64> {
        let _turn = self.turn.acquire().await;
        let mut append = Append {
            sessions: Sessions::new(client),
            layout,
            values,
            token: format!("{:016x}", client.runtime().random()),
            state: self.known().take(),
            in_doubt: None,
        };
        match append.run().await {
            Ok(end) => {
                *self.known() = append.state;
                Ok(end)
            }
            Err(error) if append.in_doubt.is_some() => Err(unknown(layout, error.to_string())),
            Err(error) => Err(error),
        }
    }

    fn known(&self) -> MutexGuard<'_, Option<State>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Append<'a> {
    sessions: Sessions,
    layout: &'a Layout,
    values: &'a [Data],
    token: String,
    state: Option<State>,
    /// The index of an attempt that got no answer.
    in_doubt: Option<u64>,
}

impl Append<'_> {
    async fn run(&mut self) -> Result<u64> {
        let mut conflicts = 0_u32;
        let mut last_conflict: Option<(zk_client::Error, i32, Range<u64>)> = None;
        loop {
            let State { meta, bounds } = match self.state.take() {
                Some(state) => state,
                None => self.read_state().await?,
            };
            if let Some(end) = self.settle_doubt(&bounds).await? {
                return Ok(end);
            }
            // A conflict that nobody caused would be met again for ever.
            if let Some((error, version, seen)) = last_conflict.take()
                && (version, &seen) == (meta.version, &bounds)
            {
                let reason = format!("its values are not the ones that it lists: {error}");
                return Err(Error::BadData { path: self.layout.log.clone(), reason });
            }

            let (ops, after) = self.transaction(meta, &bounds);
            let Err(error) = self.sessions.current().multi(&ops).await else {
                let end = after.end;
                self.state = Some(State { meta, bounds: after });
                return Ok(end);
            };
            match error.kind() {
                ErrorKind::NodeExists | ErrorKind::NoNode | ErrorKind::BadVersion => {
                    last_conflict = Some((error, meta.version, bounds));
                    if conflicts > 0 {
                        let step = conflicts.min(LAST_BACKOFF_STEP);
                        Retry::default().pause(self.sessions.current(), step).await;
                    }
                    conflicts = conflicts.saturating_add(1);
                }
                kind => {
                    use ErrorKind::{Malformed, OutcomeUnknown, ReplyTooLarge};
                    if matches!(kind, OutcomeUnknown | ReplyTooLarge | Malformed) {
                        // An attempt at a lower index than an earlier one cannot succeed.
                        self.in_doubt = self.in_doubt.max(Some(bounds.end));
                    }
                    self.sessions.recover(error).await?;
                }
            }
        }
    }

    async fn read_state(&mut self) -> Result<State> {
        let meta = self.layout.read_meta(&mut self.sessions).await?;
        Ok(State { meta, bounds: self.layout.read_bounds(&mut self.sessions).await? })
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
            let Some(entry) = found(self.sessions.repeat(|zk| zk.get_data(&last)).await)? else {
                self.in_doubt = None;
                let why = "the feed has dropped the place where the value would be";
                return Err(unknown(self.layout, why.to_owned()));
            };
            won = self.layout.decode_entry(end - 1, entry.data)?.0 == &self.token;
        }
        self.in_doubt = None;
        Ok(won.then_some(end))
    }

    /// The operations, and the bounds that they leave.
    fn transaction(&self, meta: Meta, bounds: &Range<u64>) -> (Vec<Op>, Range<u64>) {
        let (layout, count) = (self.layout, self.values.len() as u64);
        let end = bounds.end + count;
        let most_trimmed = bounds.start + count + EXTRA_TRIM;
        let after = end.saturating_sub(meta.retain).clamp(bounds.start, most_trimmed)..end;

        let mut ops = vec![
            Op::check(Meta::path(&layout.path), meta.version),
            match bounds.end.checked_sub(1) {
                Some(newest) => Op::check_exists(layout.entry(newest)),
                None => Op::check(&layout.log, 0),
            },
        ];
        let entries = (bounds.end..).zip(self.values);
        ops.extend(
            entries
                .map(|(at, value)| Op::create(layout.entry(at), encode_entry(&self.token, value))),
        );
        ops.extend((bounds.start..after.start).map(|index| Op::delete(layout.entry(index))));
        ops.push(Op::set_data(&layout.log, encode_bounds(&after)));
        (ops, after)
    }
}

fn unknown(layout: &Layout, why: String) -> Error {
    let error = zk_client::Error::new(ErrorKind::OutcomeUnknown).with_path(&layout.path);
    error.with_detail(format!("the reply was lost, and then: {why}")).into()
}
