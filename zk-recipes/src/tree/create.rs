//! Creating nodes whose ancestors may be missing.

use zk_client::{
    Client, CreateMode, CreateOptions, Error, ErrorKind, Payload, Result, validate_path,
};

use crate::{
    deadline::{like_a_quorum_request, like_a_request},
    path::parent,
    retrying::RetryingClient,
};

/// What kind of node a missing ancestor becomes. It gets no data, and the client's default ACL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parents {
    /// It stays, as kazoo's do. A directory that is shared with kazoo needs this.
    Persistent,
    /// The server removes the deepest some time after its last child, unless it lacks containers.
    /// Those above it are persistent, since others may come to keep data in them.
    Container,
}

/// Like [`Client::create_with`], and creates missing ancestors first.
///
/// The node itself is never created twice: a lost reply is
/// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), as for any write.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_client::Result<()> {
/// use zk_client::CreateMode;
/// use zk_recipes::{Parents, create_with_parents};
///
/// let (mode, parents) = (CreateMode::Persistent, Parents::Persistent);
/// create_with_parents(&client, "/app/db/url", "postgres://db", mode, parents).await?;
/// # Ok(()) }
/// ```
pub async fn create_with_parents<'a>(
    client: &Client,
    path: &str,
    data: impl Payload,
    options: impl Into<CreateOptions<'a>>,
    parents: Parents,
) -> Result<String> {
    let (data, options) = (zk_client::Data::copy_from(data), options.into());
    // A loop, because the server may sweep a container away at any moment.
    loop {
        match client.create_with(path, &data, options).await {
            Err(error) if error.kind() == ErrorKind::NoNode => {
                ensure_path(client, parent(path), parents).await?;
            }
            result => return result,
        }
    }
}

/// Creates whichever of `path` and its ancestors are missing. It rides out lost connections.
///
/// The client's chroot must exist.
pub async fn ensure_path(client: &Client, path: &str, kind: Parents) -> Result<()> {
    validate_path(path)?;
    let mut mode = match kind {
        Parents::Persistent => CreateMode::Persistent,
        Parents::Container => CreateMode::Container,
    };
    loop {
        let missing = missing_ancestry(client, path).await?;
        match create_all(client, &missing, mode).await {
            Err(error) if error.kind() == ErrorKind::NoNode => {}
            Err(error)
                if error.kind() == ErrorKind::Unimplemented && mode == CreateMode::Container =>
            {
                mode = CreateMode::Persistent;
            }
            result => return result,
        }
    }
}

/// `path` and its ancestors, deepest first, up to one that exists. Looking comes before creating
/// because a server answers `NoAuth` even for a node that is there.
async fn missing_ancestry<'a>(client: &Client, mut path: &'a str) -> Result<Vec<&'a str>> {
    let (retrying, mut missing) = (RetryingClient::new(client), Vec::new());
    loop {
        match like_a_request(client, path, retrying.idempotent(|it| it.exists(path))).await {
            Ok(None) if path == "/" => {
                let detail = format!("the chroot {:?} must be created first", client.root());
                return Err(Error::new(ErrorKind::NoNode).with_path(path).with_detail(detail));
            }
            Ok(None) => missing.push(path),
            Err(error) if error.kind() != ErrorKind::NoAuth => return Err(error),
            _ => return Ok(missing),
        }
        path = parent(path);
    }
}

async fn create_all(client: &Client, deepest_first: &[&str], mode: CreateMode) -> Result<()> {
    let retrying = RetryingClient::new(client);
    for (height, path) in deepest_first.iter().enumerate().rev() {
        let mode = if height == 0 { mode } else { CreateMode::Persistent };
        let create = retrying.idempotent(|session| session.create_with(path, "", mode));
        match like_a_quorum_request(client, path, create).await {
            Err(error) if error.kind() != ErrorKind::NodeExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
