//! What a command works with: the options, the output, and a session that opens on first use.

use std::{cell::RefCell, path::Path};

use tokio::{
    runtime::{Builder, Handle},
    time::timeout,
};
use zk_recipes::Retry;
use zk_tokio::{Cause, Client, Config, Credential, ErrorKind, Host, Wait, validate_path};

use crate::{
    background::Background,
    failure::{Exit, Failure, Result},
    input::Input,
    options::Options,
    output::{Output, note, report},
    path, session, signals,
};

pub(crate) struct Context {
    pub(crate) options: Options,
    pub(crate) out: Output,
    /// The shell's working directory. Elsewhere there is none.
    pub(crate) cwd: Option<String>,
    /// Whether a person types the commands.
    pub(crate) is_interactive: bool,
    pub(crate) background: Background,
    /// Whether to go on under a new session after an expiry. Set it before the first use.
    pub(crate) renews: bool,
    /// The sessions that the running command has opened for itself.
    others: RefCell<Vec<Client>>,
}

impl Context {
    pub(crate) fn new(options: Options) -> Self {
        Self {
            out: Output::new(options.json),
            options,
            cwd: None,
            is_interactive: false,
            background: Background::default(),
            renews: false,
            others: RefCell::default(),
        }
    }

    /// Runs `work`, and closes the session however that ends.
    pub(crate) fn with_session(
        &mut self,
        work: impl FnOnce(&mut Self, &Handle) -> Result,
    ) -> Result {
        self.options.load_java_settings()?;
        signals::install()?;
        // The session has a thread to itself, so that a slow pipe cannot keep it from pinging.
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(Failure::refused)?;
        let outcome = work(self, runtime.handle());
        self.disconnect();
        // A name lookup cannot be cancelled, and is not worth waiting for.
        runtime.shutdown_background();
        outcome
    }

    pub(crate) fn disconnect(&mut self) {
        if let Some(client) = signals::session().take() {
            let _it_expires_by_itself = client.close().wait();
        }
    }

    pub(crate) fn in_shell(&self) -> bool {
        self.cwd.is_some()
    }

    pub(crate) fn in_script(&self) -> bool {
        self.in_shell() && !self.is_interactive
    }

    /// Opens a further session, which lasts until [`close_others`](Self::close_others).
    pub(crate) async fn open_other(&self, hosts: &[Host], config: Config) -> Result<Client> {
        let register = |client: &Client| self.others.borrow_mut().push(client.clone());
        session::open(&self.options, hosts, config, register).await
    }

    pub(crate) async fn close_others(&self) {
        let closing: Vec<_> = self.others.take().iter().map(Client::close).collect();
        for closed in closing {
            let _it_expires_by_itself = closed.await;
        }
    }

    /// The session, connected.
    pub(crate) async fn client(&self) -> Result<Client> {
        Ok(self.unrooted().await?.chroot(self.options.servers()?.chroot().unwrap_or("/"))?)
    }

    /// The session without its chroot, for the nodes in `/zookeeper`.
    pub(crate) async fn unrooted(&self) -> Result<Client> {
        let Some(client) = live_session() else { return self.connect(None).await };
        match timeout(self.options.timeout, client.connected()).await {
            Ok(connected) => Ok(connected.map(|()| client)?),
            Err(_) => {
                Err(Failure::new(Exit::CannotConnect, client.status().cause).at("not connected"))
            }
        }
    }

    /// Opens the shell's session. A server that wants a credential first ends the session at once.
    /// The shell then goes on without one, since its next line may be `addauth`.
    pub(crate) async fn open_session(&self) -> Result {
        match self.client().await {
            Err(failure) if self.rejection().is_some() => {
                if self.is_interactive {
                    report(&failure.advise("`addauth` gives a credential"));
                }
                Ok(())
            }
            outcome => outcome.map(drop),
        }
    }

    /// Why the servers have refused the latest session's login, if they have.
    pub(crate) fn rejection(&self) -> Option<Failure> {
        let cause = signals::session().as_ref()?.status().cause;
        matches!(cause, Cause::AuthRejected(_)).then(|| zk_tokio::Error::from(cause).into())
    }

    /// A session that has yet to open presents the credential before its first request.
    pub(crate) async fn add_auth(&self, credential: Credential) -> Result {
        match live_session() {
            Some(_) => self.ask(|zk| zk.add_auth(credential.clone())).await,
            None => self.connect(Some(credential)).await.map(drop),
        }
    }

    /// Refuses a command that writes under `--read-only`, unless this is a dry run.
    pub(crate) fn may_write_unless(&self, dry_run: bool) -> Result {
        match self.options.read_only && !dry_run {
            true => Err(Failure::refused("--read-only forbids this write")),
            false => Ok(()),
        }
    }

    /// The session, for a command that writes.
    pub(crate) async fn writer(&self) -> Result<Client> {
        self.may_write_unless(false)?;
        self.client().await
    }

    /// Makes a request that may run twice, and repeats it after a lost connection.
    pub(crate) async fn ask<T, F>(&self, request: impl Fn(&Client) -> F) -> Result<T>
    where
        F: Future<Output = zk_tokio::Result<T>>,
    {
        let client = self.client().await?;
        Retry::default().idempotent(&client, || request(&client)).await.map_err(|error| {
            let is_lost = error.kind() == ErrorKind::OutcomeUnknown;
            if is_lost { Failure::new(Exit::CannotConnect, error) } else { error.into() }
        })
    }

    /// Makes a write, and repeats it only if it surely did not run.
    pub(crate) async fn write<T, F>(&self, request: impl Fn(&Client) -> F) -> Result<T>
    where
        F: Future<Output = zk_tokio::Result<T>>,
    {
        let client = self.writer().await?;
        Ok(Retry::default().at_most_once(&client, || request(&client)).await?)
    }

    /// A path to read, which may end with a slash.
    pub(crate) fn path(&self, typed: &str) -> Result<String> {
        self.target(typed.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(typed))
    }

    pub(crate) fn path_or_here(&self, typed: Option<String>) -> Result<String> {
        self.path(typed.as_deref().or(self.cwd.as_deref()).unwrap_or("/"))
    }

    /// A path to write. In any script its slashes must be exact, so that `/app/$UNSET` is not `/app`.
    pub(crate) fn target(&self, typed: &str) -> Result<String> {
        let lacks_a_name = typed.contains("//") || (typed.ends_with('/') && typed != "/");
        let path = match &self.cwd {
            Some(_) if typed.is_empty() => String::new(),
            Some(cwd) if self.is_interactive || !lacks_a_name => path::navigate(cwd, typed),
            Some(cwd) if !typed.starts_with('/') => path::join(cwd, typed),
            _ => typed.to_owned(),
        };
        Ok(validate_path(&path).map(|()| path)?)
    }

    /// A path to create. With its counter, even a prefix that ends in a slash is one.
    pub(crate) fn new_target(&self, typed: &str, sequential: bool) -> Result<String> {
        let counter = if sequential { "0" } else { "" };
        let mut path = self.target(&format!("{typed}{counter}"))?;
        path.truncate(path.len() - counter.len());
        Ok(path)
    }

    /// A file that a command was given.
    pub(crate) fn open(&self, file: &Path) -> Result<Input> {
        match self.in_shell() && file == Path::new("-") {
            true => {
                Err(Failure::usage("in the shell, standard input holds the commands; name a file"))
            }
            false => Input::open(file),
        }
    }

    async fn connect(&self, credential: Option<Credential>) -> Result<Client> {
        let servers = self.options.servers()?;
        let config = self.options.transport(servers.hosts())?.renew_session(self.renews);
        let config = credential
            .into_iter()
            .fold(self.options.add_logins(config, &self.options.logins()?)?, Config::auth);
        let register = |client: &Client| *signals::session() = Some(client.clone());
        let client = session::open(&self.options, servers.hosts(), config, register).await?;
        // Errors would otherwise blame the command's own path. The command may also create it.
        if let Some(chroot) = servers.chroot()
            && matches!(client.exists(chroot).await, Ok(None))
        {
            note(format_args!("the chroot {chroot:?} does not exist"));
        }
        Ok(client)
    }
}

fn live_session() -> Option<Client> {
    signals::session().clone().filter(|client| !client.status().is_final)
}
