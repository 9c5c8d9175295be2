//! The commands that work both on the command line and in the shell.

mod acl;
mod ensemble;
mod identity;
mod multi;
mod read;
mod remove;
mod stat;
mod survey;
mod version;
mod watch;
mod write;

use clap::Subcommand;

use crate::{archive, context::Context, failure::Result, lock};

#[derive(Subcommand)]
pub(crate) enum Command {
    Get(read::Get),
    Ls(read::Ls),
    Stat(read::Stat),
    Exists(read::Exists),
    Tree(survey::Tree),
    Find(survey::Find),
    Du(survey::Du),
    #[command(visible_alias = "getAllChildrenNumber")]
    Count(read::Count),
    Create(write::Create),
    Set(write::Set),
    #[command(visible_alias = "delete")]
    Rm(remove::Rm),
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
    Export(archive::Export),
    Import(archive::Import),
    Sync(read::Sync),
    #[command(visible_alias = "getEphemerals")]
    Ephemerals(identity::Ephemerals),
    Whoami(identity::WhoAmI),
    Addauth(identity::AddAuth),
    Config(ensemble::Config),
    Status(ensemble::Status),
}

impl Command {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        match self {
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
            Self::Rm(command) => command.run(cx).await,
            Self::Deleteall(command) => command.run(cx).await,
            Self::Multi(command) => command.run(cx).await,
            Self::Getacl(command) => command.run(cx).await,
            Self::Setacl(command) => command.run(cx).await,
            Self::Watch(command) => command.run(cx).await,
            Self::AddWatch(command) => command.run(cx).await,
            Self::Lock(command) => command.run(cx).await,
            Self::Export(command) => command.run(cx).await,
            Self::Import(command) => command.run(cx).await,
            Self::Sync(command) => command.run(cx).await,
            Self::Ephemerals(command) => command.run(cx).await,
            Self::Whoami(command) => command.run(cx).await,
            Self::Addauth(command) => command.run(cx).await,
            Self::Config(command) => command.run(cx).await,
            Self::Status(command) => command.run(cx).await,
        }
    }
}
