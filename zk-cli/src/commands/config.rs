//! The ensemble's configuration.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use serde_json::json;
use zk_tokio::{ConfigVersion, EnsembleConfig, Error, ErrorKind, Host};

use super::{read::no_node, stat, watch};
use crate::{
    background::WatchKind,
    context::Context,
    failure::{Failure, Result},
    output::Output,
};

/// Print the ensemble's members, as the servers' config has them
#[derive(Args)]
pub(crate) struct Config {
    /// Print only the members' client addresses, as a connect string
    #[arg(short, long)]
    clients: bool,
    /// Print the stat of the config's node too
    #[arg(short, long)]
    stat: bool,
    /// Report its next change
    #[arg(short, long)]
    watch: bool,
}

impl Config {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let read = match self.watch {
            true => cx.ask(|zk| zk.watch_config()).await.map(watch::armed),
            false => cx.ask(|zk| zk.get_config()).await.map(|config| (config, Vec::new())),
        };
        let (config, watches) = read.map_err(|failure| match failure.is(ErrorKind::NoNode) {
            true => {
                Error::new(ErrorKind::Unimplemented).with_detail("the config came with 3.5").into()
            }
            false => failure,
        })?;
        if config.members.is_empty() {
            return Err(Failure::refused("the server is standalone, so it has no members"));
        } else if !self.clients {
            print_members(&mut cx.out, &config)?;
        } else if let Some(member) =
            config.members.iter().find(|member| member.client_addresses().is_empty())
        {
            let failure = Failure::refused(format!(
                "the config has no client address for server {}",
                member.id
            ));
            return Err(
                failure.advise("`zk status` finds the members that use the port in --server")
            );
        } else {
            let hosts = texts(config.client_addresses()).join(",");
            let version = config.version.map(|version| version.to_string());
            cx.out.item(&hosts, json!({ "hosts": hosts, "version": version }))?;
        }
        if self.stat {
            print_stat(cx).await?;
        }
        watch::once(cx, EnsembleConfig::PATH, WatchKind::Data, watches).await
    }
}

/// Change the ensemble's members, and print the new config
///
/// The servers need reconfigEnabled=true, and the session write permission on /zookeeper/config.
#[derive(Args)]
#[command(group(ArgGroup::new("change").required(true).multiple(true)))]
pub(crate) struct Reconfig {
    /// Servers to add or change, such as `server.4=zk4:2888:3888;2181`, joined by commas
    #[arg(long, group = "change", value_name = "SERVERS")]
    add: Vec<String>,
    /// The ids of servers to remove, joined by commas
    #[arg(long, group = "change", value_name = "IDS", value_delimiter = ',', value_parser = server_id)]
    remove: Vec<i64>,
    /// All the servers of the new config, joined by commas
    #[arg(long, group = "change", value_name = "SERVERS", conflicts_with_all = ["add", "remove", "file"])]
    members: Option<String>,
    /// A file of them, such as the output of `config`, or `-` for standard input
    #[arg(long, group = "change", conflicts_with_all = ["add", "remove"])]
    file: Option<PathBuf>,
    /// Only if the config has this version, in hexadecimal; by default, any that the file names
    #[arg(short, long)]
    version: Option<ConfigVersion>,
    /// Print the stat of the config's node too
    #[arg(short, long)]
    stat: bool,
}

impl Reconfig {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let change = match (&self.members, &self.file) {
            (Some(members), _) => replacement(members)?,
            (_, Some(file)) => {
                let input = cx.open(file)?.limited(cx.options.max_request() as u64)?;
                let name = input.name().to_owned();
                replacement(&input.string()?).map_err(|failure| failure.at(name))?
            }
            _ => {
                let joining: EnsembleConfig = self.add.join(",").parse()?;
                if !joining.other_lines.is_empty() || joining.version.is_some() {
                    return Err(Failure::usage(
                        "--add takes only entries such as `server.4=zk4:2888:3888;2181`",
                    ));
                }
                let change = self
                    .remove
                    .iter()
                    .fold(zk_tokio::Reconfig::new(), |change, &id| change.leave(id));
                joining.members.into_iter().fold(change, zk_tokio::Reconfig::join)
            }
        };
        let change = self.version.into_iter().fold(change, zk_tokio::Reconfig::if_version);
        let config = cx.write(|zk| zk.reconfig(&change)).await.map_err(advise)?;
        print_members(&mut cx.out, &config)?;
        if self.stat { print_stat(cx).await } else { Ok(()) }
    }
}

fn replacement(text: &str) -> Result<zk_tokio::Reconfig> {
    let config: EnsembleConfig = text.parse()?;
    match config.members.is_empty() {
        true => Err(Failure::usage("it names no server")),
        false => Ok(zk_tokio::Reconfig::replace(config)),
    }
}

fn server_id(text: &str) -> Result<i64, std::num::ParseIntError> {
    text.trim().trim_start_matches("server.").parse()
}

fn advise(failure: Failure) -> Failure {
    let advice = match failure.kind {
        Some(ErrorKind::ReconfigDisabled) => "the servers need reconfigEnabled=true",
        Some(ErrorKind::NoAuth) => {
            "it takes write permission on /zookeeper/config, which at first only the super user has"
        }
        Some(ErrorKind::BadVersion) => "the config has changed since that version",
        Some(ErrorKind::OutcomeUnknown) => {
            "a change of leader drops all connections, so see what `zk config` says"
        }
        _ => return failure,
    };
    failure.advise(advice)
}

fn print_members(out: &mut Output, config: &EnsembleConfig) -> Result {
    if !out.json {
        return config.to_string().lines().try_for_each(|line| out.line(line));
    }
    config.members.iter().try_for_each(|member| {
        out.object(json!({
            "id": member.id,
            "role": member.role.to_string(),
            "client_addresses": texts(member.client_addresses()),
            "entry": member.to_string(),
            "version": config.version.map(|version| version.to_string()),
        }))
    })
}

async fn print_stat(cx: &mut Context) -> Result {
    let (path, unrooted) = (EnsembleConfig::PATH, cx.unrooted().await?);
    let found = cx.ask(|_| unrooted.exists(path)).await?;
    stat::print(&mut cx.out, path, found.ok_or_else(|| no_node(path))?)
}

fn texts(hosts: impl IntoIterator<Item = Host>) -> Vec<String> {
    hosts.into_iter().map(|host| host.to_string()).collect()
}
