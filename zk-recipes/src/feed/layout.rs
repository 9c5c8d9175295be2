//! Format 1 of a feed's nodes. Every later release must go on reading it.
//!
//! ```text
//! P/meta            "zk-feed 1\nid <id>\nretain <count>\n"
//! P/<id>            "first <index>\nnext <index>\n"
//! P/<id>/<index>    "<token>\n", and then the value
//! ```
//!
//! `docs/updates.md` has the rules that go with it.

use std::ops::Range;

use zk_client::{Data, ErrorKind, Node};

use super::position::FeedId;
use crate::{
    error::{Error, Result, found},
    path::join,
    retrying::RetryingClient,
};

const MAGIC: &str = "zk-feed";
const FORMAT: u64 = 1;

/// The contents of `P/meta`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Meta {
    pub(super) id: FeedId,
    pub(super) retain: u64,
    /// The node's version, on which every append is conditional.
    pub(super) version: i32,
}

impl Meta {
    pub(super) fn path(feed: &str) -> String {
        join(feed, "meta")
    }

    pub(super) fn encode(id: FeedId, retain: u64) -> String {
        format!("{MAGIC} {FORMAT}\nid {id}\nretain {retain}\n")
    }

    /// Keeps the lines that this release does not know.
    pub(super) fn with_retention(node: &Node, retain: u64) -> String {
        let text = String::from_utf8_lossy(&node.data);
        let others = text.lines().filter(|line| line.split_whitespace().next() != Some("retain"));
        others.flat_map(|line| [line, "\n"]).collect::<String>() + &format!("retain {retain}\n")
    }

    pub(super) fn decode(feed: &str, node: &Node) -> Result<Self> {
        let path = Self::path(feed);
        let fields = Fields { path: &path, data: &node.data };
        // Nothing else may be looked at first: a later format can change all of it.
        match fields.get(MAGIC, |text| text.parse().ok().filter(|&format| format > 0))? {
            FORMAT => {}
            format => return Err(Error::NewerFormat { path, format, newest_known: FORMAT }),
        }
        Ok(Self {
            id: fields.get("id", FeedId::parse)?,
            retain: fields.get("retain", |text| text.parse().ok().filter(|&count| count > 0))?,
            version: node.stat.version,
        })
    }
}

/// Where one feed's nodes are.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) path: String,
    pub(super) id: FeedId,
    /// The directory of values, whose own data says which are there.
    pub(super) log: String,
}

impl Layout {
    pub(super) fn new(path: &str, id: FeedId) -> Self {
        Self { path: path.to_owned(), id, log: join(path, &id.to_string()) }
    }

    /// Padded, so that a listing sorts in the order of publication.
    pub(super) fn entry(&self, index: u64) -> String {
        format!("{}/{index:020}", self.log)
    }

    pub(super) fn decode_meta(&self, node: Option<&Node>) -> Result<Meta> {
        let meta = node.map(|node| Meta::decode(&self.path, node)).transpose()?;
        meta.filter(|meta| meta.id == self.id).ok_or_else(|| self.gone())
    }

    pub(super) async fn read_meta(&self, retrying: &RetryingClient) -> Result<Meta> {
        let path = Meta::path(&self.path);
        self.decode_meta(
            found(retrying.idempotent(|client| client.get_data(&path)).await)?.as_ref(),
        )
    }

    /// The indexes of the values that are retained.
    pub(super) async fn read_bounds(&self, retrying: &RetryingClient) -> Result<Range<u64>> {
        match retrying.idempotent(|client| client.get_data(&self.log)).await {
            Ok(node) => self.decode_bounds(&node),
            Err(error) => Err(self.explain(retrying, error).await),
        }
    }

    pub(super) fn decode_bounds(&self, node: &Node) -> Result<Range<u64>> {
        let fields = Fields { path: &self.log, data: &node.data };
        let first = fields.get("first", parse_index)?;
        Ok(first..fields.get("next", |text| parse_index(text).filter(|&next| next >= first))?)
    }

    /// A missing log means that the feed was deleted, or has moved on to a later format.
    pub(super) async fn explain(
        &self,
        retrying: &RetryingClient,
        error: zk_client::Error,
    ) -> Error {
        if error.kind() != ErrorKind::NoNode {
            return error.into();
        }
        self.read_meta(retrying).await.err().unwrap_or_else(|| self.gone())
    }

    pub(super) fn gone(&self) -> Error {
        Error::FeedGone { path: self.path.clone() }
    }

    /// An entry's token and value.
    pub(super) fn decode_entry(&self, index: u64, data: Data) -> Result<(Data, Data)> {
        let Some(end) = data.iter().position(|&byte| byte == b'\n') else {
            let reason = "a feed's value must start with a token line".to_owned();
            return Err(Error::BadData { path: self.entry(index), reason });
        };
        let bytes = data.into_bytes();
        Ok((bytes.slice(..end).into(), bytes.slice(end + 1..).into()))
    }
}

pub(super) fn encode_bounds(bounds: &Range<u64>) -> String {
    format!("first {}\nnext {}\n", bounds.start, bounds.end)
}

pub(super) fn encode_entry(token: &str, value: &[u8]) -> Vec<u8> {
    [token.as_bytes(), b"\n", value].concat()
}

/// Indexes stay below 2^63, so that adding to one cannot overflow.
fn parse_index(text: &str) -> Option<u64> {
    text.parse::<i64>().ok()?.try_into().ok()
}

/// Lines of a name and a value, as this crate writes them or an editor saves them.
struct Fields<'a> {
    path: &'a str,
    data: &'a [u8],
}

impl Fields<'_> {
    fn get<T>(&self, name: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let text = String::from_utf8_lossy(self.data);
        let value = text.trim_start_matches('\u{feff}').lines().find_map(|line| {
            let (key, value) = line.trim().split_once(char::is_whitespace)?;
            (key == name).then(|| value.trim())
        });
        value.and_then(parse).ok_or_else(|| {
            let reason = match value {
                Some(value) => format!("a feed cannot have `{name}` {value:?}"),
                None => format!("a feed has a `{name}` line here"),
            };
            Error::BadData { path: self.path.to_owned(), reason }
        })
    }
}
