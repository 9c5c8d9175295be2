//! Credentials as users give them. No message quotes one.

use std::{io, path::Path};

use zk_tokio::{Config, Credential, DigestMd5};

use crate::{
    failure::{Failure, Result},
    input::Input,
    signals,
};

const LARGEST_FILE: u64 = 1 << 20;
const FORM: &str =
    "a credential is `digest:USER:PASSWORD`, `sasl:USER:PASSWORD` or `SCHEME:SECRET`";

#[derive(Clone)]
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
            None => match ask_for_password()? {
                // Servers take a `digest` credential that has no colon, and so no password.
                none if none.is_empty() && !is_sasl => {
                    return Ok(Self::Auth(Credential::new("digest", secret)));
                }
                password => (secret.trim(), password),
            },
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
        Input::open_as(path, NAME.into())?.limited(LARGEST_FILE)?.lines(LARGEST_FILE)
    {
        let locate = |failure: Failure| failure.at(format_args!("{NAME}, line {number}"));
        let line = line.map_err(|error| locate(Failure::usage(error)))?;
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            logins.push(unquote(line.trim()).and_then(Login::parse).map_err(locate)?);
        }
    }
    match logins.is_empty() {
        true => Err(Failure::usage("it holds no credential").at(NAME)),
        false => Ok(logins),
    }
}

/// A `#` after a space could start a comment or be part of the secret, so it needs quotes.
fn unquote(line: &str) -> Result<&str> {
    let has_comment = line.split_whitespace().any(|word| word.starts_with('#'));
    match line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(credential) => Ok(credential),
        None if has_comment => Err(Failure::usage(
            "a `#` follows a space; put a comment on a line of its own or, if the `#` is part of \
             the secret, the whole line in double quotes",
        )),
        None => Ok(line),
    }
}

/// Asks on the terminal, without an echo.
pub(crate) fn prompt(question: &str) -> io::Result<String> {
    signals::remember_terminal();
    rpassword::prompt_password(question)
}

/// The prompt names no user, since what stands in that place may be a password.
fn ask_for_password() -> Result<String> {
    prompt("Password: ").map_err(|error| {
        Failure::usage(format!(
            "the credential has no password, and none can be asked for: {error}"
        ))
    })
}
