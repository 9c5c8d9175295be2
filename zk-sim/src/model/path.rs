use super::wire::{Code, Result};

pub(super) const ROOT: &str = "/";
pub(super) const CONFIG: &str = "/zookeeper/config";
/// The nodes that every tree has and that cannot be deleted, parents first.
pub(super) const SYSTEM: [&str; 4] = [ROOT, "/zookeeper", CONFIG, "/zookeeper/quota"];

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
