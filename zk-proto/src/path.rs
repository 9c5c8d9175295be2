//! ZooKeeper's rules for paths.

use crate::error::{Error, ErrorKind, Result};

/// Checks a path against ZooKeeper's rules. Every request does this before it is queued.
///
/// A path starts with `/`, does not end with one unless it is the root, and has no empty, `.` or
/// `..` segment. Control characters, private-use characters and everything from U+FFF0 up, such
/// as emoji, are forbidden.
pub fn validate_path(path: &str) -> Result<()> {
    validate(path, false)
}

/// With `is_prefix`, the last segment may be anything, as more text will follow it.
pub(crate) fn validate(path: &str, is_prefix: bool) -> Result<()> {
    match flaw(path, is_prefix) {
        None => Ok(()),
        Some(flaw) => Err(Error::new(ErrorKind::InvalidPath).with_path(path).with_detail(flaw)),
    }
}

fn flaw(path: &str, is_prefix: bool) -> Option<&'static str> {
    let Some(rest) = path.strip_prefix('/') else {
        return Some("it must start with `/`");
    };
    if rest.is_empty() || is_plain(path.as_bytes()) {
        return None;
    }
    if rest.chars().any(is_forbidden) {
        return Some("it holds a control character, an emoji or another forbidden character");
    }
    if !is_prefix && rest.ends_with('/') {
        return Some("it must not end with `/`");
    }
    rest.rsplit('/').skip(usize::from(is_prefix)).find_map(|segment| match segment {
        "" => Some("it has an empty segment"),
        "." | ".." => Some("it has a `.` or `..` segment"),
        _ => None,
    })
}

/// Passes most real paths in one branch-free pass: printable ASCII, with a name after each slash.
fn is_plain(path: &[u8]) -> bool {
    let suspect = path.iter().zip(&path[1..]).fold(false, |suspect, (&before, &byte)| {
        suspect | !(b' '..=b'~').contains(&byte) | ((before == b'/') & matches!(byte, b'.' | b'/'))
    });
    !suspect && !path.ends_with(b"/")
}

/// The server tests UTF-16 units, so its ban on surrogates takes in all above U+FFFF.
fn is_forbidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{FFF0}'..)
}
