//! Where typed lines are kept, and which are not.

use std::{collections::VecDeque, env, path::PathBuf};

pub(super) const LINES: usize = 1000;

/// `ZK_HISTORY`, which turns the file off when it is empty, or else `~/.zk_history`.
pub(super) fn file() -> Option<PathBuf> {
    match env::var_os("ZK_HISTORY") {
        Some(file) => (!file.is_empty()).then(|| file.into()),
        None => Some(env::home_dir()?.join(".zk_history")),
    }
}

/// It goes by the text and not by the command, so that a mistyped `addauth` is caught too.
pub(super) fn may_keep(line: &str) -> bool {
    let line = line.to_lowercase();
    let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '/');
    let is_telling = |word: &str| ["addauth", "auth", "digest", "sasl"].contains(&word);
    !line.starts_with(char::is_whitespace) && !line.contains('@') && !words.any(is_telling)
}

/// The lines of this session, which `history` lists and `redo` runs. They count from 0, as in zkCli.
#[derive(Default)]
pub(super) struct Recent {
    lines: VecDeque<String>,
    forgotten: usize,
}

impl Recent {
    pub(super) fn add(&mut self, line: &str) {
        if self.lines.len() == LINES {
            self.lines.pop_front();
            self.forgotten += 1;
        }
        self.lines.push_back(line.into());
    }

    pub(super) fn get(&self, number: usize) -> Option<&str> {
        self.lines.get(number.checked_sub(self.forgotten)?).map(String::as_str)
    }

    pub(super) fn numbered(&self) -> impl Iterator<Item = (usize, &str)> {
        let shown = self.lines.iter().map(|line| if may_keep(line) { line } else { "(hidden)" });
        (self.forgotten..).zip(shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_may_hold_a_credential_are_not_kept() {
        let secret = [
            "addauth custom token",
            "adauth digest bob:secret",
            "setAcl /a world:anyone:r,auth:bob:secret:cdrwa",
            "create /a x 'DIGEST:bob:secret:r'",
            "connect bob:secret@host",
            " set /password secret",
        ];
        assert_eq!(secret.iter().find(|line| may_keep(line)), None);
        assert!(may_keep("get /auth/authors") && may_keep("setacl /a world:anyone:r"));
    }
}
