//! From `zookeeper.ssl.*` to [`Tls`].

use std::path::Path;

use rustls::{ProtocolVersion, SupportedCipherSuite};
use zk_proto::Result;

use super::properties::{Properties, Setting};
use crate::tls::{Password, Tls, provider};

/// The names under `zookeeper.ssl.` that are read below.
const READ: [&str; 14] = [
    "allowReverseDnsLookup",
    "ciphersuites",
    "crl",
    "enabledProtocols",
    "endpoint.identification.algorithm",
    "hostnameVerification",
    "keyStore.location",
    "keyStore.password",
    "keyStore.passwordPath",
    "ocsp",
    "protocol",
    "trustStore.location",
    "trustStore.password",
    "trustStore.passwordPath",
];

/// Those that only servers read, that choose an implementation, or that a store's content tells.
const WITHOUT_EFFECT: [&str; 7] = [
    "authProvider",
    "clientAuth",
    "clientHostnameVerification",
    "handshakeDetectionTimeoutMillis",
    "keyStore.type",
    "sslProvider",
    "trustStore.type",
];

const NOT_FOLLOWED: &str = "is a security setting that this client does not follow; check its \
                            spelling, or remove it";

pub(super) fn settings(properties: &Properties, trust_store: Option<&Path>) -> Result<Option<Tls>> {
    match (properties.flag("zookeeper.client.secure")?, trust_store) {
        (Some(true), _) | (_, Some(_)) => refuse_what_is_not_followed(properties)?,
        (Some(false), None) => return Ok(None),
        (None, None) => return refuse_tls_without_its_switch(properties).map(|()| None),
    }
    let mut tls = trust_store.map_or_else(|| trust(properties), |path| Ok(Tls::new(path)))?;
    tls = properties.text("zookeeper.ssl.keyStore.location")?.into_iter().fold(tls, Tls::key_store);
    tls = password(properties, "zookeeper.ssl.keyStore")?.into_iter().fold(tls, Tls::key_password);
    tls.cipher_suites = Some(cipher_suites(properties)?);
    Ok(Some(tls))
}

/// Without a trust store of its own, the Java client uses the JVM's.
fn trust(properties: &Properties) -> Result<Tls> {
    if let Some(path) = properties.text("zookeeper.ssl.trustStore.location")? {
        let password = password(properties, "zookeeper.ssl.trustStore")?;
        return Ok(password.into_iter().fold(Tls::new(path), Tls::trust_store_password));
    }
    if let Some(path) = properties.text("javax.net.ssl.trustStore")? {
        let password = properties.text("javax.net.ssl.trustStorePassword")?;
        return Ok(password.into_iter().fold(Tls::new(path), Tls::trust_store_password));
    }
    // A variable that was not filled in must not widen the trust to every public authority.
    for name in ["zookeeper.ssl.trustStore.location", "javax.net.ssl.trustStore"] {
        if let Some(empty) = properties.get_even_if_empty(name) {
            return Err(empty.error("names no file; to trust the system's roots, remove it"));
        }
    }
    Ok(Tls::system_roots())
}

/// Java would go on in plain text, which whoever wrote these settings hardly meant.
fn refuse_tls_without_its_switch(properties: &Properties) -> Result<()> {
    if let Some((_, setting)) = client_settings(properties).next() {
        return Err(setting.error(
            "has no effect unless zookeeper.client.secure=true; add that, or set it to false",
        ));
    }
    if let Some((_, setting)) = properties.under("zookeeper.client.sec").next() {
        return Err(setting.error(NOT_FOLLOWED));
    }
    match properties.under("client.secure").next() {
        Some((_, setting)) => Err(setting.error("lacks `zookeeper.` at its start")),
        None => Ok(()),
    }
}

fn refuse_what_is_not_followed(properties: &Properties) -> Result<()> {
    const CURE: &str = "which this client always does; remove it, and connect by a name in the \
                        server's certificate or set the TLS server name";
    let turns_off = format!("turns off checking the server's name, {CURE}");
    properties.refuse_flag("zookeeper.ssl.hostnameVerification", false, &turns_off)?;
    let kafkas = properties.get_even_if_empty("zookeeper.ssl.endpoint.identification.algorithm");
    if let Some(setting) = kafkas.filter(|setting| !setting.value.eq_ignore_ascii_case("https")) {
        return Err(setting.error(turns_off));
    }
    let by_dns = format!("lets reverse DNS stand in for checking the server's name, {CURE}");
    properties.refuse_flag("zookeeper.ssl.allowReverseDnsLookup", true, &by_dns)?;
    for name in [
        "zookeeper.ssl.crl",
        "zookeeper.ssl.ocsp",
        "com.sun.net.ssl.checkRevocation",
        "ocsp.enable",
    ] {
        let reason = "asks for revocation checks, which this client does not make; remove it";
        properties.refuse_flag(name, true, reason)?;
    }
    let unknown = client_settings(properties).filter(|(name, _)| !is_among(&READ, name));
    let of_the_jvm = [
        "jdk.certpath.",
        "jdk.tls.client.",
        "jdk.tls.disabledalgorithms",
        "jdk.tls.namedgroups",
        "java.security.properties",
    ];
    let of_the_jvm = of_the_jvm.into_iter().flat_map(|prefix| properties.under(prefix));
    // Kafka's broker has `ssl.*` settings of its own, beside those for ZooKeeper.
    let lacks_prefixed = client_settings(properties).next().is_none();
    if let Some((_, setting)) = properties.under("ssl.").find(|_| lacks_prefixed) {
        return Err(setting.error("lacks `zookeeper.` at its start"));
    }
    unknown.chain(of_the_jvm).next().map_or(Ok(()), |(_, setting)| Err(setting.error(NOT_FOLLOWED)))
}

fn client_settings(properties: &Properties) -> impl Iterator<Item = (&str, &Setting)> {
    (properties.under("zookeeper.ssl."))
        .filter(|(name, _)| !name.starts_with("quorum.") && !is_among(&WITHOUT_EFFECT, name))
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// The file wins, as in Java.
fn password(properties: &Properties, store: &str) -> Result<Option<Password>> {
    Ok(match properties.text(&format!("{store}.passwordPath"))? {
        Some(path) => Some(Password::from_file(path)),
        None => properties.text(&format!("{store}.password"))?.map(Password::from),
    })
}

/// Those of rustls's suites that the settings allow. The TLS versions follow from them.
fn cipher_suites(properties: &Properties) -> Result<Vec<SupportedCipherSuite>> {
    let mut suites = provider().cipher_suites;
    let versions = properties.get("zookeeper.ssl.enabledProtocols")?;
    if let Some(setting) = versions.or(properties.get("zookeeper.ssl.protocol")?) {
        suites.retain(|suite| {
            let is_1_3 = suite.version().version == ProtocolVersion::TLSv1_3;
            lists(setting, if is_1_3 { "TLSv1.3" } else { "TLSv1.2" }) || lists(setting, "TLS")
        });
        if suites.is_empty() {
            return Err(setting.error("must allow TLSv1.2 or TLSv1.3"));
        }
    }
    if let Some(setting) = properties.get("zookeeper.ssl.ciphersuites")? {
        let available: Vec<_> = suites.iter().map(standard_name).collect();
        suites.retain(|suite| lists(setting, &standard_name(suite)));
        if suites.is_empty() {
            return Err(setting.error(format!("must allow one of {}", available.join(", "))));
        }
    }
    Ok(suites)
}

fn lists(setting: &Setting, name: &str) -> bool {
    setting.value.split(',').any(|listed| listed.trim().eq_ignore_ascii_case(name))
}

fn standard_name(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}
