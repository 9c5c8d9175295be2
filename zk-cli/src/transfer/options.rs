//! The options that the commands share.

use std::path::Path;

use clap::Args;

use super::{acls::Acls, counter::Counters, exclude::ExcludeOption, tree::Tree};
use crate::{
    context::Context,
    failure::{Failure, Result},
    login::Login,
    options::count,
};

/// How the source is merged into what the destination already has.
#[derive(Args)]
pub(super) struct Merge {
    /// Print what would be written, and write nothing
    #[arg(short = 'n', long)]
    pub(super) dry_run: bool,
    /// Replace what exists and differs
    #[arg(long)]
    pub(super) overwrite: bool,
    /// Leave what exists and differs as it is
    #[arg(long, conflicts_with = "overwrite")]
    pub(super) skip_existing: bool,
    /// Delete the nodes and quotas that the source lacks, except for ephemeral and excluded nodes
    #[arg(long)]
    pub(super) prune: bool,
    /// Let --prune work on the destination `/`
    #[arg(long, requires = "prune")]
    pub(super) no_preserve_root: bool,
    #[command(flatten)]
    pub(super) exclude: ExcludeOption,
}

impl Merge {
    /// With `--prune` the source decides what is deleted, so `/app/$UNSET` must not be `/app`.
    pub(super) fn source_path(&self, cx: &Context, typed: &str) -> Result<String> {
        if self.prune { cx.target(typed) } else { cx.path(typed) }
    }

    /// The same holds for a directory, on either side.
    pub(super) fn check_directory(&self, cx: &Context, typed: &Path) -> Result {
        let typed = typed.to_string_lossy();
        let lacks_a_name = typed.ends_with('/') && typed != "/";
        match self.prune && lacks_a_name && !cx.is_interactive {
            true => Err(Failure::usage(format!(
                "{typed:?}: with --prune a directory must not end with `/`, as it does when a \
                 variable is not set"
            ))),
            false => Ok(()),
        }
    }
}

/// What a node gets besides its data.
#[derive(Args, Default)]
pub(super) struct Restore {
    /// Which ACL entries to restore
    #[arg(long, value_enum, default_value_t, value_name = "WHICH")]
    pub(super) acls: Acls,
    /// Restore the data versions too, by setting each node's data that often
    #[arg(long)]
    pub(super) versions: bool,
    /// Neither set nor delete quotas
    #[arg(long)]
    pub(super) no_quotas: bool,
    #[command(flatten)]
    pub(super) advance: Advance,
}

#[derive(Args, Default)]
pub(super) struct Advance {
    /// How far to advance the sequence counters
    #[arg(long, value_enum, default_value_t, value_name = "HOW_FAR")]
    pub(super) counters: Counters,
    /// The most writes to spend on counters and versions [default: 10M, and what going past the
    /// numbered children needs; 1M where the source has no counters]
    #[arg(long, value_name = "COUNT", value_parser = count)]
    pub(super) max_extra_writes: Option<u64>,
}

impl Advance {
    /// These take a few minutes. Many more could fill a server's disk with its transaction log.
    const LIMIT: u64 = 10_000_000;
    /// The digits that a counter is inferred from may as well be an id.
    const LIMIT_FOR_INFERRED: u64 = 1_000_000;

    pub(super) fn limit(&self, is_inferred: bool) -> u64 {
        let default = if is_inferred { Self::LIMIT_FOR_INFERRED } else { Self::LIMIT };
        self.max_extra_writes.unwrap_or(default)
    }
}

/// Where a command's second path is.
#[derive(Args)]
pub(super) struct OtherCluster {
    /// The second path is on these servers, which are reached with the same TLS and credentials
    #[arg(long, value_name = "HOSTS")]
    pub(super) to: Option<String>,
    /// The one credential to give those servers instead, or `none`
    #[arg(long, value_name = "CREDENTIAL", env = "ZK_TO_AUTH", hide_env_values = true)]
    to_auth: Option<String>,
}

impl OtherCluster {
    pub(super) async fn tree(&self, cx: &Context, root: String) -> Result<Tree> {
        let Some(servers) = &self.to else { return Tree::open(cx, root).await };
        let servers: zk_tokio::ConnectString = servers.parse()?;
        let config = cx.options.transport(servers.hosts())?;
        let config = match self.to_auth.as_deref().map(|text| text.trim_end_matches(['\r', '\n'])) {
            None => cx.options.add_logins(config, &cx.options.logins()?)?,
            Some("none") => config,
            Some(credential) => Login::parse(credential)?.apply(config),
        };
        let session =
            cx.open_other(servers.hosts(), config).await.map_err(|failure| failure.at("--to"))?;
        Tree::on_own_session(session, servers.chroot().unwrap_or("/"), root)
    }
}
