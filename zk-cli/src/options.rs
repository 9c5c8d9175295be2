//! The options that every command takes, and the client's settings that follow from them.

use std::{
    ops::RangeInclusive,
    path::PathBuf,
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use clap::{
    Args,
    builder::{OsStringValueParser, TypedValueParser},
};
use zk_tokio::{Config, ConnectString, FirstConnect, Host, Tls};

use crate::{
    failure::{Failure, Result},
    java::JavaOptions,
    login::{self, Login},
    tls_options::TlsOptions,
};

/// Ctrl-C waits this long at most for a server that has gone quiet.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const DEFAULT_MAX_REQUEST: usize = 1_048_575;
const FRAME_SIZES: RangeInclusive<usize> = 1024..=i32::MAX as usize;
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
    /// The servers' jute.maxbuffer [default: 1048575]
    #[arg(long, global = true, value_name = "SIZE", value_parser = frame_size)]
    max_request: Option<usize>,
    /// The largest reply to take, such as a listing
    #[arg(long, global = true, value_name = "SIZE", default_value = "128M", value_parser = frame_size)]
    max_reply: usize,
    /// In a script, go on after a command that is refused
    #[arg(long, global = true)]
    pub(crate) keep_going: bool,
    /// zkCli's option to accept a server that has no quorum. It stands before the command.
    #[arg(short = 'r', hide = true)]
    accepts_read_only: bool,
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
    #[command(flatten)]
    java: JavaOptions,
    #[command(flatten)]
    tls_options: TlsOptions,
    /// Kept, so that the shell asks for the stores' passwords only once.
    #[arg(skip)]
    tls_settings: OnceLock<Option<Tls>>,
}

impl Options {
    /// Takes in the Java client's settings. It may start the program again, so it comes first.
    pub(crate) fn load_java_settings(&mut self) -> Result {
        self.java.load()?;
        if self.max_request.is_none()
            && let Some(bytes) = self.java.max_buffer()?
        {
            let bytes = Some(bytes).filter(|bytes| FRAME_SIZES.contains(bytes));
            let flaw = || Failure::usage(format!("jute.maxbuffer is not in {FRAME_SIZES:?}"));
            self.max_request = Some(bytes.ok_or_else(flaw)?);
        }
        #[cfg(feature = "kerberos")]
        if !self.kerberos {
            self.java.enter_kerberos_environment();
        }
        Ok(())
    }

    pub(crate) fn max_request(&self) -> usize {
        self.max_request.unwrap_or(DEFAULT_MAX_REQUEST)
    }

    pub(crate) fn max_reply(&self) -> usize {
        self.max_reply
    }

    pub(crate) fn uses_tls(&self) -> Result<bool> {
        Ok(self.tls()?.is_some())
    }

    pub(crate) fn servers(&self) -> Result<ConnectString> {
        Ok(self.server.parse()?)
    }

    /// All that it takes to reach these servers, without any login or chroot.
    pub(crate) fn transport(&self, hosts: &[Host]) -> Result<Config> {
        let hosts: Vec<_> = hosts.iter().map(Host::to_string).collect();
        let config = Config::new(hosts.join(","))
            .first_connect(FirstConnect::Within(self.timeout))
            .session_timeout(self.session_timeout)
            .close_timeout(CLOSE_TIMEOUT)
            .allow_read_only(self.read_only || self.accepts_read_only)
            .max_reply_frame(self.max_reply)
            .max_request_frame(self.max_request());
        Ok(self.tls()?.into_iter().fold(config, Config::tls))
    }

    /// Reads the credentials, and asks for any password that they leave out.
    pub(crate) fn logins(&self) -> Result<Vec<Login>> {
        let given = self.auth.iter().map(|text| text.trim_end_matches(['\r', '\n']));
        let given = given.filter(|text| !text.is_empty()).map(Login::parse);
        let mut logins: Vec<_> = given.collect::<Result<_>>()?;
        if let Some(file) = &self.auth_file {
            logins.extend(login::read_file(file)?);
        }
        if self.kerberos {
            logins.push(Login::kerberos(&self.kerberos_service)?);
        }
        Ok(logins)
    }

    /// Adds these logins, and any that Java's settings name.
    pub(crate) fn add_logins(&self, config: Config, logins: &[Login]) -> Result<Config> {
        let sasl_logins = logins.iter().filter(|login| !matches!(login, Login::Auth(_))).count();
        if sasl_logins + usize::from(self.java.has_jaas_file()) > 1 {
            return Err(Failure::usage("a session can have only one SASL login"));
        }
        let config = logins.iter().cloned().fold(config, |config, login| login.apply(config));
        Ok(if sasl_logins == 0 { self.java.apply_sasl(config)? } else { config })
    }

    fn tls(&self) -> Result<Option<Tls>> {
        if let Some(known) = self.tls_settings.get() {
            return Ok(known.clone());
        }
        let settings = self.tls_options.settings(&self.java)?;
        Ok(self.tls_settings.get_or_init(|| settings).clone())
    }
}

/// An empty variable does not count as unset, since a script's slip would then turn TLS off.
pub(crate) fn file(variable: &'static str) -> impl TypedValueParser<Value = PathBuf> {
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

/// A point in time, as Unix milliseconds: so long ago, or a date with an optional time in UTC.
pub(crate) fn moment(text: &str) -> Result<i64, String> {
    let dated = humantime::parse_rfc3339_weak(text)
        .or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")));
    let moment = dated.or_else(|_| duration(text).map(|ago| SystemTime::now() - ago));
    let moment = moment.map_err(|_| "give an age such as `2h`, or a time in UTC such as `2025-01-31` or `2025-01-31T08:00:00Z`")?;
    Ok(moment.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
}

/// A number of bytes, in which `4K` is 4,096.
pub(crate) fn size(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::Config::new().with_binary().parse_size(text)
}

/// A number of things, in which `4K` is 4,000.
pub(crate) fn count(text: &str) -> Result<u64, parse_size::Error> {
    parse_size::Config::new().with_byte_suffix(parse_size::ByteSuffix::Deny).parse_size(text)
}

/// A frame's length is a 32-bit number, so `2G` is taken as the largest of those.
fn frame_size(text: &str) -> Result<usize, String> {
    match size(text).map_err(|error| error.to_string())? {
        bytes @ 1024..=0x8000_0000 => Ok((bytes as usize).min(*FRAME_SIZES.end())),
        _ => Err("it is not between 1K and 2G".into()),
    }
}
