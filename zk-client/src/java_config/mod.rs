//! The Java client's settings: properties files, JVM flags and JAAS files.

mod jaas;
#[cfg(feature = "kerberos")]
mod kerberos;
mod properties;
mod sasl;
mod tls;

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use zk_proto::{Error, ErrorKind, Result};

use self::properties::{FLAGS, Properties};
use crate::{config::Config, tls::Tls, user_file};

/// Settings that were written for the Java client. Needs the `java-config` feature.
///
/// It follows the TLS and SASL settings, and `jute.maxbuffer`. A security setting that it cannot
/// follow, such as one that turns verification off, is an error. Other settings are ignored. No
/// error quotes a password.
///
/// ```no_run
/// use zk_client::{Config, JavaConfig};
///
/// let java = JavaConfig::new().properties_file("client.properties")?.jaas_file("jaas.conf");
/// let config = java.apply(Config::new("zk1.example.com:2281"))?;
/// # Ok::<(), zk_client::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct JavaConfig {
    properties: Properties,
    /// Reported when the settings are used, since `jvm_flags` cannot fail.
    flaw_in_flags: Option<&'static str>,
    jaas_file: Option<PathBuf>,
    trust_store: Option<PathBuf>,
}

impl JavaConfig {
    /// Holds no settings yet. A later source overrides an earlier one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a file such as `zkCli.sh -client-configuration` takes.
    pub fn properties_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        self.properties.read_file(path.as_ref())?;
        Ok(self)
    }

    /// Takes the `-Dname=value` words of a Java command line, such as the value of
    /// `CLIENT_JVMFLAGS`. As in `zkCli.sh`, white space always ends a word.
    ///
    /// An `@file` of further flags is not read, and makes [`apply`](Self::apply) fail.
    pub fn jvm_flags(mut self, flags: &str) -> Self {
        self.flaw_in_flags = self.flaw_in_flags.or(self.properties.read_flags(flags).err());
        self
    }

    /// Logs in as this file's `Client` section says. It overrides
    /// `java.security.auth.login.config` and `zookeeper.sasl.client`.
    pub fn jaas_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.jaas_file = Some(path.into());
        self
    }

    /// Turns TLS on, and trusts this file in place of the trust store that the settings name. That
    /// store's password is not used for it. All other TLS settings still count.
    pub fn trust_store(mut self, path: impl Into<PathBuf>) -> Self {
        self.trust_store = Some(path.into());
        self
    }

    /// Adds all that these settings ask for to `config`, and leaves the rest of it as it is.
    pub fn apply(&self, config: Config) -> Result<Config> {
        let config = self.tls()?.into_iter().fold(config, Config::tls);
        let config = self.max_buffer()?.into_iter().fold(config, Config::max_request_frame);
        self.apply_sasl(config)
    }

    /// Like [`apply`](Self::apply), for the SASL login alone. It reads the JAAS file.
    pub fn apply_sasl(&self, config: Config) -> Result<Config> {
        sasl::apply(self, config)
    }

    /// The TLS settings alone, if they turn TLS on.
    pub fn tls(&self) -> Result<Option<Tls>> {
        tls::settings(self.properties()?, self.trust_store.as_deref())
    }

    /// The value of `jute.maxbuffer`, for [`Config::max_request_frame`].
    pub fn max_buffer(&self) -> Result<Option<usize>> {
        let Some(setting) = self.properties()?.get("jute.maxbuffer")? else { return Ok(None) };
        let bytes = match setting.value.to_ascii_lowercase().strip_prefix("0x") {
            Some(digits) => usize::from_str_radix(digits, 16),
            None => setting.value.parse(),
        };
        bytes.map(Some).map_err(|_| setting.error("must be a number of bytes"))
    }

    /// The environment variables for a Kerberos login as the JAAS file describes it. Needs the
    /// `kerberos` feature.
    ///
    /// The system's Kerberos library learns of a keytab, a ticket cache and `krb5.conf` only from
    /// the environment, which a running program cannot safely change. So start the program with
    /// these. If a file that the settings name is not in the environment, [`apply`](Self::apply)
    /// fails and says what to set.
    #[cfg(feature = "kerberos")]
    pub fn kerberos_environment(&self) -> Result<Vec<(&'static str, String)>> {
        match sasl::read_login(self)? {
            Some(sasl::Login::Kerberos(module)) => kerberos::environment(&module, &self.properties),
            _ => Ok(Vec::new()),
        }
    }

    fn properties(&self) -> Result<&Properties> {
        self.flaw_in_flags.map_or(Ok(&self.properties), |flaw| Err(invalid(FLAGS, flaw)))
    }
}

impl fmt::Debug for JavaConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JavaConfig").field("jaas_file", &self.jaas_file).finish_non_exhaustive()
    }
}

/// Both parts may quote names from the settings, which must not act on a terminal.
fn invalid(place: impl fmt::Display, flaw: impl fmt::Display) -> Error {
    let as_text =
        |it: char| if it.is_control() { it.escape_debug().to_string() } else { it.into() };
    let message: String = format!("{place}: {flaw}").chars().map(as_text).collect();
    Error::new(ErrorKind::InvalidConfig).with_detail(message)
}

fn unreadable(file: impl fmt::Display, error: io::Error) -> Error {
    user_file::invalid_config(user_file::locate(file, error))
}
