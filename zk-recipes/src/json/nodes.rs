//! Reading, following and writing a node that holds JSON.

use serde::{Serialize, de::DeserializeOwned};
use zk_client::{Client, CreateMode, ErrorKind, Node, Stat};

use super::{
    decode::{self, parse},
    edit,
    encode::{encode, to_text},
};
use crate::{
    deadline::like_a_request,
    error::{Error, Result},
    follow::{FollowWith, follow_with},
    retrying::RetryingClient,
    tree::{self, Parents, create_with_parents},
};

/// Follows a node's value. A bad value or a missing node is reported beside the last good value, as
/// [`follow_with`] describes.
pub fn follow<T: DeserializeOwned + Send + Sync + 'static>(
    client: &Client,
    path: &str,
) -> FollowWith<T> {
    follow_with(client, path, |data| parse(data))
}

/// Reads a node's value. A bad one is [`BadData`](Error::BadData), and a missing node is
/// [`NoNode`](ErrorKind::NoNode).
pub async fn get<T: DeserializeOwned>(client: &Client, path: &str) -> Result<T> {
    Ok(get_with_stat(client, path).await?.0)
}

/// Like [`get`], with the node's stat.
pub async fn get_with_stat<T: DeserializeOwned>(client: &Client, path: &str) -> Result<(T, Stat)> {
    let retrying = RetryingClient::new(client);
    let read = retrying.idempotent(|session| session.get_data(path));
    let node = like_a_request(client, path, read).await?;
    Ok((parse(&node.data).map_err(|reason| Error::bad_data(path, reason))?, node.stat))
}

/// Creates a persistent node with a value, and its missing ancestors. If the node is there, it is
/// left as it is, and this fails as [`NodeExists`](ErrorKind::NodeExists).
pub async fn create<T: Serialize + DeserializeOwned>(
    client: &Client,
    path: &str,
    value: &T,
) -> Result<()> {
    let text = encode(value).map_err(|error| error.with_path(path))?;
    create_with_parents(client, path, text, CreateMode::Persistent, Parents::Persistent).await?;
    Ok(())
}

/// Replaces all that a node holds by a value, which is also how to mend a bad one. A missing node
/// is created, as by [`create`].
pub async fn set<T: Serialize + DeserializeOwned>(
    client: &Client,
    path: &str,
    value: &T,
) -> Result<Stat> {
    let text = encode(value).map_err(|error| error.with_path(path))?;
    Ok(tree::set_or_create(client, path, text.as_bytes()).await?.stat)
}

/// Changes a node's value, and gives the new one. As with [`update`](crate::update), `change` is
/// called again if someone else writes in between, and is applied at most once.
///
/// Only what has changed is written into the stored text. So fields that `T` lacks stay, and so do
/// the order and the layout. The text is written as UTF-8.
///
/// It fails as [`BadData`](Error::BadData), and writes nothing, if the node does not hold a `T`. It
/// also does so if it cannot tell where a field that `T` lacks belongs: when the item of a list that
/// holds the field is edited, or when the part that holds it is removed and another is added or
/// written over. A `#[serde(flatten)]` map in `T` carries such fields along. A part that
/// `change` copies is written as `T` has it, so the copy lacks what `T` did not keep.
pub async fn update<T: Serialize + DeserializeOwned>(
    client: &Client,
    path: &str,
    mut change: impl FnMut(&mut T),
) -> Result<T> {
    let change = |value: &mut T| {
        change(value);
        Ok(())
    };
    try_update(client, path, change).await
}

/// Like [`update`], for a change that may fail. Nothing is written then.
pub async fn try_update<T: Serialize + DeserializeOwned, E: From<Error>>(
    client: &Client,
    path: &str,
    mut change: impl FnMut(&mut T) -> Result<(), E>,
) -> Result<T, E> {
    write(client, path, |node| match node {
        Some(node) => edited(path, node, &mut change),
        None => Err(refused(path, ErrorKind::NoNode.into()).into()),
    })
    .await
}

/// Like [`update`], but the change is made to `initial()` if the node is missing or has no data, as
/// one that was made as an ancestor has. A missing node is created, as by [`create`].
pub async fn update_or_create<T: Serialize + DeserializeOwned>(
    client: &Client,
    path: &str,
    mut initial: impl FnMut() -> T,
    mut change: impl FnMut(&mut T),
) -> Result<T> {
    write(client, path, |node| match node.filter(|node| !node.data.is_empty()) {
        Some(node) => edited(path, node, |value| {
            change(value);
            Ok(())
        }),
        None => {
            let mut value = initial();
            change(&mut value);
            Ok((encode(&value).map_err(|error| refused(path, error))?, value))
        }
    })
    .await
}

/// The node's text and its value after the change.
fn edited<T: Serialize + DeserializeOwned, E: From<Error>>(
    path: &str,
    node: &Node,
    change: impl FnOnce(&mut T) -> Result<(), E>,
) -> Result<(String, T), E> {
    let bad_data = |reason| Error::bad_data(path, reason);
    let stored = decode::text(&node.data).map_err(bad_data)?;
    let mut value = decode::from_text(&stored).map_err(bad_data)?;
    let before = to_text(&value).map_err(|error| refused(path, error))?;
    change(&mut value)?;
    let after = encode(&value).map_err(|error| refused(path, error))?;
    Ok((edit::apply::<T>(&stored, &before, &after).map_err(bad_data)?, value))
}

/// Writes the text that `attempt` makes of the node, and gives the value that came with it.
async fn write<T, E: From<Error>>(
    client: &Client,
    path: &str,
    mut attempt: impl FnMut(Option<&Node>) -> Result<(String, T), E>,
) -> Result<T, E> {
    let mut written = None;
    let text = |node: Option<&Node>| {
        let (text, value) = attempt(node).map_err(Failure)?;
        written = Some(value);
        Ok(text)
    };
    tree::update_or_create(client, path, text).await.map_err(|Failure(error)| error)?;
    Ok(written.expect("a write follows an attempt"))
}

/// Spares the caller's error type a conversion from the client's error.
struct Failure<E>(E);

impl<E: From<Error>> From<zk_client::Error> for Failure<E> {
    fn from(error: zk_client::Error) -> Self {
        Self(Error::from(error).into())
    }
}

fn refused(path: &str, error: zk_client::Error) -> Error {
    error.with_path(path).into()
}
