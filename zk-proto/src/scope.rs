//! The chroot and default ACL that requests are made under.
//!
//! Watch tables and everything on the wire use the server's paths. [`Scope::apply`] is the only way
//! from a caller's path to the server's, and [`strip`] the only way back.

use std::sync::Arc;

use crate::{acl::Acl, error::Result, path::validate_path};

/// A chroot and a default ACL. Many scopes can share one session.
///
/// The default scope is the whole tree, with the open ACL. Clones are cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope(Option<Arc<Settings>>);

#[derive(Debug, PartialEq, Eq)]
struct Settings {
    /// Empty for the whole tree.
    prefix: String,
    default_acl: Vec<Acl>,
}

impl Scope {
    /// A scope whose `/` is `path` of this one. Nothing creates that node.
    pub fn chroot(&self, path: &str) -> Result<Self> {
        validate_path(path)?;
        let prefix = format!("{}{}", self.prefix(), path.trim_end_matches('/'));
        Ok(Self(Some(Arc::new(Settings { prefix, default_acl: self.default_acl().to_vec() }))))
    }

    /// A scope in which creates that name no ACL get this one.
    pub fn with_default_acl(&self, acl: &[Acl]) -> Result<Self> {
        Acl::validate(acl)?;
        let prefix = self.prefix().to_owned();
        Ok(Self(Some(Arc::new(Settings { prefix, default_acl: acl.to_vec() }))))
    }

    /// The server's path for this scope's `/`.
    pub fn root(&self) -> &str {
        if self.prefix().is_empty() { "/" } else { self.prefix() }
    }

    /// The ACL of creates that name none.
    pub fn default_acl(&self) -> &[Acl] {
        self.0.as_ref().map_or(Acl::OPEN, |settings| &settings.default_acl)
    }

    pub(crate) fn prefix(&self) -> &str {
        self.0.as_ref().map_or("", |settings| &settings.prefix)
    }

    /// The server's path, in two parts. A sequential `/` keeps its slash, or the node would be
    /// made beside the chroot.
    pub(crate) fn apply<'a>(&'a self, path: &'a str, sequential: bool) -> [&'a str; 2] {
        if path == "/" && !sequential { [self.root(), ""] } else { [self.prefix(), path] }
    }
}

/// The path as seen from under `prefix`, or `None` if it lies outside.
pub(crate) fn strip<'a>(prefix: &str, server_path: &'a str) -> Option<&'a str> {
    match server_path.strip_prefix(prefix)? {
        "" => Some("/"),
        rest => rest.starts_with('/').then_some(rest),
    }
}
