//! How data and stats look in JSON, in both directions.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize};
use zk_client::{Data, Stat};

use crate::failure::{Failure, Result};

/// What is known of a node, with all fields at one level.
#[derive(Debug, Serialize)]
pub struct NodeObject<'a, More = ()> {
    path: &'a str,
    #[serde(flatten)]
    data: Option<DataField<'a>>,
    #[serde(flatten)]
    stat: Option<StatFields>,
    #[serde(flatten)]
    more: More,
}

/// An object that has only a path so far.
pub fn node(path: &str) -> NodeObject<'_> {
    NodeObject { path, data: None, stat: None, more: () }
}

impl<'a> NodeObject<'a> {
    /// Adds `data` or `data_base64`.
    pub fn data(self, data: &'a Data) -> Self {
        let field = match data.to_str() {
            Ok(text) => DataField::Data((!data.is_null()).then_some(text)),
            Err(_) => DataField::DataBase64(BASE64_STANDARD.encode(&**data)),
        };
        Self { data: Some(field), ..self }
    }

    /// Adds a stat's fields.
    pub fn stat(self, stat: impl Into<Option<Stat>>) -> Self {
        Self { stat: stat.into().map(Into::into), ..self }
    }

    /// Adds the fields of another object.
    pub fn and<More>(self, more: More) -> NodeObject<'a, More> {
        NodeObject { path: self.path, data: self.data, stat: self.stat, more }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum DataField<'a> {
    Data(Option<&'a str>),
    DataBase64(String),
}

#[derive(Debug, Serialize)]
struct StatFields {
    version: i32,
    cversion: i32,
    aversion: i32,
    czxid: i64,
    mzxid: i64,
    pzxid: i64,
    ctime: i64,
    mtime: i64,
    /// Text, since an id does not fit the numbers of most JSON readers.
    ephemeral_owner: Option<String>,
    data_length: i32,
    num_children: i32,
}

impl From<Stat> for StatFields {
    fn from(stat: Stat) -> Self {
        Self {
            version: stat.version,
            cversion: stat.cversion,
            aversion: stat.aversion,
            czxid: stat.czxid,
            mzxid: stat.mzxid,
            pzxid: stat.pzxid,
            ctime: stat.ctime,
            mtime: stat.mtime,
            ephemeral_owner: stat.ephemeral_owner.map(|owner| owner.to_string()),
            data_length: stat.data_length,
            num_children: stat.num_children,
        }
    }
}

/// The `data` key as it was read: missing, null, or text.
pub(crate) type GivenData = Option<Option<String>>;

/// Keeps a `null` from passing for a missing key.
pub(crate) fn given<'de, D, T>(value: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Deserialize::deserialize(value).map(Some)
}

/// The data that the keys `data` and `data_base64` stand for, if there is either.
pub(crate) fn read_data(text: GivenData, base64: Option<String>) -> Result<Option<Data>> {
    Ok(Some(match (text, base64) {
        (None, None) => return Ok(None),
        (Some(text), None) => text.map_or(Data::NULL, Data::copy_from),
        (None, Some(base64)) => Data::copy_from(
            BASE64_STANDARD.decode(base64).map_err(|e| Failure::refused(e).at("`data_base64`"))?,
        ),
        _ => return Err(Failure::refused("it has both `data` and `data_base64`")),
    }))
}

pub(crate) fn no_data() -> Failure {
    Failure::refused("it has neither `data` nor `data_base64`")
}
