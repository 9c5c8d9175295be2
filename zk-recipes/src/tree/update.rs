//! Read, modify and write, without losing anyone's write.

use zk_client::{Client, CreateMode, Data, Error, ErrorKind, Node, Op, OpResult, Payload, Stat};

use super::create::{Parents, ensure_path};
use crate::{
    deadline::like_a_request,
    error::found,
    path::parent,
    retry::{Retry, was_not_run},
    retrying::RetryingClient,
};

/// Replaces a node's data by a function of it, and gives the node as it was written.
///
/// If someone else writes in between, `change` is called again on the new value. The change is
/// applied at most once: a lost reply to the write is
/// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), because reading back cannot tell this write from
/// an equal one.
///
/// ZooKeeper checks only the version number, so it lets the write through if the node was deleted,
/// created again and written up to the same version in between. The reply shows that, and the call
/// then fails as `OutcomeUnknown` too, with a message that says what was overwritten.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_client::Result<()> {
/// zk_recipes::update(&client, "/hosts", |node| [&node.data, &b",db3"[..]].concat()).await?;
/// # Ok(()) }
/// ```
pub async fn update<P: Payload>(
    client: &Client,
    path: &str,
    mut change: impl FnMut(&Node) -> P,
) -> Result<Node, Error> {
    try_update(client, path, |node| Ok(change(node))).await
}

/// Like [`update`], for a change that may fail. Nothing is written then.
pub async fn try_update<P: Payload, E: From<Error>>(
    client: &Client,
    path: &str,
    mut change: impl FnMut(&Node) -> Result<P, E>,
) -> Result<Node, E> {
    update_or_create(client, path, |old| match old {
        Some(node) => change(node),
        None => Err(Error::new(ErrorKind::NoNode).with_path(path).into()),
    })
    .await
}

/// Like [`try_update`], but a missing node is `None` to `change`, and is created with the result
/// in one step. It and its missing ancestors are persistent.
pub async fn update_or_create<P: Payload, E: From<Error>>(
    client: &Client,
    path: &str,
    mut change: impl FnMut(Option<&Node>) -> Result<P, E>,
) -> Result<Node, E> {
    let mut czxid_read = None;
    let change = |old: Option<&Node>| {
        czxid_read = old.map(|old| old.stat.czxid);
        change(old)
    };
    let written = read_and_write(client, path, change).await?;
    if czxid_read.is_some_and(|czxid| czxid != written.stat.czxid) {
        let detail = "someone deleted the node and created it again after it was read, and this \
                      write has replaced the new node's data";
        return Err(Error::new(ErrorKind::OutcomeUnknown)
            .with_path(path)
            .with_detail(detail)
            .into());
    }
    Ok(written)
}

/// Like [`update_or_create`], for data that does not depend on what the node holds.
pub(crate) async fn set_or_create(client: &Client, path: &str, data: &[u8]) -> Result<Node, Error> {
    read_and_write(client, path, |_| Ok(data)).await
}

async fn read_and_write<P: Payload, E: From<Error>>(
    client: &Client,
    path: &str,
    mut change: impl FnMut(Option<&Node>) -> Result<P, E>,
) -> Result<Node, E> {
    let (retrying, mut failures) = (RetryingClient::new(client), 0_u32);
    loop {
        let read = retrying.idempotent(|session| session.get_data(path));
        let old = found(like_a_request(client, path, read).await)?;
        let data = Data::copy_from(change(old.as_ref())?);
        let written = match &old {
            Some(old) => client.set_data_if(path, &data, old.stat.version).await,
            None => {
                ensure_path(client, parent(path), Parents::Persistent).await?;
                create(client, path, &data).await
            }
        };
        match written {
            Ok(stat) => return Ok(Node { data, stat }),
            Err(error) if is_conflict(error.kind()) || was_not_run(error.kind()) => {}
            Err(error) => return Err(error.into()),
        }
        // One conflict is bad luck. More are contention, which pauses thin out.
        if failures > 0 {
            Retry::default().pause(&**client.runtime(), failures).await;
        }
        failures = failures.saturating_add(1);
    }
}

async fn create(client: &Client, path: &str, data: &Data) -> Result<Stat, Error> {
    match client.create_with_stat(path, data, CreateMode::Persistent).await {
        Err(error) if error.kind() == ErrorKind::Unimplemented => {}
        created => return created.map(|(_, stat)| stat),
    }
    // Where a create gives no stat, a write of the same data in the same transaction does.
    match client.multi(&[Op::create(path, data), Op::set_data(path, data)]).await?.pop() {
        Some(OpResult::DataSet(stat)) => Ok(stat),
        _ => Err(Error::new(ErrorKind::Malformed).with_path(path)),
    }
}

fn is_conflict(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::BadVersion | ErrorKind::NoNode | ErrorKind::NodeExists)
}
