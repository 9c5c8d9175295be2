//! Taking paths apart and putting them together.
//!
//! ```
//! use zk_recipes::path;
//!
//! let node = path::join("/locks", "lock-0000000007");
//! assert_eq!((path::parent(&node), path::name(&node)), ("/locks", "lock-0000000007"));
//! assert!(path::child("/workers", "../admin").is_err());
//! ```

use zk_client::{Error, ErrorKind, Result, validate_path};

/// The path of a child, for a name that came from the server.
pub fn join(parent: &str, name: &str) -> String {
    [parent.trim_end_matches('/'), "/", name].concat()
}

/// The path of a child, for a name that came from anywhere else. It fails unless `name` is one
/// valid segment.
pub fn child(parent: &str, name: &str) -> Result<String> {
    validate_path(parent)?;
    let path = join(parent, name);
    if name.is_empty() || name.contains('/') {
        let detail = format!("the name {name:?} must not be empty or hold a `/`");
        return Err(Error::new(ErrorKind::InvalidPath).with_path(path).with_detail(detail));
    }
    validate_path(&path).map(|()| path)
}

/// The parent's path. The root is its own parent.
pub fn parent(path: &str) -> &str {
    match path.rfind('/') {
        None | Some(0) => "/",
        Some(slash) => &path[..slash],
    }
}

/// The last segment.
pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Like [`join`], for a path that a user gave. A bad one stays as it is, so that it fails under its
/// own name when it is used, and `""` does not pass for the root.
pub(crate) fn subdirectory(path: &str, name: &str) -> String {
    validate_path(path).map_or_else(|_| path.into(), |()| join(path, name))
}
