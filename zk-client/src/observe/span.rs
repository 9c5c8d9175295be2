//! The span of a request, which lasts from the call until the request ends.

use tracing::{
    Level, Span, field,
    level_filters::{LevelFilter, STATIC_MAX_LEVEL},
};
use zk_proto::{ErrorKind, Op, Read, Request, Scope};

use super::labels;

const LEVEL: Level = Level::DEBUG;

/// Dropping it calls the subscriber, so that must not happen under the client's mutex.
pub(crate) struct RequestSpan(Box<Span>);

impl RequestSpan {
    /// `None` unless a subscriber wants it.
    #[inline]
    pub(crate) fn open(client: &str, request: &Request<'_>, scope: &Scope) -> Option<Self> {
        let may_be_wanted = LEVEL <= STATIC_MAX_LEVEL && LEVEL <= LevelFilter::current();
        if may_be_wanted { Self::offer(client, request, scope) } else { None }
    }

    #[inline(never)]
    fn offer(client: &str, request: &Request<'_>, scope: &Scope) -> Option<Self> {
        // A path may hold anything, since it is not validated yet. `Debug` quotes and escapes it,
        // whatever the subscriber does with a plain string.
        let span = tracing::span!(
            target: "zk_client::request",
            LEVEL,
            "request",
            client,
            op = labels::operation(request),
            path = first_path(request).map(field::debug),
            chroot = Some(scope.root()).filter(|&root| root != "/").map(field::debug),
            error = field::Empty,
        );
        (!span.is_disabled()).then(|| Self(Box::new(span)))
    }

    /// Only the kind of an error is recorded, because its message may quote the request.
    pub(crate) fn close(self, error: Option<ErrorKind>) {
        if let Some(kind) = error {
            self.0.record("error", labels::error_kind(kind));
        }
    }
}

fn first_path<'a>(request: &'a Request<'_>) -> Option<&'a str> {
    match request {
        Request::Multi(ops) => ops.first().map(Op::path),
        Request::MultiRead(reads) => reads.first().map(Read::path),
        single => single.path(),
    }
}
