//! Writing one node.

use std::time::Duration;

use clap::Args;
use zk_tokio::{Acl, Client, CreateMode, CreateOptions, Data, ErrorKind};
use zookeeper_cli::multi::mode;

use super::{content::Content, stat, version::Expected};
use crate::{
    ancestors::{Ancestors, hidden_acl},
    context::Context,
    failure::{Failure, Result},
    json,
    open_nodes::OpenNodes,
    options::duration,
    output::note,
    unread_input::{Unread, unread_input},
};

/// Create a node, and print its path
#[derive(Args)]
pub(crate) struct Create {
    path: String,
    #[command(flatten)]
    content: Content,
    /// zkCli's place for the ACL
    #[arg(hide = true, value_name = "ACL", conflicts_with = "acl")]
    last_acl: Option<String>,
    /// Its ACL, such as `digest:bob:HASH:cdrwa,world:anyone:r`; by default open, as in zkCli
    #[arg(long)]
    acl: Option<String>,
    /// Create missing ancestors, empty and with the ACL of the node above them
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
        let data = self.content.read(cx)?.map_or_else(|| no_data(cx), Ok)?;
        let create = |zk: &Client| {
            let open = OpenNodes::ask(zk, acl.is_none().then_some(&*path));
            let call = zk.create_with(&path, &data, options);
            async { Ok((call.await?, open)) }
        };
        // A loop, because others may delete the new ancestors in between.
        let (created, open) = loop {
            match cx.write(create).await {
                Err(failure) if self.parents && failure.is(ErrorKind::NoNode) => {
                    // A sequential node's path may end with a slash until it has its counter.
                    let whole = if self.sequential { format!("{path}0") } else { path.clone() };
                    ancestors(cx, &whole).await?.create_missing().await?;
                }
                outcome => break outcome?,
            }
        };
        open.tell().await;
        if self.ephemeral && !cx.in_shell() {
            note("an ephemeral node goes when zk exits; `zk shell` keeps a session open");
        }
        cx.out.item(&created, json::node(&created))
    }
}

async fn ancestors(cx: &Context, path: &str) -> Result<Ancestors> {
    Ok(Ancestors::read(&cx.writer().await?, &cx.unrooted().await?, path).await?)
}

/// A new node is empty by default, unless data seems to have been meant for it. That is not read,
/// since it may as well be the list that a loop around this command is going through.
fn no_data(cx: &Context) -> Result<Data> {
    const ADVICE: &str = "give `-` as DATA to store it, or '' for an empty node";
    match (!cx.in_shell()).then(unread_input) {
        Some(Ok(Unread::Data)) => {
            return Err(Failure::usage("standard input was given, but no DATA").advise(ADVICE));
        }
        #[cfg(unix)]
        Some(Ok(Unread::InheritedPipe)) => {
            note(format_args!("standard input is not read; {ADVICE}"))
        }
        _ => {}
    }
    Ok(Data::default())
}

/// Set a node's data
#[derive(Args)]
pub(crate) struct Set {
    path: String,
    #[command(flatten)]
    content: Content,
    /// zkCli's former place for the version
    #[arg(
        hide = true,
        value_name = "VERSION",
        allow_negative_numbers = true,
        conflicts_with = "version"
    )]
    last_version: Option<i32>,
    #[command(flatten)]
    version: Expected,
    /// Print its new stat
    #[arg(short, long)]
    stat: bool,
}

impl Set {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.target(&self.path)?;
        let (data, version) = (self.content.require(cx)?, self.version.or(self.last_version));
        let written = cx.write(|zk| match version.get() {
            Some(version) => zk.set_data_if(&path, &data, version),
            None => zk.set_data(&path, &data),
        });
        let written = written.await?;
        if self.stat || cx.out.json { stat::print(&mut cx.out, &path, written) } else { Ok(()) }
    }
}

/// Set a node's data, and create the node and its ancestors if need be
#[derive(Args)]
pub(crate) struct Put {
    path: String,
    #[command(flatten)]
    content: Content,
    /// The ACL for the node if it is new; by default that of its parent
    #[arg(long)]
    acl: Option<String>,
}

impl Put {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let (path, data) = (cx.target(&self.path)?, self.content.require(cx)?);
        let given = self.acl.as_deref().map(Acl::parse_list).transpose().map_err(Failure::usage)?;
        // A loop, because others may create or delete the node in between.
        let created = loop {
            match cx.write(|zk| zk.set_data(&path, &data)).await {
                Err(failure) if failure.is(ErrorKind::NoNode) => {}
                outcome => break outcome.map(|_| false)?,
            }
            let ancestors = ancestors(cx, &path).await?;
            ancestors.create_missing().await?;
            let acl = given.as_ref().or(ancestors.acl.as_ref());
            let acl = acl.ok_or_else(|| hidden_acl(&path).advise("give it one with --acl"))?;
            let mode = CreateMode::Persistent.with_acl(acl);
            match cx.write(|zk| zk.create_with(&path, &data, mode)).await {
                Err(failure)
                    if failure.is(ErrorKind::NodeExists) || failure.is(ErrorKind::NoNode) => {}
                outcome => break outcome.map(|_| true)?,
            }
        };
        cx.out.receipt(json::node(&path).and(serde_json::json!({ "created": created })))
    }
}
