//! The ways to log in, and asking for passwords. No message quotes a credential.

use std::{io, path::Path};

use zk_tokio::{Config, Credential, DigestMd5};

use crate::{
    credentials,
    failure::{Failure, Result},
    input::Input,
    signals,
};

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
        let (scheme, secret) = credentials::split(text)?;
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

pub(crate) fn read_file(path: &Path) -> Result<Vec<Login>> {
    // Its name is left out, since it may by mistake be the credential itself.
    credentials::read_file(Input::open_as(path, "the credentials file".into())?, Login::parse)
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
