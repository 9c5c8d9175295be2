//! Creating nodes whose ancestors may be missing.

use zk_client::{
    Client, CreateMode, CreateOptions, Error, ErrorKind, Op, OpResult, Payload, Result,
    validate_path,
};

use crate::{path::parent, retry::persist, steady::Steady};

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

/// Applies `creates` at most once, in a recipe's own directories, which are listed deepest first.
/// Missing ones become containers in the same transaction, as one that never had a child would stay
/// for ever.
pub(crate) async fn create_in_containers(
    session: &Client,
    directories: &[&str],
    creates: &[Op],
) -> Result<Vec<OpResult>> {
    let (steady, mut missing) = (Steady::new(session), 0);
    loop {
        let container = |path: &&str| Op::create_with(*path, "", CreateMode::Container);
        let containers = directories[..missing].iter().rev().map(container);
        let ops: Vec<_> = containers.chain(creates.iter().cloned()).collect();
        let error = match steady.once(|client| client.multi(&ops)).await {
            Ok(mut results) => return Ok(results.split_off(missing.min(results.len()))),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::NoNode if missing < directories.len() => missing += 1,
            ErrorKind::NoNode => {
                let above = parent(directories[missing - 1]);
                ensure_path(session, above, Parents::Persistent).await?;
            }
            ErrorKind::NodeExists if error.op_index().is_some_and(|op| op < missing) => missing = 0,
            // The server is too old for containers.
            ErrorKind::Unimplemented | ErrorKind::Marshalling if missing > 0 => {
                ensure_path(session, directories[0], Parents::Persistent).await?;
                missing = 0;
            }
            _ => return Err(error),
        }
    }
}

/// `path` and its ancestors, deepest first, up to one that exists. Looking comes before creating
/// because a server answers `NoAuth` even for a node that is there.
async fn missing_ancestry<'a>(client: &Client, mut path: &'a str) -> Result<Vec<&'a str>> {
    let mut missing = Vec::new();
    loop {
        match persist(client, || client.exists(path)).await {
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
    for (height, path) in deepest_first.iter().enumerate().rev() {
        let mode = if height == 0 { mode } else { CreateMode::Persistent };
        match persist(client, || client.create_with(path, "", mode)).await {
            Err(error) if error.kind() != ErrorKind::NodeExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
