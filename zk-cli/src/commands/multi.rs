//! A transaction from JSON.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use zk_recipes::Retry;
use zk_tokio::Op;
use zookeeper_cli::{multi, records::Records};

use crate::{
    context::Context,
    failure::{Failure, Result},
    json,
    open_nodes::OpenNodes,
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
        let records = Records::open(cx.open(&self.file)?, limit, limit)?;
        let (ops, origins) =
            multi::read(records, |path, sequential| cx.new_target(path, sequential))?;
        let client = cx.writer().await?;
        let without_acl = ops.iter().filter(|op| matches!(op, Op::Create { acl: None, .. }));
        let open = OpenNodes::ask(&client, without_acl.map(Op::path));
        let results = Retry::default().at_most_once(&client, || client.multi(&ops)).await;
        let results =
            results.map_err(|error| match error.op_index().and_then(|i| origins.get(i)) {
                Some(origin) => {
                    Failure::from(error).at(&origin.place).advise("nothing was applied")
                }
                None => error.into(),
            })?;
        open.tell().await;
        for ((op, result), origin) in ops.iter().zip(results).zip(origins) {
            let path = result.created_path().unwrap_or(op.path());
            let object = json::node(path).stat(result.stat()).and(json!({ "op": origin.name }));
            cx.out.item(format_args!("{} {path}", origin.name), object)?;
        }
        Ok(())
    }
}
