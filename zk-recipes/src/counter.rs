//! Numbers in one node each, in the encodings of Curator and kazoo.

use std::{fmt::Debug, str::FromStr};

use zk_client::Client;

use crate::{
    deadline::like_a_quorum_request,
    error::{Error, Result, found},
    retrying::RetryingClient,
    tree::{set_or_create, update_or_create},
};

/// A shared number. A missing or empty node counts as zero. The first write creates it.
///
/// A node does not say how it is encoded, and a wrong guess can read as another number, so the
/// constructor names the encoding.
///
/// No change is ever applied twice. When its reply is lost, it fails as
/// [`OutcomeUnknown`](zk_client::ErrorKind::OutcomeUnknown).
///
/// ```
/// use zk_client::Client;
/// use zk_recipes::{Counter, Result};
///
/// async fn next_order_number(client: &Client) -> Result<i64> {
///     Counter::int64(client, "/orders/last").add(1).await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Counter<T> {
    client: Client,
    path: String,
    encoding: Encoding<T>,
}

impl Counter<i32> {
    /// Four big-endian bytes, which wrap around: Curator's `SharedCount` and
    /// `DistributedAtomicInteger`, and kazoo's `Counter` with `support_curator=True`.
    pub fn int32(client: &Client, path: &str) -> Self {
        let encoding = Encoding {
            name: "4 big-endian bytes",
            read: |data| data.try_into().ok().map(i32::from_be_bytes),
            write: |value| value.to_be_bytes().into(),
            add: |a, b| Some(a.wrapping_add(b)),
        };
        Self::new(client, path, encoding)
    }
}

impl Counter<i64> {
    /// Eight big-endian bytes, which wrap around: Curator's `DistributedAtomicLong`.
    pub fn int64(client: &Client, path: &str) -> Self {
        let encoding = Encoding {
            name: "8 big-endian bytes",
            read: |data| data.try_into().ok().map(i64::from_be_bytes),
            write: |value| value.to_be_bytes().into(),
            add: |a, b| Some(a.wrapping_add(b)),
        };
        Self::new(client, path, encoding)
    }

    /// A whole number as text: kazoo's `Counter`. Python's numbers do not wrap around, so a sum
    /// beyond 64 bits is an error.
    pub fn decimal(client: &Client, path: &str) -> Self {
        let name = "a whole number of 64 bits as text";
        Self::new(client, path, Encoding { name, read: parse, write: print, add: i64::checked_add })
    }
}

impl Counter<f64> {
    /// A fraction as text: kazoo's `Counter` with a float as its default.
    pub fn float(client: &Client, path: &str) -> Self {
        let name = "a number as text";
        Self::new(
            client,
            path,
            Encoding { name, read: parse, write: print, add: |a, b| Some(a + b) },
        )
    }
}

impl<T: Copy + Debug + Default + PartialEq> Counter<T> {
    /// The value. Reading creates nothing.
    pub async fn get(&self) -> Result<T> {
        let retrying = RetryingClient::new(&self.client);
        let read = retrying.read_synced(|it| it.get_data(&self.path));
        found(like_a_quorum_request(&self.client, &self.path, read).await)?
            .map_or(Ok(T::default()), |node| self.decode(&node.data))
    }

    /// Adds `amount`, and gives the new value.
    pub async fn add(&self, amount: T) -> Result<T> {
        let written = update_or_create(&self.client, &self.path, |node| {
            let value = self.decode(node.map_or(&[], |node| &node.data))?;
            let sum = (self.encoding.add)(value, amount);
            let overflow = || self.bad_data(format!("adding {amount:?} to {value:?} overflows"));
            sum.map(self.encoding.write).ok_or_else(overflow)
        });
        self.decode(&like_a_quorum_request(&self.client, &self.path, written).await?.data)
    }

    /// Replaces whatever the node holds.
    pub async fn set(&self, value: T) -> Result<()> {
        let data = (self.encoding.write)(value);
        let written = async { Ok(set_or_create(&self.client, &self.path, &data).await?) };
        like_a_quorum_request(&self.client, &self.path, written).await.map(drop)
    }

    /// Sets the value if it is `expected`, and says whether it was.
    pub async fn compare_and_set(&self, expected: T, value: T) -> Result<bool> {
        like_a_quorum_request(&self.client, &self.path, self.set_if(expected, value)).await
    }

    /// The value in a node's data, for those who watch the node themselves.
    pub fn decode(&self, data: &[u8]) -> Result<T> {
        if data.is_empty() {
            return Ok(T::default());
        }
        (self.encoding.read)(data).ok_or_else(|| {
            let (expected, length) = (self.encoding.name, data.len());
            let start = data[..length.min(BYTES_SHOWN)].escape_ascii();
            self.bad_data(format!("expected {expected}, but found {length} bytes: \"{start}\""))
        })
    }

    async fn set_if(&self, expected: T, value: T) -> Result<bool> {
        // Otherwise a lagging server could make the comparison fail.
        RetryingClient::new(&self.client).settle().await?;
        let mut matched = true;
        let written = update_or_create(&self.client, &self.path, |node| {
            matched = self.decode(node.map_or(&[], |node| &node.data))? == expected;
            let mismatch = || Error::Client(zk_client::ErrorKind::BadVersion.into());
            matched.then(|| (self.encoding.write)(value)).ok_or_else(mismatch)
        });
        match written.await {
            Err(error) if matched => Err(error),
            _ => Ok(matched),
        }
    }

    fn new(client: &Client, path: &str, encoding: Encoding<T>) -> Self {
        Self { client: client.clone(), path: path.into(), encoding }
    }

    fn bad_data(&self, reason: String) -> Error {
        Error::BadData { path: self.path.clone(), reason }
    }
}

const BYTES_SHOWN: usize = 32;

#[derive(Clone, Debug)]
struct Encoding<T> {
    name: &'static str,
    read: fn(&[u8]) -> Option<T>,
    write: fn(T) -> Vec<u8>,
    add: fn(T, T) -> Option<T>,
}

/// Passes over what an editor or `echo` puts around a number.
fn parse<T: FromStr>(data: &[u8]) -> Option<T> {
    str::from_utf8(data).ok()?.trim_start_matches('\u{feff}').trim().parse().ok()
}

/// `Debug` keeps the point in `1.0`, as Python does.
fn print<T: Debug>(value: T) -> Vec<u8> {
    format!("{value:?}").into()
}
