//! Taking paths apart and putting them together.

use std::sync::Arc;

use zk_client::{Client, Error, ErrorKind, Result, validate_path};

/// The path of a child.
pub(crate) fn join(parent: &str, name: &str) -> String {
    [parent.trim_end_matches('/'), "/", name].concat()
}

/// The path of a child whose name comes from the application.
pub(crate) fn child(parent: &str, name: &str) -> Result<String> {
    validate_path(parent)?;
    let path = join(parent, name);
    if name.is_empty() || name.contains('/') {
        let detail = format!("the name {name:?} must not be empty or hold a `/`");
        return Err(Error::new(ErrorKind::InvalidPath).with_path(path).with_detail(detail));
    }
    validate_path(&path).map(|()| path)
}

/// Like [`join`], for a path that a user gave. A bad one stays as it is, so that it fails under its
/// own name when it is used, and `""` does not pass for the root.
pub(crate) fn subdirectory(path: &str, name: &str) -> String {
    zk_client::validate_path(path).map_or_else(|_| path.into(), |()| join(path, name))
}

/// Tells one client's use of a node from any other in this process, for as long as the client lives:
/// the address of its runtime, and the path on the server.
pub(crate) fn local_name(client: &Client, path: &str) -> (usize, String) {
    let on_server = match path {
        "/" => client.root().to_owned(),
        _ => join(client.root(), path.trim_start_matches('/')),
    };
    (Arc::as_ptr(client.runtime()).addr(), on_server)
}

/// The parent's path. The root is its own parent.
pub(crate) fn parent(path: &str) -> &str {
    match path.rfind('/') {
        None | Some(0) => "/",
        Some(slash) => &path[..slash],
    }
}

/// The last segment.
pub(crate) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
