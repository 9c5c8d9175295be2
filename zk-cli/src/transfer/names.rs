//! Finding two names that a file system takes for one.
//!
//! Those of macOS and Windows ignore case, and some also ignore how an accent is encoded, or a final
//! dot. The rules differ even between directories, so the file system itself is asked.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use unicode_normalization::UnicodeNormalization;

/// The names that some file system could take for another of them.
pub(super) fn alike(names: &[String]) -> Vec<&str> {
    let folded: Vec<_> = names.iter().map(|name| fold(name)).collect();
    let mut counts = HashMap::<&str, usize>::new();
    for key in &folded {
        *counts.entry(key).or_default() += 1;
    }
    let shared = names.iter().zip(&folded).filter(|(_, key)| counts[key.as_str()] > 1);
    shared.map(|(name, _)| name.as_str()).collect()
}

/// Two of the names that would be one file in `directory`. It tries them in a temporary directory
/// there, which has the same rules.
pub(super) fn find_clash(names: &[&str], directory: &Path) -> io::Result<Option<[String; 2]>> {
    let scratch = tempfile::tempdir_in(directory)?;
    for &name in names {
        let file = scratch.path().join(name);
        match File::create_new(&file) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Ok(Some([fs::read_to_string(file)?, name.to_owned()]));
            }
            created => created?.write_all(name.as_bytes())?,
        }
    }
    Ok(None)
}

/// Changing the case three times also joins letters such as `ẞ`, `ß` and `ss`.
fn fold(name: &str) -> String {
    let decomposed: String = name.trim_end_matches(['.', ' ']).nfd().collect();
    decomposed.to_lowercase().to_uppercase().to_lowercase().nfd().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_alike_whatever_their_case_and_the_encoding_of_their_accents() {
        for [one, other] in [["a", "A"], ["é", "E\u{301}"], ["ẞ", "ss"], ["ς", "Σ"], ["a.", "a"]]
        {
            assert_eq!(alike(&[one, "e", other].map(String::from)), [one, other]);
        }
    }
}
