//! From the options of `Krb5LoginModule` to [`Kerberos`].

use std::{env, fs::File};

use zk_proto::Result;

use super::{properties::Properties, sasl::LoginModule, unreadable};
use crate::kerberos::Kerberos;

/// Java keeps a keytab's tickets to itself, and so neither reads nor fills the user's cache.
const PRIVATE_CACHE: &str = "MEMORY:zookeeper";

pub(super) fn mechanism(module: &LoginModule, properties: &Properties) -> Result<Kerberos> {
    let as_path = |name: &str| name.strip_prefix("FILE:").unwrap_or(name).to_owned();
    for (name, value) in environment(module, properties)? {
        let is_set = env::var(name).is_ok_and(|present| as_path(&present) == as_path(&value));
        if !is_set && value != PRIVATE_CACHE {
            return Err(module.error(format!(
                "the Kerberos library finds its files only through the environment; start the \
                 program with {name}={value:?}"
            )));
        }
    }
    let in_krb5_conf = "is not followed; remove it, and say the same in krb5.conf";
    properties.refuse_flag("zookeeper.sasl.client.allowReverseDnsLookup", true, in_krb5_conf)?;
    for name in ["java.security.krb5.realm", "java.security.krb5.kdc"] {
        properties.get(name)?.map_or(Ok(()), |setting| Err(setting.error(in_krb5_conf)))?;
    }

    let canonicalizes = properties.flag("zookeeper.sasl.client.canonicalize.hostname")?;
    let mut kerberos = Kerberos::new().canonicalize_host(canonicalizes.unwrap_or(true));
    if let Some(principal) = module.get("principal") {
        kerberos = kerberos.principal(principal);
    }
    if let Some(service) = properties.text("zookeeper.sasl.client.username")? {
        kerberos = kerberos.service(service);
    }
    if let Some(principal) = properties.text("zookeeper.server.principal")? {
        kerberos = kerberos.server_principal(principal);
    }
    if let Some(realm) = properties.text("zookeeper.server.realm")? {
        kerberos = kerberos.server_realm(realm);
    }
    Ok(kerberos)
}

pub(super) fn environment(
    module: &LoginModule,
    properties: &Properties,
) -> Result<Vec<(&'static str, String)>> {
    let is_on = |name| module.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let keytab = module.get("keyTab");
    let check_keytab = || {
        if !is_on("useKeyTab") {
            return Err(module.error("it needs useKeyTab=true or useTicketCache=true"));
        }
        module.required("principal")?;
        keytab.map_or(Ok(()), |path| {
            let opened = File::open(path.strip_prefix("FILE:").unwrap_or(path));
            let file = format!("{}: keytab {path:?}", module.place);
            opened.map(drop).map_err(|error| unreadable(file, error))
        })
    };
    // Where both are allowed they give the same principal, and only a keytab never expires.
    let (keytab, cache) = match check_keytab() {
        Ok(()) if keytab.is_some() || !is_on("useTicketCache") => (keytab, Some(PRIVATE_CACHE)),
        Err(error) if !is_on("useTicketCache") => return Err(error),
        _ => (None, module.get("ticketCache")),
    };
    let variables = [
        ("KRB5_CLIENT_KTNAME", keytab),
        ("KRB5CCNAME", cache),
        ("KRB5_CONFIG", properties.text("java.security.krb5.conf")?),
    ];
    Ok(variables.into_iter().filter_map(|(name, value)| Some((name, value?.into()))).collect())
}
