//! Ending the application's requests, with a reply or without.

use std::{collections::VecDeque, mem};

use bytes::Bytes;

use super::{
    connection::Awaited,
    event::Event,
    queue::{Pending, path_in},
    reply::Reply,
    state::Session,
};
use crate::{
    cause::{Cause, LinkError},
    ensemble::EnsembleConfig,
    error::{Error, ErrorKind, Result},
    request::Request,
    wire::{
        self, OpCode, ReplyHeader,
        jute::{Reader, STAT_LEN},
    },
};

/// What follows a reply's header.
#[derive(Clone)]
pub(super) enum Body {
    Whole(Bytes),
    /// The frame had this length, which is over the limit.
    Skipped(usize),
}

impl Session {
    /// Ends the oldest request with its reply.
    #[inline]
    pub(super) fn complete(&mut self, zxid: i64, code: i32, body: Body) -> Result<(), LinkError> {
        let Some((pending, request)) = self.queue.pop() else { return Ok(()) };
        let Pending { token, op, .. } = pending;
        self.trials.note_answer(op, code);
        let outcome = interpret(op, code, body, self.config.limits.reply_frame);

        match &outcome {
            _ if !pending.watches => {}
            Ok(found) => self.watches.arm(token, found.is_none()),
            // The server did set the watch of a reply that was skipped.
            Err(_) if code == 0 => self.watches.cancel(token),
            Err(_) => self.watches.discard(token),
        }
        if op == OpCode::RemoveWatches {
            self.watches.finish_removal(path_in(request));
        }
        let on_config = matches!(op, OpCode::AddWatch | OpCode::RemoveWatches)
            && path_in(request) == EnsembleConfig::PATH;
        // Reads that were sent since have counted on the server's watches being as requested.
        let mut watches_in_doubt = false;
        match op {
            OpCode::GetData => {
                self.coalescer.observe(outcome.iter().flatten().next().map_or(0, Bytes::len));
            }
            OpCode::RemoveWatches if code == 0 || Some(code) == ErrorKind::NoWatcher.code() => {
                self.watches.end_on(path_in(request), &mut self.events);
            }
            OpCode::AddWatch | OpCode::RemoveWatches if code != 0 => {
                watches_in_doubt = self.watches.doubt(path_in(request));
            }
            OpCode::AddWatch => self.watches.added_at = zxid,
            OpCode::Auth if code == 0 => {
                if let Ok(Request::AddAuth(new)) = Request::decode_body(op, &mut Reader(request))
                    && !self.config.credentials.contains(&new)
                {
                    self.config.credentials.push(new.into_owned());
                }
            }
            _ => {}
        }

        let result = match outcome {
            Ok(body) => Ok(Reply::new(op, zxid, body, pending.scope, request)),
            Err(error) => Err(pending.blame(error, request)),
        };
        self.events.push_back(Event::Completed { token, result });
        if on_config {
            self.watch_spent(EnsembleConfig::PATH);
        }
        if watches_in_doubt { Err(LinkError::Server(code)) } else { Ok(()) }
    }

    /// Ends the oldest `count` requests, which went out as one multi-read.
    pub(super) fn complete_reads(
        &mut self,
        count: usize,
        header: ReplyHeader,
        body: Body,
    ) -> Result<(), LinkError> {
        let (0, Body::Whole(all)) = (header.err, &body) else {
            return (0..count)
                .try_for_each(|_| self.complete(header.zxid, header.err, body.clone()));
        };
        self.trials.note_answer(OpCode::MultiRead, 0);
        let mut results = 0;
        let framing = wire::split_data_reads(all, |result| {
            results += 1;
            if results <= count {
                let (code, body) =
                    result.map_or_else(|code| (code, Bytes::new()), |at| (0, all.slice(at)));
                // Only a request about watches can spoil the link.
                _ = self.complete(header.zxid, code, Body::Whole(body));
            }
        });
        if framing.is_ok() && results == count {
            return Ok(());
        }
        let reason = LinkError::Protocol("a multi-read reply that does not match its request");
        let error = outcome_unknown(&Cause::LinkLost(reason.clone()));
        (results..count).for_each(|_| self.fail_oldest(error.clone()));
        Err(reason)
    }

    /// Takes the reply to the listing that sets a child watch again.
    pub(super) fn complete_rearm(&mut self, body: &Body) {
        let stat = match body {
            Body::Whole(body) => body.last_chunk::<STAT_LEN>(),
            Body::Skipped(_) => None,
        };
        let pzxid = stat.and_then(|stat| Reader(stat).stat().ok()).map(|stat| stat.pzxid);
        self.watches.finish_rearm(pzxid, &mut self.events);
    }

    /// Ends the requests that were sent on a link that is gone.
    pub(super) fn fail_sent(&mut self, awaited: VecDeque<Awaited>, cause: &Cause) {
        for Awaited { purpose, early, .. } in awaited {
            for _ in 0..purpose.requests() {
                match early {
                    Some(code) => _ = self.complete(0, code, Body::Whole(Bytes::new())),
                    None => self.fail_oldest(outcome_unknown(cause)),
                }
            }
        }
    }

    /// Ends all requests, of which none may have been sent.
    pub(super) fn fail_queued(&mut self, error: &Error) {
        (0..self.queue.len()).for_each(|_| self.fail_oldest(error.clone()));
        self.queue.trim();
    }

    /// Ends the waiting requests that the new connection cannot serve. None may have been sent.
    pub(super) fn fail_impossible(&mut self) {
        let mut waiting = mem::take(&mut self.queue);
        while let Some((pending, body)) = waiting.pop() {
            let possible = self.check_possible(pending.op);
            let request = (pending.token, pending.op, pending.watches, &pending.scope);
            if let Err(error) = self.queue.push(request, |out| _ = out.raw(body), |_| possible) {
                self.fail(&pending, pending.blame(error, body));
            }
        }
    }

    fn fail_oldest(&mut self, error: Error) {
        if let Some((pending, body)) = self.queue.pop() {
            let error = pending.blame(error, body);
            self.fail(&pending, error);
        }
    }

    fn fail(&mut self, pending: &Pending, error: Error) {
        if pending.watches {
            self.watches.discard(pending.token);
        }
        self.events.push_back(Event::Completed { token: pending.token, result: Err(error) });
    }
}

/// The body of a success, which is `None` when `exists` found no node, or else the error.
#[inline]
fn interpret(op: OpCode, code: i32, body: Body, limit: usize) -> Result<Option<Bytes>> {
    match (code, body) {
        // A multi that failed has no error in its header.
        (0, Body::Whole(body)) if op == OpCode::Multi => match wire::first_failure(&body)? {
            Some((index, kind)) => Err(Error::new(kind).with_op_index(index)),
            None => Ok(Some(body)),
        },
        (0, Body::Whole(body)) => Ok(Some(body)),
        (0, Body::Skipped(len)) => Err(Error::new(ErrorKind::ReplyTooLarge)
            .with_detail(format!("it takes {len} bytes, and the limit is {limit}"))),
        (code, _) => match ErrorKind::from_code(code) {
            ErrorKind::NoNode if op == OpCode::Exists => Ok(None),
            kind => Err(kind.into()),
        },
    }
}

fn outcome_unknown(cause: &Cause) -> Error {
    Error::new(ErrorKind::OutcomeUnknown).with_cause(cause.clone())
}
