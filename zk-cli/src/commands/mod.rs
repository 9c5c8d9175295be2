//! The commands that work both on the command line and in the shell.

mod acl;
mod config;
mod content;
mod edit;
mod identity;
mod list;
mod multi;
mod quotas;
mod read;
mod remove;
mod stat;
mod survey;
mod version;
mod watch;
mod write;

use clap::Subcommand;
use serde_json::json;

pub(crate) use self::{read::no_node, stat::date};
use crate::{context::Context, failure::Result, lock, servers, transfer};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Subcommand)]
pub(crate) enum Command {
    Get(read::Get),
    Ls(list::Ls),
    Stat(read::Stat),
    Exists(read::Exists),
    Tree(survey::Tree),
    Find(survey::Find),
    Du(survey::Du),
    #[command(visible_alias = "getAllChildrenNumber")]
    Count(read::Count),
    Create(write::Create),
    Set(write::Set),
    Put(write::Put),
    Edit(edit::Edit),
    Rm(remove::Rm),
    Delete(remove::Delete),
    Deleteall(remove::DeleteAll),
    Multi(multi::Multi),
    #[command(visible_alias = "getAcl")]
    Getacl(acl::GetAcl),
    #[command(visible_alias = "setAcl")]
    Setacl(acl::SetAcl),
    Watch(watch::Watch),
    #[command(name = "addWatch", alias = "addwatch")]
    AddWatch(watch::AddWatch),
    Lock(lock::Lock),
    Contenders(lock::Contenders),
    Export(transfer::Export),
    Import(transfer::Import),
    Cp(transfer::Cp),
    Mv(transfer::Mv),
    Diff(transfer::Diff),
    Upload(transfer::Upload),
    Download(transfer::Download),
    Setquota(quotas::SetQuota),
    Listquota(quotas::ListQuota),
    Delquota(quotas::DelQuota),
    Sync(read::Sync),
    #[command(visible_alias = "getEphemerals")]
    Ephemerals(identity::Ephemerals),
    Whoami(identity::WhoAmI),
    Addauth(identity::AddAuth),
    Config(config::Config),
    Reconfig(config::Reconfig),
    Status(servers::Status),
    Owner(servers::Owner),
    Watches(servers::Watches),
    #[command(name = "4lw")]
    FourLetterWord(servers::FourLetterWord),
    /// Print the version of zk; `status --json` has those of the servers
    Version,
}

impl Command {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let outcome = match self {
            Self::Get(command) => command.run(cx).await,
            Self::Ls(command) => command.run(cx).await,
            Self::Stat(command) => command.run(cx).await,
            Self::Exists(command) => command.run(cx).await,
            Self::Tree(command) => command.run(cx).await,
            Self::Find(command) => command.run(cx).await,
            Self::Du(command) => command.run(cx).await,
            Self::Count(command) => command.run(cx).await,
            Self::Create(command) => command.run(cx).await,
            Self::Set(command) => command.run(cx).await,
            Self::Put(command) => command.run(cx).await,
            Self::Edit(command) => command.run(cx).await,
            Self::Rm(command) => command.run(cx).await,
            Self::Delete(command) => command.run(cx).await,
            Self::Deleteall(command) => command.run(cx).await,
            Self::Multi(command) => command.run(cx).await,
            Self::Getacl(command) => command.run(cx).await,
            Self::Setacl(command) => command.run(cx).await,
            Self::Watch(command) => command.run(cx).await,
            Self::AddWatch(command) => command.run(cx).await,
            Self::Lock(command) => command.run(cx).await,
            Self::Contenders(command) => command.run(cx).await,
            Self::Export(command) => command.run(cx).await,
            Self::Import(command) => command.run(cx).await,
            Self::Cp(command) => command.run(cx).await,
            Self::Mv(command) => command.run(cx).await,
            Self::Diff(command) => command.run(cx).await,
            Self::Upload(command) => command.run(cx).await,
            Self::Download(command) => command.run(cx).await,
            Self::Setquota(command) => command.run(cx).await,
            Self::Listquota(command) => command.run(cx).await,
            Self::Delquota(command) => command.run(cx).await,
            Self::Sync(command) => command.run(cx).await,
            Self::Ephemerals(command) => command.run(cx).await,
            Self::Whoami(command) => command.run(cx).await,
            Self::Addauth(command) => command.run(cx).await,
            Self::Config(command) => command.run(cx).await,
            Self::Reconfig(command) => command.run(cx).await,
            Self::Status(command) => command.run(cx).await,
            Self::Owner(command) => command.run(cx).await,
            Self::Watches(command) => command.run(cx).await,
            Self::FourLetterWord(command) => command.run(cx).await,
            Self::Version => {
                cx.out.item(format_args!("zk {VERSION}"), json!({ "version": VERSION }))
            }
        };
        cx.close_others().await;
        outcome
    }
}
