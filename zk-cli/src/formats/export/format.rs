//! The export file. Users keep these, so every version must stay readable.
//!
//! It has a header, one object for each node, and an end marker, without which it counts as cut
//! short. Nothing tells where or when it was made. Version 2 added `counter`, `version`, `quota`
//! and `unreadable`. A counter or version of zero is left out, and so is a quota that a node does not
//! have. An export that was made without looking at the quotas has `"quotas":false` in its header.

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, json};
use zk_client::{Acl, validate_path};

use super::entry::{Entry, Kind};
use crate::{
    failure::{Failure, Result},
    json::{self, GivenData},
    quota::Quota,
    records::Records,
};

const FORMAT: &str = "zk-export";
const VERSION: u64 = 2;

/// The first object of a file.
pub fn header(has_quotas: bool) -> impl Serialize {
    let mut header = json!({ "format": FORMAT, "version": VERSION });
    if !has_quotas {
        header["quotas"] = false.into();
    }
    header
}

#[derive(Serialize)]
struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    acl: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counter: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quota: Option<Quota>,
}

/// The object for a node.
pub fn node(entry: &Entry) -> impl Serialize {
    let object = entry.data.iter().fold(json::node(&entry.path), |object, data| object.data(data));
    object.and(Fields {
        acl: entry.acl.as_ref().map(|acl| acl.iter().map(Acl::to_string).collect()),
        counter: entry.counter.filter(|&counter| counter != 0),
        version: Some(entry.version).filter(|&version| version != 0),
        quota: entry.quota,
    })
}

/// Stands for a subtree that the export lacks, so that a restore does not prune it.
pub fn unreadable(entry: &Entry) -> impl Serialize {
    json::node(&entry.path).and(json!({ "unreadable": true }))
}

/// The last object of a file.
pub fn end() -> impl Serialize {
    json!({ "end": true })
}

/// Gives the nodes in the file's own order.
#[derive(Debug)]
pub struct Reader {
    records: Records,
    has_stats: bool,
    has_quotas: bool,
    has_node: bool,
    has_end: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    path: Option<String>,
    #[serde(default, deserialize_with = "json::given")]
    data: GivenData,
    data_base64: Option<String>,
    acl: Option<Vec<String>>,
    counter: Option<u32>,
    #[serde(default)]
    version: i32,
    quota: Option<Quota>,
    #[serde(default)]
    unreadable: bool,
    #[serde(default)]
    end: bool,
    format: Option<IgnoredAny>,
}

impl Reader {
    /// Reads the header.
    pub fn open(mut records: Records) -> Result<Self> {
        let first = records.next::<Value>()?;
        let omits_quotas = first.as_ref().is_some_and(|header| header["quotas"] == false);
        let flaw = match first
            .map(|header| (header["format"] == FORMAT, header["version"].as_u64()))
        {
            Some((true, Some(version @ 1..=VERSION))) => {
                let (has_stats, has_quotas) = (version >= 2, version >= 2 && !omits_quotas);
                return Ok(Self {
                    records,
                    has_stats,
                    has_quotas,
                    has_node: false,
                    has_end: false,
                });
            }
            Some((true, Some(version @ 1..))) => {
                format!("it has format {version}, and this zk reads up to {VERSION}; upgrade zk")
            }
            Some((true, _)) => "its `version` must be a whole number, such as 2".into(),
            Some(_) => format!("an export starts with {}", json!(header(true))),
            None => "it is empty".into(),
        };
        Err(records.blame(Failure::refused(flaw)))
    }

    /// The next node. Nodes may follow the end marker, since that is where `>>` puts them.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        let flaw = loop {
            match self.records.next::<Line>()? {
                Some(Line { format: Some(_), .. }) => break "another export starts here",
                Some(Line { end: true, path: None, .. }) => self.has_end = true,
                Some(line) => {
                    self.has_node = true;
                    let entry = line.into_entry(self.records.line());
                    let mut entry = entry.map_err(|failure| self.records.blame(failure))?;
                    // An export writes both for every node, so a line without them is somebody's own.
                    let is_complete = entry.data.is_some() && entry.acl.is_some();
                    entry.tells_stat = is_complete && self.has_stats;
                    entry.tells_quota = is_complete && self.has_quotas;
                    return Ok(Some(entry));
                }
                None if !self.has_end => {
                    break r#"the file is cut short: {"end":true} does not follow"#;
                }
                None if !self.has_node => break "it holds no node",
                None => return Ok(None),
            }
        };
        Err(self.records.blame(Failure::refused(flaw)))
    }
}

impl Line {
    fn into_entry(self, line: u64) -> Result<Entry> {
        let Self { counter, version, quota, .. } = self;
        let path = self.path.ok_or_else(|| Failure::refused("it has no `path`"))?;
        validate_path(&path)?;
        let data = json::read_data(self.data, self.data_base64)?;
        if self.unreadable {
            return match path == "/" || data.is_some() || self.acl.is_some() {
                true => Err(Failure::refused(
                    "`unreadable` is for a node below the top, with no data or ACL",
                )),
                false => Ok(Entry { line: Some(line), ..Entry::new(path, Kind::Excluded) }),
            };
        }
        let acl =
            self.acl.map(|acl| acl.iter().map(|text| read_acl(text)).collect()).transpose()?;
        Ok(Entry {
            data,
            acl,
            counter,
            version,
            quota,
            line: Some(line),
            ..Entry::new(path, Kind::Node)
        })
    }
}

/// Unlike what users type, this takes the id as it stands, with any spaces and commas.
fn read_acl(text: &str) -> Result<Acl> {
    let parts =
        text.split_once(':').and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once(':')?)));
    let (scheme, (id, perms)) =
        parts.ok_or_else(|| Failure::refused("an ACL entry is `scheme:id:perms`"))?;
    Ok(Acl::new(perms.parse()?, scheme.to_owned(), id.to_owned()))
}
