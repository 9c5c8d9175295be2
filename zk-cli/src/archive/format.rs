//! The export file. Users keep these, so every version must stay readable.
//!
//! A header, then one object for each node, and then an end marker, without which a file counts as
//! cut short. Parents come before their children and siblings in byte order. Nothing tells where or
//! when it was made, so equal trees give equal files.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zk_tokio::{Acl, Data, validate_path};

use crate::{
    failure::{Failure, Result},
    input::Records,
    json::{self, GivenData},
    path,
};

const FORMAT: &str = "zk-export";
const VERSION: u64 = 1;

/// A node. Its path is relative to the exported one, which is `/`.
pub(super) struct Entry {
    pub(super) path: String,
    pub(super) data: Data,
    pub(super) acl: Vec<Acl>,
}

pub(super) fn header() -> impl Serialize {
    json!({ "format": FORMAT, "version": VERSION })
}

pub(super) fn entry<'a>(path: &'a str, data: &'a Data, acl: &[Acl]) -> impl Serialize + use<'a> {
    let acl: Vec<_> = acl.iter().map(Acl::to_string).collect();
    json::node(path).data(data).and(json!({ "acl": acl }))
}

pub(super) fn end() -> impl Serialize {
    json!({ "end": true })
}

/// Whether the server has hidden this entry's hash, as it does from all but a node's admins.
pub(super) fn is_masked(entry: &Acl) -> bool {
    entry.scheme == "digest" && entry.id.ends_with(":x")
}

pub(super) struct Reader {
    pub(super) records: Records,
    previous: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    path: Option<String>,
    #[serde(default, deserialize_with = "json::given")]
    data: GivenData,
    data_base64: Option<String>,
    acl: Option<Vec<String>>,
    #[serde(default)]
    end: bool,
}

impl Reader {
    pub(super) fn open(mut records: Records) -> Result<Self> {
        let first = records.next::<Value>()?;
        let flaw = match first
            .map(|header| (header["format"] == FORMAT, header["version"].as_u64()))
        {
            Some((true, Some(VERSION))) => return Ok(Self { records, previous: None }),
            Some((true, Some(version @ 2..))) => {
                format!("it has format {version}, and this zk reads up to {VERSION}; upgrade zk")
            }
            Some(_) => format!("an export starts with {}", json!(header())),
            None => "it is empty".into(),
        };
        Err(records.blame(Failure::refused(flaw)))
    }

    pub(super) fn next(&mut self) -> Result<Option<Entry>> {
        let flaw = match self.records.next::<Line>()? {
            Some(line) if !line.end || line.path.is_some() => {
                return self.admit(line).map(Some).map_err(|failure| self.records.blame(failure));
            }
            Some(_) if self.records.next::<Value>()?.is_some() => "it goes on after its end marker",
            Some(_) if self.previous.is_none() => "it holds no node",
            Some(_) => return Ok(None),
            None => r#"the file is cut short: {"end":true} does not follow"#,
        };
        Err(self.records.blame(Failure::refused(flaw)))
    }

    fn admit(&mut self, line: Line) -> Result<Entry> {
        let path = line.path.ok_or_else(|| Failure::refused("it has no `path`"))?;
        validate_path(&path)?;
        check_order(self.previous.as_deref(), &path)
            .map_err(|flaw| Failure::refused(flaw).at(format!("{path:?}")))?;
        self.previous = Some(path.clone());
        let data = json::read_data(line.data, line.data_base64)?.ok_or_else(json::no_data)?;
        let acl = line.acl.ok_or_else(|| Failure::refused("it has no `acl`"))?;
        Ok(Entry { path, data, acl: acl.iter().map(|text| read_acl(text)).collect::<Result<_>>()? })
    }
}

/// The order shows duplicates and orphans with only the previous path in memory.
fn check_order(previous: Option<&str>, path: &str) -> Result<(), &'static str> {
    let Some(previous) = previous else {
        return if path == "/" { Ok(()) } else { Err("the first node must be \"/\"") };
    };
    if path == previous {
        Err("it is listed twice")
    } else if path.split('/').lt(previous.split('/')) {
        Err("it is out of order: siblings are sorted by their bytes, each with its subtree")
    } else if path::split(path).is_some_and(|(parent, _)| path::is_within(parent, previous)) {
        Ok(())
    } else {
        Err("its parent does not come before it")
    }
}

/// Unlike what users type, this takes the id as it stands, with any spaces and commas.
pub(super) fn read_acl(text: &str) -> Result<Acl> {
    let parts =
        text.split_once(':').and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once(':')?)));
    let (scheme, (id, perms)) =
        parts.ok_or_else(|| Failure::refused("an ACL entry is `scheme:id:perms`"))?;
    Ok(Acl::new(perms.parse()?, scheme.to_owned(), id.to_owned()))
}
