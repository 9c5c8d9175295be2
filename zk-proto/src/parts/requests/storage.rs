//! The paths and encoded bodies of the application's requests.
//!
//! They lie end to end in one buffer, so that a request costs no allocation. The paths are kept as
//! the caller wrote them, for errors to name.

use crate::{Request, Scope, spare_memory::MAX_SPARE_BYTES, wire::jute::Writer};

#[derive(Default)]
pub(super) struct Storage {
    bytes: Vec<u8>,
    /// How many bytes were removed from the front. Positions count them too, and so stay valid.
    removed: usize,
    /// Nothing before this position is needed any more.
    freed: usize,
}

/// Where one request lies: its paths, and then its body.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: usize,
    paths_len: u32,
    body_len: u32,
}

impl Span {
    pub(super) fn body_len(self) -> usize {
        self.body_len as usize
    }
}

impl Storage {
    #[inline]
    pub(super) fn push(&mut self, request: &Request<'_>, scope: &Scope) -> Span {
        // Compacting only when more is freed than live keeps the cost per request constant.
        let freed = self.freed.wrapping_sub(self.removed);
        if freed > self.bytes.len() / 2 {
            self.bytes.drain(..freed);
            self.removed = self.freed;
        }
        let (start, out) = (self.bytes.len(), &mut Writer(&mut self.bytes));
        // A valid path holds no control character, so a line end can separate them.
        request.for_each_path(|path| _ = out.raw(path.as_bytes()).raw(b"\n"));
        let paths_len = out.0.len() - start;
        request.encode_body(scope, out);
        let body_len = out.0.len() - start - paths_len;
        // Lengths that do not fit are over every limit, so such a request is taken back at once.
        let [paths_len, body_len] =
            [paths_len, body_len].map(|len| len.try_into().unwrap_or(u32::MAX));
        Span { start: self.removed.wrapping_add(start), paths_len, body_len }
    }

    /// Takes back the latest [`push`](Self::push).
    pub(super) fn undo(&mut self, span: Span) {
        self.bytes.truncate(span.start.wrapping_sub(self.removed));
        self.bytes.shrink_to(MAX_SPARE_BYTES.max(2 * self.bytes.len()));
    }

    /// The request's paths, one on each line.
    pub(super) fn paths(&self, span: Span) -> &str {
        str::from_utf8(&self.starting_at(span)[..span.paths_len as usize]).unwrap_or_default()
    }

    #[inline]
    pub(super) fn body(&self, span: Span) -> &[u8] {
        &self.starting_at(span)[span.paths_len as usize..][..span.body_len()]
    }

    /// Lets go of all that is older than this request.
    #[inline]
    pub(super) fn free_before(&mut self, span: Span) {
        self.freed = span.start;
    }

    /// Moves `kept` together at the place of `first`, and lets go of all else from there on.
    pub(super) fn repack<'a>(&mut self, first: Span, kept: impl Iterator<Item = &'a mut Span>) {
        let mut end = first.start.wrapping_sub(self.removed);
        for span in kept {
            let (from, len) =
                (span.start.wrapping_sub(self.removed), span.paths_len as usize + span.body_len());
            self.bytes.copy_within(from..from + len, end);
            span.start = self.removed.wrapping_add(end);
            end += len;
        }
        self.bytes.truncate(end);
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        if self.bytes.capacity() > MAX_SPARE_BYTES {
            self.bytes = Vec::new();
        }
        self.freed = self.removed;
    }

    #[inline]
    fn starting_at(&self, span: Span) -> &[u8] {
        &self.bytes[span.start.wrapping_sub(self.removed)..]
    }
}
