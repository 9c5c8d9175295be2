//! The options for TLS, and the passwords of its files.

use std::{
    env::{self, VarError},
    path::{Path, PathBuf},
};

use clap::{Args, builder::BoolishValueParser};
use zk_tokio::{Password, Tls};

use crate::{
    failure::{Failure, Result},
    java::JavaOptions,
    login,
    options::file,
};

// These have no option, since other users can see a command line.
pub(crate) const CA_PASSWORD: &str = "ZK_TLS_CA_PASSWORD";
pub(crate) const KEY_PASSWORD: &str = "ZK_TLS_KEY_PASSWORD";

#[derive(Args)]
pub(crate) struct TlsOptions {
    /// Use TLS, and trust the system's authorities unless others are named
    #[arg(long, global = true, env = "ZK_TLS", value_parser = BoolishValueParser::new())]
    tls: bool,
    /// Use TLS, and trust the certificates in this PEM file or trust store
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_CA")]
    #[arg(value_parser = file("ZK_TLS_CA"))]
    tls_ca: Option<PathBuf>,
    /// A file with the trust store's password; or set ZK_TLS_CA_PASSWORD, or be asked
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_CA_PASSWORD_FILE")]
    #[arg(hide_env_values = true, value_parser = file("ZK_TLS_CA_PASSWORD_FILE"))]
    tls_ca_password_file: Option<PathBuf>,
    /// The client's certificate chain as PEM, or its key store
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_CERT")]
    #[arg(value_parser = file("ZK_TLS_CERT"))]
    tls_cert: Option<PathBuf>,
    /// Its key, unless that is in the same file
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_KEY", hide_env_values = true)]
    #[arg(value_parser = file("ZK_TLS_KEY"))]
    tls_key: Option<PathBuf>,
    /// A file with the password of the key or key store; or set ZK_TLS_KEY_PASSWORD, or be asked
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_KEY_PASSWORD_FILE")]
    #[arg(hide_env_values = true, value_parser = file("ZK_TLS_KEY_PASSWORD_FILE"))]
    tls_key_password_file: Option<PathBuf>,
    /// The name to verify in place of each server's own
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
}

impl TlsOptions {
    /// Lays the options over Java's settings, and asks for any password that is still missing.
    ///
    /// They are checked here since the parser cannot relate options on both sides of a command.
    pub(crate) fn settings(&self, java: &JavaOptions) -> Result<Option<Tls>> {
        if self.tls_key.is_some() && self.tls_cert.is_none() {
            return Err(Failure::usage("--tls-key needs --tls-cert"));
        }
        let Some(mut tls) = self.trust(java)? else {
            return match self.tls_cert.is_some() || self.tls_server_name.is_some() {
                true => Err(Failure::usage(
                    "TLS needs --tls-ca, the authorities to trust, or --tls for the system's",
                )),
                false => Ok(None),
            };
        };
        if let Some(chain) = &self.tls_cert {
            tls = tls.client_certificate(chain, self.tls_key.as_ref().unwrap_or(chain));
        }
        if let Some(password) = password(self.tls_ca_password_file.as_deref(), CA_PASSWORD)? {
            tls = tls.trust_store_password(password);
        }
        if let Some(password) = password(self.tls_key_password_file.as_deref(), KEY_PASSWORD)? {
            tls = tls.key_password(password);
        }
        self.tls_server_name.iter().fold(tls, Tls::server_name).ask_for_passwords(ask).map(Some)
    }

    fn trust(&self, java: &JavaOptions) -> Result<Option<Tls>> {
        match &self.tls_ca {
            None if !self.tls => java.tls(),
            Some(_) if java.has_properties_file() && java.tls()?.is_some() => Err(Failure::usage(
                "both --tls-ca (or ZK_TLS_CA) and the client configuration say whom to trust; \
                     give only one",
            )),
            file => java.tls_turned_on(file.as_deref()),
        }
    }
}

fn password(file: Option<&Path>, variable: &str) -> Result<Option<Password>> {
    Ok(Some(match (file, env::var(variable)) {
        (Some(file), _) if file.is_file() => Password::from_file(file),
        // A pipe, such as `<(pass show zk)`, cannot be read again for the next connection.
        (Some(pipe), _) => Password::from_file(pipe).read_now()?,
        (None, Ok(text)) => text.trim_end_matches(['\r', '\n']).into(),
        (None, Err(VarError::NotPresent)) => return Ok(None),
        (None, Err(_)) => return Err(Failure::usage(format!("{variable} is not UTF-8"))),
    }))
}

fn ask(file: &Path) -> Result<String> {
    // A command under `zk lock` inherits the name of a password's file, but not a password.
    let suffix = if env::var_os("ZK_LOCK_NODE").is_some() { "_FILE" } else { "" };
    login::prompt(&format!("Password for {file:?}: ")).map_err(|error| {
        Failure::usage(format!("{file:?} needs a password, and none can be asked for: {error}"))
            .advise(format!(
                "set {KEY_PASSWORD}{suffix} for a key, or {CA_PASSWORD}{suffix} for a trust store"
            ))
    })
}
