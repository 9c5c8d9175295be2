//! A transaction from JSON.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use serde::Deserialize;
use serde_json::json;
use zk_recipes::Retry;
use zk_tokio::{Acl, Op};

use super::write::mode;
use crate::{
    context::Context,
    failure::{Failure, Result},
    json::{self, GivenData},
    records::Records,
};

/// JSON takes up to six bytes for one of data, and an editor's layout some more.
const FILE_BYTES_PER_REQUEST_BYTE: u64 = 16;

/// Apply a transaction: all of its operations, or none
///
/// The file holds JSON objects, one after the other or in an array:
///   {"op":"check", "path":"/a", "version":3}
///   {"op":"create", "path":"/a/b", "data":"x"}
///   {"op":"set", "path":"/a", "data":"y", "version":3}
///   {"op":"delete", "path":"/c"}
#[derive(Args)]
#[command(verbatim_doc_comment)]
pub(crate) struct Multi {
    /// The file, or `-` for standard input
    #[arg(short, long, default_value = "-")]
    file: PathBuf,
}

impl Multi {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let limit = cx.options.max_request() as u64 * FILE_BYTES_PER_REQUEST_BYTE;
        let mut records = Records::open(cx.open(&self.file)?, limit, limit)?;
        let (mut ops, mut sources) = (Vec::new(), Vec::new());
        while let Some(step) = records.next::<Step>()? {
            sources.push((step.op, records.place()));
            ops.push(step.into_op(cx).map_err(|failure| records.blame(failure))?);
        }
        if ops.is_empty() {
            return Err(records.blame(Failure::refused("it holds no operation")));
        }
        let client = cx.writer().await?;
        let results = Retry::default().at_most_once(&client, || client.multi(&ops)).await;
        let results =
            results.map_err(|error| match error.op_index().and_then(|i| sources.get(i)) {
                Some((_, place)) => Failure::from(error).at(place).advise("nothing was applied"),
                None => error.into(),
            })?;
        for ((op, result), (kind, _)) in ops.iter().zip(results).zip(sources) {
            let path = result.created_path().unwrap_or(op.path());
            let object = json::node(path).stat(result.stat()).and(json!({ "op": kind.name() }));
            cx.out.item(format_args!("{} {path}", kind.name()), object)?;
        }
        Ok(())
    }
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
    fn into_op(self, cx: &Context) -> Result<Op> {
        let path = cx.new_target(&self.path, self.sequential)?;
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
