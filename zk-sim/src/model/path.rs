use super::wire::{Code, Result};

pub(super) const ROOT: &str = "/";
pub(super) const CONFIG: &str = "/zookeeper/config";
/// The nodes that every tree has and that cannot be deleted, parents first.
pub(super) const SYSTEM: [&str; 4] = [ROOT, "/zookeeper", CONFIG, "/zookeeper/quota"];
/// Keeper's own nodes and their data, parents first. Flag `n` is bit `7 - n % 8` of byte `n / 8`,
/// and these are the flags for multi-reads (1), persistent watches (7) and creates with a stat (8).
pub(super) const KEEPER_SYSTEM: [(&str, &[u8]); 5] = [
    (ROOT, b""),
    ("/keeper", b""),
    ("/keeper/api_version", b"2"),
    ("/keeper/config", b"server.1=localhost:9234;participant;1"),
    ("/keeper/feature_flags", &[0b0100_0001, 0b1000_0000]),
];

/// Keeper refuses every write to these paths.
pub(super) fn is_keepers_own(path: &str) -> bool {
    path == "/keeper" || path.starts_with("/keeper/")
}

pub(super) fn validate(path: &str) -> Result<()> {
    let forbidden =
        |c| matches!(c, '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    let valid = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(forbidden);
    match path.strip_prefix('/') {
        Some(rest) if rest.is_empty() || rest.split('/').all(valid) => Ok(()),
        _ => Err(Code::BadArguments),
    }
}

/// `None` for the root and for text without a slash.
pub(super) fn parent(path: &str) -> Option<&str> {
    match path.rsplit_once('/')? {
        ("", "") => None,
        ("", _) => Some(ROOT),
        (parent, _) => Some(parent),
    }
}

pub(super) fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
