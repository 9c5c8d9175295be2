//! The settings that zkCli.sh would use.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use clap::Args;
use zk_tokio::{Config, JavaConfig, Tls};

use crate::{
    failure::{Failure, Result},
    options::file,
    tls_options::{CA_PASSWORD, KEY_PASSWORD},
};

/// In the order in which zkCli.sh hands them to Java, where the last setting wins.
const FLAG_VARIABLES: [&str; 2] = ["CLIENT_JVMFLAGS", "JVMFLAGS"];
/// Before a variable's name, it holds the value that `zk` was first started with.
const ORIGINAL: &str = "ZK_ORIGINAL_";

#[derive(Args)]
pub(crate) struct JavaOptions {
    /// A properties file for the Java client; CLIENT_JVMFLAGS and JVMFLAGS are read too
    #[arg(long, global = true, value_name = "FILE", env = "ZK_CLIENT_CONFIGURATION")]
    #[arg(value_parser = file("ZK_CLIENT_CONFIGURATION"))]
    client_configuration: Option<PathBuf>,
    /// Log in as the Client section of this JAAS file says
    #[arg(long, global = true, value_name = "FILE", env = "ZK_JAAS")]
    #[arg(value_parser = file("ZK_JAAS"))]
    jaas: Option<PathBuf>,
    /// Empty until [`load`](Self::load).
    #[arg(skip)]
    settings: JavaConfig,
}

impl JavaOptions {
    pub(crate) fn load(&mut self) -> Result {
        let flags = FLAG_VARIABLES.into_iter().filter_map(env::var_os);
        let mut java =
            flags.fold(JavaConfig::new(), |java, flags| java.jvm_flags(&flags.to_string_lossy()));
        if let Some(file) = &self.client_configuration {
            java = java.properties_file(file)?;
        }
        self.settings = self.jaas.iter().fold(java, JavaConfig::jaas_file);
        Ok(())
    }

    pub(crate) fn tls(&self) -> Result<Option<Tls>> {
        self.settings.tls().map_err(blame)
    }

    /// The TLS settings when an option turns TLS on, whatever `zookeeper.client.secure` says.
    pub(crate) fn tls_turned_on(&self, trust_store: Option<&Path>) -> Result<Option<Tls>> {
        let settings = self.settings.clone().jvm_flags("-Dzookeeper.client.secure=true");
        trust_store.into_iter().fold(settings, JavaConfig::trust_store).tls().map_err(blame)
    }

    pub(crate) fn max_buffer(&self) -> Result<Option<usize>> {
        self.settings.max_buffer().map_err(blame)
    }

    pub(crate) fn apply_sasl(&self, config: Config) -> Result<Config> {
        self.settings.apply_sasl(config).map_err(blame)
    }

    pub(crate) fn has_properties_file(&self) -> bool {
        self.client_configuration.is_some()
    }

    pub(crate) fn has_jaas_file(&self) -> bool {
        self.jaas.is_some()
    }

    /// Starts this program again if the JAAS file needs other Kerberos variables, since a process
    /// cannot safely change its own. Whatever keeps that from working, the login will report.
    #[cfg(feature = "kerberos")]
    pub(crate) fn enter_kerberos_environment(&self) {
        use std::os::unix::process::CommandExt;

        // A pipe would be empty the second time.
        if !self.client_configuration.iter().chain(&self.jaas).all(|path| path.is_file()) {
            return;
        }
        let mut changes = self.settings.kerberos_environment().unwrap_or_default();
        changes.retain(|(name, value)| env::var(name).as_ref() != Ok(value));
        if let (false, Ok(program)) = (changes.is_empty(), env::current_exe()) {
            let mut again = Command::new(program);
            for (name, value) in changes {
                again.env(format!("{ORIGINAL}{name}"), env::var_os(name).unwrap_or_default());
                again.env(name, value);
            }
            let _the_login_names_the_variable = again.args(env::args_os().skip(1)).exec();
        }
    }
}

/// A profile may have set the variables long ago, so the message reminds the user of them.
fn blame(error: zk_tokio::Error) -> Failure {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|flags| !flags.is_empty());
    let set = FLAG_VARIABLES.into_iter().filter(is_set);
    set.fold(error.into(), |failure, name| failure.advise(format!("note that zk reads {name}")))
}

/// Gives a user's command the Kerberos variables that `zk` was first started with, and keeps the
/// stores' passwords from it.
pub(crate) fn restore_environment(command: &mut Command) {
    command.env_remove(CA_PASSWORD).env_remove(KEY_PASSWORD);
    for (saved, value) in env::vars_os() {
        if let Some(name) = saved.to_str().and_then(|saved| saved.strip_prefix(ORIGINAL)) {
            command.env_remove(&saved).env_remove(name);
            command.envs((!value.is_empty()).then_some((name, value)));
        }
    }
}
