//! Taking the lock, and giving it back.

use std::{
    ffi::OsString,
    process::{self, Command, Stdio},
    time::{Duration, Instant},
};

use clap::Args;
use tokio::time::timeout;
use zk_recipes::{Guard, Mutex, RetryingClient};
use zk_tokio::{Client, Perms};

use super::{supervise::supervise, watchdog::Watchdog};
use crate::{
    ancestors::Ancestors,
    context::Context,
    failure::{Failure, Result},
    java,
    lock::contenders::describe,
    options::duration,
    output::note,
    path,
};

/// How long a server that has gone quiet may keep a refusal waiting.
const ANSWER_WAIT: Duration = Duration::from_secs(5);

/// Run a command while holding a lock, which Curator's InterProcessMutex can share
///
/// The command finds the fencing token in ZK_FENCING_TOKEN, and its exit code is passed on. It is
/// stopped before another holder could start.
#[derive(Args)]
pub(crate) struct Lock {
    path: String,
    /// Exit with 1 at once if the lock is taken
    #[arg(long = "try")]
    try_only: bool,
    /// Exit with 1 if the lock is not had within this time
    #[arg(long, alias = "deadline", value_name = "TIME", value_parser = duration)]
    #[arg(conflicts_with = "try_only")]
    wait: Option<Duration>,
    /// What to write into our node, for others to see [default: HOST:PID]
    #[arg(long, value_name = "TEXT")]
    id: Option<String>,
    /// Make kazoo's Lock wait for us too
    #[arg(long)]
    kazoo: bool,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Lock {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let path = cx.target(&self.path)?;
        // A try that could wait for a server for ever would be none.
        cx.renews |= !self.try_only;
        let (client, unrooted) = (cx.writer().await?, cx.unrooted().await?);
        let started = Instant::now();
        let ancestors = self.read_ancestors(&client, &unrooted, &path).await?;
        let client = with_inherited_acl(client, ancestors)?;
        // Before the wait, during which this program's file may be replaced.
        let watchdog = Watchdog::start()?;
        // A lease that is renewed during the wait gives its first renewals more time to spare.
        let lease = client.hold_lease();
        let guard = self.acquire(&client, &path, started).await?;
        drop(lease);
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        java::restore_environment(&mut command);
        command
            .env("ZK_FENCING_TOKEN", guard.token().to_string())
            .env("ZK_LOCK_NODE", guard.path());
        if cx.in_script() {
            // It would eat the script, and could leave a part of a line to be run.
            command.stdin(Stdio::null());
        }
        let outcome = supervise(command, &client, &guard, watchdog).await;
        if let Err(error) = guard.release().await {
            note(format_args!("the lock may stay taken until the session times out: {error}"));
        }
        outcome
    }

    /// This waits through an outage for as long as taking the lock would.
    async fn read_ancestors(
        &self,
        client: &Client,
        unrooted: &Client,
        lock: &str,
    ) -> Result<Ancestors> {
        let node = path::join(lock, "contender");
        let read = async {
            loop {
                match Ancestors::read(client, unrooted, &node).await {
                    Err(error) if !self.try_only => {
                        RetryingClient::new(client).recover(error).await?
                    }
                    outcome => return outcome,
                }
            }
        };
        let Some(wait) = self.wait else { return Ok(read.await?) };
        let limit = if wait.is_zero() { ANSWER_WAIT } else { wait };
        let overdue = |_| Err(zk_tokio::Error::timeout(false).with_path(lock));
        Ok(timeout(limit, read).await.unwrap_or_else(overdue)?)
    }

    async fn acquire(&self, client: &Client, path: &str, started: Instant) -> Result<Guard> {
        let mut mutex =
            Mutex::new(client, path).with_id(&self.id.clone().unwrap_or_else(own_label));
        if self.kazoo {
            mutex = mutex.visible_to_kazoo();
        }
        let guard = match self.wait {
            _ if self.try_only => mutex.try_lock().await?,
            Some(wait) => mutex.lock_within(wait.saturating_sub(started.elapsed())).await?,
            None => Some(mutex.lock().await?),
        };
        match (guard, client.status()) {
            (Some(guard), _) => Ok(guard),
            (None, status) if status.state.is_connected() => {
                let contenders =
                    timeout(ANSWER_WAIT, mutex.contenders()).await.ok().and_then(Result::ok);
                let holder = contenders
                    .iter()
                    .flatten()
                    .next()
                    .map(|first| format!(" by {}", describe(first)));
                Err(Failure::refused(format!(
                    "{path:?}: the lock is taken{}",
                    holder.unwrap_or_default()
                )))
            }
            (None, status) => Err(zk_tokio::Error::from(status.cause).with_path(path).into()),
        }
    }
}

/// A view whose new nodes get the ACL of the lock's directory, or of the nearest node above it. In an
/// open directory a stranger could take the lock, or delete the holder's node.
fn with_inherited_acl(client: Client, ancestors: Ancestors) -> Result<Client> {
    let Some(mut acl) = ancestors.acl else {
        if let Some(missing) = ancestors.highest_missing {
            note(format_args!(
                "{missing:?} will be open to all, since only an admin may read its parent's ACL; \
                 to restrict the lock, create it first with `zk create --acl`"
            ));
        }
        return Ok(client);
    };
    // Whoever may contend must also be able to list the directory, and to leave it.
    for entry in acl.iter_mut().filter(|entry| entry.perms.contains(Perms::CREATE)) {
        entry.perms |= Perms::READ | Perms::DELETE;
    }
    Ok(client.with_default_acl(&acl)?)
}

fn own_label() -> String {
    format!("{}:{}", nix::unistd::gethostname().unwrap_or_default().display(), process::id())
}
