//! Writing one node.

use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::PathBuf, time::Duration};

use clap::Args;
use zk_recipes::{Parents, Retry, create_with_parents};
use zk_tokio::{Acl, CreateMode, CreateOptions, Data};

use super::{stat, version::Expected};
use crate::{
    context::Context,
    failure::{Failure, Result},
    json,
    options::duration,
    output::note,
};

#[derive(Args)]
#[group(multiple = false)]
struct Content {
    /// The data; put `--` before any that starts with a dash
    #[arg(allow_negative_numbers = true)]
    data: Option<OsString>,
    /// Take the data from a file, or from standard input for `-`
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Write null, which Java tells from empty data
    #[arg(long)]
    null: bool,
}

impl Content {
    fn read(self, cx: &Context) -> Result<Option<Data>> {
        Ok(match (self.data, self.file) {
            (Some(data), _) => Some(Data::copy_from(data.as_bytes())),
            (_, Some(file)) => {
                let source = cx.open(&file)?.limited(cx.options.max_request() as u64)?;
                Some(Data::copy_from(source.bytes()?))
            }
            _ => self.null.then_some(Data::NULL),
        })
    }
}

/// Create a node, and print its path
#[derive(Args)]
pub(crate) struct Create {
    path: String,
    #[command(flatten)]
    content: Content,
    /// zkCli's place for the ACL
    #[arg(hide = true, value_name = "ACL", conflicts_with = "acl")]
    last_acl: Option<String>,
    /// Its ACL, such as `digest:bob:HASH:cdrwa,world:anyone:r`; open by default
    #[arg(long)]
    acl: Option<String>,
    /// Create missing ancestors, empty and open
    #[arg(short, long)]
    parents: bool,
    /// Append a counter to the name
    #[arg(short, long)]
    sequential: bool,
    /// It goes with the session
    #[arg(short, long, group = "lifetime")]
    ephemeral: bool,
    /// It goes after its last child
    #[arg(short, long, group = "lifetime", conflicts_with = "sequential")]
    container: bool,
    /// It goes once it is childless and has not changed for this long
    #[arg(long, group = "lifetime", value_name = "TIME", value_parser = duration)]
    ttl: Option<Duration>,
    /// The same, in milliseconds
    #[arg(short, group = "lifetime", value_name = "MILLIS")]
    ttl_millis: Option<u64>,
}

impl Create {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.new_target(&self.path, self.sequential)?;
        let ttl = self.ttl.or(self.ttl_millis.map(Duration::from_millis));
        let mode = mode(self.sequential, self.ephemeral, self.container, ttl)?;
        let acl = self.acl.as_ref().or(self.last_acl.as_ref()).map(|text| Acl::parse_list(text));
        let acl = acl.transpose().map_err(|error| match self.last_acl {
            Some(_) => Failure::usage(error).advise("data that holds spaces needs quotes"),
            None => Failure::usage(error),
        })?;
        let options = acl.as_deref().map_or(CreateOptions::from(mode), |acl| mode.with_acl(acl));
        let data = self.content.read(cx)?.unwrap_or_default();
        let created = if self.parents {
            let client = cx.writer().await?;
            let create =
                || create_with_parents(&client, &path, &data, options, Parents::Persistent);
            Retry::default().at_most_once(&client, create).await?
        } else {
            cx.write(|zk| zk.create_with(&path, &data, options)).await?
        };
        if self.ephemeral && !cx.in_shell() {
            note("an ephemeral node goes when zk exits; `zk shell` keeps a session open");
        }
        cx.out.item(&created, json::node(&created))
    }
}

pub(super) fn mode(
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

/// Set a node's data
#[derive(Args)]
pub(crate) struct Set {
    path: String,
    #[command(flatten)]
    content: Content,
    #[command(flatten)]
    version: Expected,
    /// Print its new stat
    #[arg(short, long)]
    stat: bool,
}

impl Set {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.target(&self.path)?;
        let missing = || Failure::usage("set needs DATA, --file or --null");
        let data = self.content.read(cx)?.ok_or_else(missing)?;
        let written = cx.write(|zk| match self.version.get() {
            Some(version) => zk.set_data_if(&path, &data, version),
            None => zk.set_data(&path, &data),
        });
        let written = written.await?;
        if self.stat || cx.out.json { stat::print(&mut cx.out, &path, written) } else { Ok(()) }
    }
}
