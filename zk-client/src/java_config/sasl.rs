//! From a JAAS file to a SASL login.

use std::{collections::BTreeMap, env, fmt::Display, path::Path};

use zk_proto::{Error, Result, sasl::DigestMd5};

use super::{JavaConfig, invalid, jaas, properties::Properties, unreadable};
use crate::{config::Config, user_file};

/// The names under `zookeeper.sasl.client` that are followed.
const READ: [&str; 5] =
    ["", ".allowreversednslookup", ".canonicalize.hostname", ".username", "config"];

pub(super) enum Login {
    DigestMd5(LoginModule),
    #[cfg(feature = "kerberos")]
    Kerberos(LoginModule),
}

pub(super) fn apply(java: &JavaConfig, config: Config) -> Result<Config> {
    match read_login(java)? {
        None => Ok(config),
        Some(Login::DigestMd5(module)) => {
            let reason = "forbids DIGEST-MD5, which the JAAS file asks for";
            java.properties.refuse_flag("zookeeper.fips-mode", true, reason)?;
            let (user, password) = (module.required("username")?, module.required("password")?);
            Ok(config.sasl(DigestMd5::new(user, password)))
        }
        #[cfg(feature = "kerberos")]
        Some(Login::Kerberos(module)) => {
            Ok(config.sasl(super::kerberos::mechanism(&module, &java.properties)?))
        }
    }
}

pub(super) fn read_login(java: &JavaConfig) -> Result<Option<Login>> {
    let properties = java.properties()?;
    let mut unknown = properties.under("zookeeper.sasl.client");
    if let Some((_, setting)) = unknown.find(|(name, _)| !READ.contains(name)) {
        return Err(setting.error("is not a SASL setting that this client knows"));
    }
    let section = properties.get("zookeeper.sasl.clientconfig")?;
    let named = properties.get_even_if_empty("java.security.auth.login.config");
    let path = match (&java.jaas_file, named, section) {
        (Some(path), ..) => path.as_path(),
        _ if properties.flag("zookeeper.sasl.client")? == Some(false) => return Ok(None),
        (None, Some(named), _) => match local_path(&named.value) {
            "" => return Err(named.error("names no file")),
            path => Path::new(path),
        },
        (None, None, Some(section)) => {
            return Err(section.error("names a section, but no JAAS file is given"));
        }
        (None, None, None) => return Ok(None),
    };
    let section = section.map_or("Client", |section| &section.value);
    let file = format!("JAAS file {path:?}");
    let jaas::Module { class, options } = read_module(path, &file, section)?;
    let place = format!("{file}, section {}", section.escape_debug());
    let mut module = LoginModule { place, options };
    let expanded = module.options.iter().map(|(name, value)| {
        user_file::check_decoded(value).map_err(|flaw| module.error(flaw))?;
        let unknown = || module.error(format!("{name} holds a `${{…}}` that names no property"));
        Ok((name.clone(), expand(value, properties).ok_or_else(unknown)?))
    });
    module.options = expanded.collect::<Result<_>>()?;
    match class.rsplit('.').next().unwrap_or_default() {
        // Kafka's manual has its own module here, which gives the Java client the same two options.
        "DigestLoginModule" | "PlainLoginModule" => Ok(Some(Login::DigestMd5(module))),
        #[cfg(feature = "kerberos")]
        "Krb5LoginModule" => Ok(Some(Login::Kerberos(module))),
        #[cfg(not(feature = "kerberos"))]
        "Krb5LoginModule" => {
            Err(module.error("Kerberos needs a build with the `kerberos` feature"))
        }
        _ => Err(module.error(format!("{class:?} is not DigestLoginModule or Krb5LoginModule"))),
    }
}

/// The options of the one module that the client logs in with.
pub(super) struct LoginModule {
    pub(super) place: String,
    options: BTreeMap<String, String>,
}

impl LoginModule {
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    pub(super) fn required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| self.error(format!("the option `{name}` is missing")))
    }

    pub(super) fn error(&self, flaw: impl Display) -> Error {
        invalid(&self.place, flaw)
    }
}

/// Java takes a `file:` URL too, and a second `=` that shuts out the JVM's own JAAS files.
fn local_path(value: &str) -> &str {
    let value = value.strip_prefix('=').unwrap_or(value);
    value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value)
}

fn read_module(path: &Path, file: &str, section: &str) -> Result<jaas::Module> {
    let text = user_file::read_text(path).map_err(|error| unreadable(file, error))?;
    let mut sections = jaas::parse(&text).map_err(|jaas::SyntaxError { line, expected }| {
        match user_file::check_decoded(text.lines().nth(line - 1).unwrap_or_default()) {
            Ok(()) => invalid(format_args!("{file}, line {line}"), format!("expected {expected}")),
            Err(flaw) => invalid(file, flaw),
        }
    })?;
    let names: Vec<_> = sections.iter().map(|found| found.name.clone()).collect();
    sections.retain(|found| found.name == section);
    let flaw = match &mut sections[..] {
        [found] if found.modules.len() == 1 => return Ok(found.modules.remove(0)),
        [_] => format!("the section {section} must hold exactly one login module"),
        [] => format!(
            "it has no section {section}, only {names:?}; name another in \
             zookeeper.sasl.clientconfig, or set zookeeper.sasl.client=false"
        ),
        _ => format!("it has more than one section {section}"),
    };
    Err(invalid(file, flaw))
}

/// Fills in each `${name}`, as Java does. Gives `None` if a name is unknown.
fn expand(mut value: &str, properties: &Properties) -> Option<String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = value.split_once("${")
        && !rest.starts_with('{')
        && let Some((name, after)) = rest.split_once('}')
    {
        expanded += before;
        expanded += &match (properties.get_even_if_empty(name), name) {
            (Some(setting), _) => setting.value.clone(),
            (None, "/" | "file.separator") => std::path::MAIN_SEPARATOR.into(),
            (None, "user.home") => env::home_dir()?.to_str()?.into(),
            (None, "user.dir") => env::current_dir().ok()?.to_str()?.into(),
            (None, "user.name") => env::var("USER").ok()?,
            (None, _) => return None,
        };
        value = after;
    }
    Some(expanded + value)
}
