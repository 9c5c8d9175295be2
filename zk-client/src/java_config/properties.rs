//! Named settings, each with the place that it came from.

use std::{collections::BTreeMap, fmt::Display, path::Path};

use java_properties::{LineContent, PropertiesIter};
use zk_proto::{Error, Result};

use super::{invalid, unreadable};
use crate::user_file;

/// The place of every setting that comes from a flag.
pub(super) const FLAGS: &str = "the JVM flags";

/// Kafka's names for the same settings, as in its `--zk-tls-config-file`.
const KAFKA_NAMES: [(&str, &str); 5] = [
    ("zookeeper.ssl.client.enable", "zookeeper.client.secure"),
    ("zookeeper.ssl.enabled.protocols", "zookeeper.ssl.enabledprotocols"),
    ("zookeeper.ssl.cipher.suites", "zookeeper.ssl.ciphersuites"),
    ("zookeeper.ssl.crl.enable", "zookeeper.ssl.crl"),
    ("zookeeper.ssl.ocsp.enable", "zookeeper.ssl.ocsp"),
];

/// How the names start whose loss would leave a session in plain text, or anonymous.
const SECURITY_NAMES: [&str; 4] = [
    "java.security.auth.login.config",
    "zookeeper.client.secure",
    "zookeeper.sasl.",
    "zookeeper.ssl.",
];

/// The keys are in lower case, since Kafka writes `keystore` where ZooKeeper writes `keyStore`.
#[derive(Clone, Default)]
pub(super) struct Properties(BTreeMap<String, Setting>);

impl Properties {
    pub(super) fn read_file(&mut self, path: &Path) -> Result<()> {
        let file = format!("properties file {path:?}");
        // The parser drops a last line that ends in a backslash and has no line end.
        let text = user_file::read_text(path).map_err(|error| unreadable(&file, error))? + "\n";
        if text.trim().is_empty() {
            return Err(invalid(file, "it is empty"));
        }
        let mut found = Self::default();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line = match line {
                Ok(line) => line,
                Err(error) => {
                    let number = error.line_number().unwrap_or(1);
                    // The parser looks for escapes in comments too, where Java does not.
                    let source = text.lines().nth(number - 1).unwrap_or_default();
                    if source.trim_start().starts_with(['#', '!']) {
                        continue;
                    }
                    let flaw = "a `\\u` escape is malformed; a backslash is written `\\\\`";
                    return Err(invalid(format_args!("{file}, line {number}"), flaw));
                }
            };
            let place = format!("{file}, line {}", line.line_number());
            if let LineContent::KVPair(name, value) = line.consume_content() {
                let setting = found.insert(&name, &value, place);
                // Such a name may look right in an editor, and would match no setting.
                if !setting.name.chars().all(|letter| matches!(letter, ' '..='~')) {
                    let flaw = "the name is not ASCII; type it again, or save the whole file as \
                                UTF-8";
                    return Err(invalid(&setting.place, flaw));
                }
                // Lines that were pasted from a shell command keep their backslashes.
                if holds_a_security_setting(&value) {
                    let flaw = "another setting is part of this value; give each a line of its \
                                own, with no `\\` at its end";
                    return Err(invalid(&setting.place, flaw));
                }
            }
        }
        let is_for_us =
            |key: &String| ["zookeeper.", "jute.", "java"].iter().any(|own| key.starts_with(own));
        if !found.0.is_empty() && !found.0.keys().any(is_for_us) {
            let flaw = "it holds no client setting; their names start with `zookeeper.`";
            return Err(invalid(file, flaw));
        }
        self.0.extend(found.0);
        Ok(())
    }

    /// Fails at a word that may hide a security setting. The flaw does not quote that word.
    pub(super) fn read_flags(&mut self, flags: &str) -> Result<(), &'static str> {
        let flags = flags.trim_start_matches('\u{FEFF}');
        // A variable that was set by a YAML or `.env` file may still have its quotes.
        let unquoted = ['"', '\''].into_iter().find_map(|quote| {
            flags.trim().strip_prefix(quote)?.strip_suffix(quote).filter(|all| !all.contains(quote))
        });
        for flag in unquoted.unwrap_or(flags).split_whitespace() {
            let flag = match flag.strip_prefix(['"', '\'']) {
                Some(quoted) => quoted.trim_end_matches(['"', '\'']),
                None => flag,
            };
            if flag.starts_with('@') || flag.starts_with("-XX:VMOptionsFile=") {
                return Err("they name a file of further flags, which this client does not read; \
                            give its flags in its place");
            }
            let mut rest = flag;
            if flag.starts_with("-D") {
                let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
                self.insert(name, value, FLAGS.into());
                rest = value;
            }
            if holds_a_security_setting(rest) {
                return Err(
                    "a TLS or SASL setting is not a flag of its own; put a space and `-D` \
                            before each",
                );
            }
        }
        Ok(())
    }

    /// A setting with an empty value counts as unset, as most do in Java.
    pub(super) fn get(&self, name: &str) -> Result<Option<&Setting>> {
        let setting = self.get_even_if_empty(name).filter(|setting| !setting.value.is_empty());
        if let Some(setting) = setting {
            user_file::check_decoded(&setting.value)
                .map_err(|flaw| invalid(&setting.place, flaw))?;
        }
        Ok(setting)
    }

    pub(super) fn get_even_if_empty(&self, name: &str) -> Option<&Setting> {
        self.0.get(&name.to_ascii_lowercase())
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<&str>> {
        Ok(self.get(name)?.map(|setting| &*setting.value))
    }

    /// Java takes all but `true` for false, so that a slip turns TLS off without a word.
    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |setting: &Setting| {
            let value = setting.value.to_ascii_lowercase();
            value.parse().map_err(|_| setting.error("must be `true` or `false`, and nothing more"))
        };
        self.get_even_if_empty(name).map(parse).transpose()
    }

    /// Fails for `reason` if the flag has this value.
    pub(super) fn refuse_flag(&self, name: &str, value: bool, reason: &str) -> Result<()> {
        match self.get_even_if_empty(name) {
            Some(setting) if self.flag(name)? == Some(value) => Err(setting.error(reason)),
            _ => Ok(()),
        }
    }

    /// The settings whose keys start with `prefix`, each with the rest of its key.
    pub(super) fn under(&self, prefix: &str) -> impl Iterator<Item = (&str, &Setting)> {
        self.0.iter().filter_map(move |(key, setting)| Some((key.strip_prefix(prefix)?, setting)))
    }

    fn insert(&mut self, name: &str, value: &str, place: String) -> &Setting {
        // Files that were joined have a byte-order mark in the middle.
        let name = name.trim_start_matches('\u{FEFF}').trim();
        let name = name.strip_prefix("-D").unwrap_or(name);
        let key = name.to_ascii_lowercase();
        // With its `=` left out, a password is part of the name.
        let shown = match key.find("password") {
            Some(start) if !key.ends_with("passwordpath") => &name[..start + "password".len()],
            _ => name,
        };
        let setting = Setting { name: shown.into(), value: value.trim().into(), place };
        let own = KAFKA_NAMES.iter().find(|(kafkas, _)| *kafkas == key).map(|(_, own)| *own);
        let key = own.map_or(key, String::from);
        self.0.insert(key.clone(), setting);
        &self.0[&key]
    }
}

fn holds_a_security_setting(text: &str) -> bool {
    let (names, _last_value) = text.rsplit_once('=').unwrap_or_default();
    SECURITY_NAMES.iter().any(|name| names.contains(name))
}

#[derive(Clone)]
pub(super) struct Setting {
    name: String,
    pub(super) value: String,
    place: String,
}

impl Setting {
    /// `flaw` continues a sentence that starts with the name.
    pub(super) fn error(&self, flaw: impl Display) -> Error {
        invalid(&self.place, format_args!("{} {flaw}", self.name.escape_debug()))
    }
}
