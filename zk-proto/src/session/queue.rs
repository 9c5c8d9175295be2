//! The application's requests, from submission to completion, oldest first.
//!
//! Their encoded bodies lie end to end in one buffer, and stay until the reply, so that an error
//! can name its path and a request costs no allocation.

use std::collections::VecDeque;

use super::event::Token;
use crate::{
    error::Error,
    request::Request,
    scope::{self, Scope},
    wire::{
        OpCode,
        jute::{Reader, Writer},
    },
};

/// Beyond these, memory is given back as soon as the queue is empty.
const KEEP_REQUESTS: usize = 16 << 10;
const KEEP_BYTES: usize = 4 << 20;

pub(super) struct Pending {
    pub(super) token: Token,
    pub(super) op: OpCode,
    /// Whether it sets a watch.
    pub(super) watches: bool,
    pub(super) scope: Scope,
    len: u32,
}

impl Pending {
    /// Adds to an error the path of this request, or of the operation that the error names.
    pub(super) fn blame(&self, error: Error, body: &[u8]) -> Error {
        let request = Request::decode_body(self.op, &mut Reader(body));
        let path = match (&request, error.op_index()) {
            (Ok(Request::Multi(ops)), Some(index)) => ops.get(index).map(|op| op.path()),
            (Ok(request), _) => request.path(),
            (Err(_), _) => None,
        };
        match path.and_then(|path| scope::strip(self.scope.prefix(), path)) {
            Some(path) => error.with_path(path),
            None => error,
        }
    }
}

/// The server's path in the body of a request that starts with one.
pub(super) fn path_in(body: &[u8]) -> &str {
    Reader(body).str().unwrap_or_default()
}

#[derive(Default)]
pub(super) struct Queue {
    requests: VecDeque<Pending>,
    /// How many of them have been handed to the transport.
    sent: usize,
    bodies: Vec<u8>,
    /// Where the oldest body starts, and the oldest unsent one.
    oldest: usize,
    unsent: usize,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.requests.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bodies.len() - self.oldest
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.sent < self.requests.len()
    }

    /// Appends the body that `encode` writes, if `admit` accepts it.
    #[inline]
    pub(super) fn push(
        &mut self,
        (token, op, watches, scope): (Token, OpCode, bool, &Scope),
        encode: impl FnOnce(&mut Writer<'_>),
        admit: impl FnOnce(&[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Moving the live bodies down costs no more than the dead ones did to write.
        if self.oldest > self.bytes() {
            self.bodies.drain(..self.oldest);
            self.unsent -= self.oldest;
            self.oldest = 0;
        }
        let start = self.bodies.len();
        encode(&mut Writer(&mut self.bodies));
        if let Err(error) = admit(&self.bodies[start..]) {
            self.bodies.truncate(start);
            self.bodies.shrink_to(KEEP_BYTES.max(2 * start));
            return Err(error);
        }
        let len = (self.bodies.len() - start) as u32;
        self.requests.push_back(Pending { token, op, watches, scope: scope.clone(), len });
        Ok(())
    }

    /// The requests that are still to be sent, each with the length of its body.
    pub(super) fn unsent(&self) -> impl Iterator<Item = (&Pending, usize)> {
        self.requests.range(self.sent..).map(|pending| (pending, pending.len as usize))
    }

    /// Marks the oldest unsent request as sent.
    #[inline]
    pub(super) fn send(&mut self) -> Option<(&Pending, &[u8])> {
        let pending = self.requests.get(self.sent)?;
        let start = self.unsent;
        self.sent += 1;
        self.unsent += pending.len as usize;
        Some((pending, &self.bodies[start..self.unsent]))
    }

    /// Takes out the oldest request, sent or not.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<(Pending, &[u8])> {
        let pending = self.requests.pop_front()?;
        let start = self.oldest;
        self.oldest += pending.len as usize;
        self.unsent = self.unsent.max(self.oldest);
        self.sent = self.sent.saturating_sub(1);
        Some((pending, &self.bodies[start..self.oldest]))
    }

    /// The opcode of the `index`th oldest request.
    pub(super) fn op_at(&self, index: usize) -> Option<OpCode> {
        self.requests.get(index).map(|pending| pending.op)
    }

    /// Gives back the memory of a large burst once it is over, and tells whether it did.
    pub(super) fn trim(&mut self) -> bool {
        let large = self.requests.capacity() > KEEP_REQUESTS || self.bodies.capacity() > KEEP_BYTES;
        let over = large && self.requests.is_empty();
        if over {
            *self = Self::default();
        }
        over
    }
}
