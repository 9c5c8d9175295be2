//! The operations of a transaction, as `zk multi` reads them.

use std::time::Duration;

use serde::Deserialize;
use zk_client::{Acl, CreateMode, Op};

use crate::{
    failure::{Failure, Result},
    json::{self, GivenData},
    records::Records,
};

/// Where an operation comes from.
#[derive(Debug)]
pub struct Origin {
    /// Its `op`, such as `set`.
    pub name: &'static str,
    /// Its file and line.
    pub place: String,
}

/// Reads all operations, of which there must be at least one. `resolve` takes a path as it was
/// written and whether its node is sequential, and gives the checked, absolute path.
pub fn read(
    mut records: Records,
    resolve: impl Fn(&str, bool) -> Result<String>,
) -> Result<(Vec<Op>, Vec<Origin>)> {
    let (mut ops, mut origins) = (Vec::new(), Vec::new());
    while let Some(step) = records.next::<Step>()? {
        origins.push(Origin { name: step.op.name(), place: records.place() });
        let op = resolve(&step.path, step.sequential).and_then(|path| step.into_op(path));
        ops.push(op.map_err(|failure| records.blame(failure))?);
    }
    match ops.is_empty() {
        true => Err(records.blame(Failure::refused("it holds no operation"))),
        false => Ok((ops, origins)),
    }
}

/// The mode that these keys of a `create`, or the flags of `zk create`, stand for.
pub fn mode(
    sequential: bool,
    ephemeral: bool,
    container: bool,
    ttl: Option<Duration>,
) -> Result<CreateMode> {
    Ok(match (sequential, ephemeral, container, ttl) {
        (false, false, false, None) => CreateMode::Persistent,
        (true, false, false, None) => CreateMode::PersistentSequential,
        (false, true, false, None) => CreateMode::Ephemeral,
        (true, true, false, None) => CreateMode::EphemeralSequential,
        (false, false, true, None) => CreateMode::Container,
        (false, false, false, Some(ttl)) => CreateMode::Ttl(ttl),
        (true, false, false, Some(ttl)) => CreateMode::TtlSequential(ttl),
        _ => return Err(Failure::usage("ZooKeeper has no such combination of modes")),
    })
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Check,
    Create,
    #[serde(alias = "set_data")]
    Set,
    #[serde(alias = "rm")]
    Delete,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Create => "create",
            Self::Set => "set",
            Self::Delete => "delete",
        }
    }
}

/// An unknown key is refused, since a mistyped `version` would make a write unconditional.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    op: Kind,
    path: String,
    #[serde(default, deserialize_with = "json::given")]
    data: GivenData,
    data_base64: Option<String>,
    #[serde(default, deserialize_with = "json::given")]
    version: Option<i32>,
    acl: Option<Vec<String>>,
    #[serde(default)]
    sequential: bool,
    #[serde(default)]
    ephemeral: bool,
    #[serde(default)]
    container: bool,
    ttl_ms: Option<u64>,
}

impl Step {
    fn into_op(self, path: String) -> Result<Op> {
        let data = json::read_data(self.data, self.data_base64)?;
        let ttl = self.ttl_ms.map(Duration::from_millis);
        let mode = mode(self.sequential, self.ephemeral, self.container, ttl)?;
        let acl = self.acl.map(|entries| Acl::parse_list(&entries.join("\n"))).transpose()?;
        let version = self.version.filter(|&version| version != -1);
        let stray = |what| Err(Failure::refused(format!("`{}` takes no {what}", self.op.name())));
        Ok(match (self.op, data) {
            (Kind::Create, _) if version.is_some() => return stray("version"),
            (Kind::Create, data) => {
                Op::Create { path, data: data.unwrap_or_default(), mode, acl, with_stat: false }
            }
            _ if acl.is_some() || mode != Default::default() => return stray("ACL or mode"),
            (Kind::Set, data) => {
                Op::SetData { path, data: data.ok_or_else(json::no_data)?, version }
            }
            (_, Some(_)) => return stray("data"),
            (Kind::Delete, None) => Op::Delete { path, version },
            (Kind::Check, None) => Op::Check { path, version },
        })
    }
}
