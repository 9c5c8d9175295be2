//! A request together with the terms on which it is submitted.

use std::time::Instant;

use crate::{Request, Scope};

/// What [`Session::submit`](crate::Session::submit) takes. A plain `&Request` converts into it.
///
/// ```
/// use zk_proto::{Request, Scope, Submission};
///
/// let tenant = Scope::default().chroot("/tenants/a")?;
/// let read = Request::GetData { path: "/config", watch: false };
/// let in_tenant = Submission::from(&read).scope(&tenant);
/// # Ok::<(), zk_proto::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Submission<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) scope: Option<&'a Scope>,
    pub(crate) deadline: Option<Instant>,
}

impl<'a> Submission<'a> {
    /// Uses this chroot and default ACL in place of the [session's](crate::Session::scope).
    pub fn scope(self, scope: &'a Scope) -> Self {
        Self { scope: Some(scope), ..self }
    }

    /// Ends the request at this instant if it has no reply by then. One that was not sent is
    /// withdrawn, and fails as [`NotSent`](crate::ErrorKind::NotSent). One that was fails as
    /// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown). The connection and the other requests
    /// go on.
    pub fn deadline(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }
}

impl<'a, 'r: 'a> From<&'a Request<'r>> for Submission<'a> {
    fn from(request: &'a Request<'r>) -> Self {
        Self { request, scope: None, deadline: None }
    }
}
