//! Credentials as users give them. No message quotes one.

use std::path::Path;

use zk_tokio::{Config, Credential, DigestMd5};

use crate::{
    failure::{Failure, Result},
    input::Source,
    signals,
};

const LARGEST_FILE: u64 = 1 << 20;
const FORM: &str =
    "a credential is `digest:USER:PASSWORD`, `sasl:USER:PASSWORD` or `SCHEME:SECRET`";

pub(crate) enum Login {
    Auth(Credential),
    DigestMd5(DigestMd5),
    #[cfg(feature = "kerberos")]
    Kerberos(zk_tokio::Kerberos),
}

impl Login {
    /// Asks on the terminal for a password that is left out.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (scheme, secret) = text.split_once(':').ok_or_else(|| Failure::usage(FORM))?;
        let scheme = scheme.trim();
        let is_name = scheme.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        if !is_name || scheme.is_empty() || secret.is_empty() {
            return Err(Failure::usage(FORM));
        }
        let is_sasl = scheme.eq_ignore_ascii_case("sasl");
        if !is_sasl && !scheme.eq_ignore_ascii_case("digest") {
            return Ok(Self::Auth(Credential::new(scheme, secret)));
        }
        let (user, password) = match secret.split_once(':') {
            Some((user, password)) => (user.trim(), password.to_owned()),
            None => (secret.trim(), ask_for_password()?),
        };
        Ok(match is_sasl {
            true => Self::DigestMd5(DigestMd5::new(user, password)),
            false => Self::Auth(Credential::digest(user, &password)),
        })
    }

    #[cfg(feature = "kerberos")]
    pub(crate) fn kerberos(service: &str) -> Result<Self> {
        let kerberos = zk_tokio::Kerberos::new();
        Ok(Self::Kerberos(match service.contains(['/', '@']) {
            true => kerberos.server_principal(service),
            false => kerberos.service(service),
        }))
    }

    #[cfg(not(feature = "kerberos"))]
    pub(crate) fn kerberos(_service: &str) -> Result<Self> {
        Err(Failure::usage("this build lacks Kerberos; install it with `--features kerberos`"))
    }

    pub(crate) fn apply(self, config: Config) -> Config {
        match self {
            Self::Auth(credential) => config.auth(credential),
            Self::DigestMd5(mechanism) => config.sasl(mechanism),
            #[cfg(feature = "kerberos")]
            Self::Kerberos(mechanism) => config.sasl(mechanism),
        }
    }
}

/// One credential a line. Blank lines, `#` comments and the spaces around a line do not count.
pub(crate) fn read_file(path: &Path) -> Result<Vec<Login>> {
    // Its name is left out, since it may by mistake be the credential itself.
    const NAME: &str = "the credentials file";
    let mut logins = Vec::new();
    for (number, line) in
        Source::open_as(path, NAME.into())?.limited(LARGEST_FILE)?.lines(LARGEST_FILE)
    {
        let locate = |failure: Failure| failure.at(format_args!("{NAME}, line {number}"));
        let line = line.map_err(|error| locate(Failure::usage(error)))?;
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            logins.push(Login::parse(line.trim()).map_err(locate)?);
        }
    }
    match logins.is_empty() {
        true => Err(Failure::usage("it holds no credential").at(NAME)),
        false => Ok(logins),
    }
}

/// The prompt names no user, since what stands in that place may be a password.
fn ask_for_password() -> Result<String> {
    signals::remember_terminal();
    rpassword::prompt_password("Password: ").map_err(|error| {
        Failure::usage(format!(
            "the credential has no password, and none can be asked for: {error}"
        ))
    })
}
