//! The options that every command takes, and the client's settings that follow from them.

use std::{path::PathBuf, time::Duration};

use clap::{
    Args,
    builder::{OsStringValueParser, TypedValueParser},
};
use zk_tokio::{Config, FirstConnect, Tls};

use crate::{
    credentials::{self, Login},
    failure::{Failure, Result},
};

/// Ctrl-C waits this long at most for a server that has gone quiet.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Options {
    /// Servers joined by commas, then an optional chroot
    #[arg(long, global = true, value_name = "HOSTS")]
    #[arg(env = "ZK_HOSTS", default_value = "localhost:2181")]
    pub(crate) server: String,
    /// How long to try to connect
    #[arg(long, global = true, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub(crate) timeout: Duration,
    /// The session timeout to ask for
    #[arg(long, global = true, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub(crate) session_timeout: Duration,
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Refuse every write, and accept a server that has no quorum
    #[arg(long, global = true)]
    pub(crate) read_only: bool,
    /// The servers' jute.maxbuffer
    #[arg(long, global = true, value_name = "BYTES", default_value_t = 1_048_575)]
    #[arg(value_parser = clap::value_parser!(u32).range(1024..=i32::MAX.into()))]
    max_request: u32,
    /// `digest:USER:PASSWORD` or `sasl:USER:PASSWORD`; a missing password is asked for
    #[arg(long, global = true, value_name = "CREDENTIAL", env = "ZK_AUTH", hide_env_values = true)]
    auth: Option<String>,
    /// A file of such credentials, one a line
    #[arg(long, global = true, value_name = "FILE", env = "ZK_AUTH_FILE")]
    #[arg(value_parser = file("ZK_AUTH_FILE"))]
    auth_file: Option<PathBuf>,
    /// Log in with Kerberos, from the ticket cache or KRB5_CLIENT_KTNAME
    #[arg(long, global = true)]
    kerberos: bool,
    /// The servers' Kerberos service, or their whole principal
    #[arg(long, global = true, value_name = "NAME", default_value = "zookeeper")]
    kerberos_service: String,
    /// Use TLS, and trust the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_CA")]
    #[arg(value_parser = file("ZK_TLS_CA"))]
    tls_ca: Option<PathBuf>,
    /// The client's certificate chain, as PEM
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_CERT")]
    #[arg(value_parser = file("ZK_TLS_CERT"))]
    tls_cert: Option<PathBuf>,
    /// Its key, unless that is in the same file
    #[arg(long, global = true, value_name = "FILE", env = "ZK_TLS_KEY", hide_env_values = true)]
    #[arg(value_parser = file("ZK_TLS_KEY"))]
    tls_key: Option<PathBuf>,
    /// The name to verify in place of each server's own
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
}

impl Options {
    pub(crate) fn max_request(&self) -> usize {
        self.max_request as usize
    }

    /// All that it takes to reach a server, without any login.
    pub(crate) fn transport(&self) -> Result<Config> {
        let config = Config::new(&self.server)
            .first_connect(FirstConnect::Within(self.timeout))
            .session_timeout(self.session_timeout)
            .close_timeout(CLOSE_TIMEOUT)
            .allow_read_only(self.read_only)
            .max_request_frame(self.max_request());
        Ok(self.tls()?.into_iter().fold(config, Config::tls))
    }

    /// Reads the credentials, and asks for any password that they leave out.
    pub(crate) fn logins(&self) -> Result<Vec<Login>> {
        let given = self.auth.iter().map(|text| text.trim_end_matches(['\r', '\n']));
        let given = given.filter(|text| !text.is_empty()).map(Login::parse);
        let mut logins: Vec<_> = given.collect::<Result<_>>()?;
        if let Some(file) = &self.auth_file {
            logins.extend(credentials::read_file(file)?);
        }
        if self.kerberos {
            logins.push(Login::kerberos(&self.kerberos_service)?);
        }
        match logins.iter().filter(|login| !matches!(login, Login::Auth(_))).count() {
            0 | 1 => Ok(logins),
            _ => Err(Failure::usage("a session can have only one SASL login")),
        }
    }

    /// These are checked here since the parser cannot relate options on both sides of a command.
    fn tls(&self) -> Result<Option<Tls>> {
        if self.tls_key.is_some() && self.tls_cert.is_none() {
            return Err(Failure::usage("--tls-key needs --tls-cert"));
        }
        let Some(mut tls) = self.tls_ca.as_ref().map(Tls::new) else {
            return match self.tls_cert.is_some() || self.tls_server_name.is_some() {
                true => Err(Failure::usage("TLS needs --tls-ca, the authorities to trust")),
                false => Ok(None),
            };
        };
        if let Some(chain) = &self.tls_cert {
            tls = tls.client_certificate(chain, self.tls_key.as_ref().unwrap_or(chain));
        }
        Ok(Some(self.tls_server_name.iter().fold(tls, Tls::server_name)))
    }
}

/// An empty variable does not count as unset, since a script's slip would then turn TLS off.
fn file(variable: &'static str) -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().try_map(move |name| match name.is_empty() {
        true => Err(format!("it names no file; is {variable} set but empty?")),
        false => Ok(PathBuf::from(name)),
    })
}

/// A time with its unit, such as `500ms` or `1m30s`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(duration) if duration > LONGEST_DURATION => Err("it is over 100 years".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
