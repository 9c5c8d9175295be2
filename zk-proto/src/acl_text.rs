//! ACLs as text, in zkCli's form `scheme:id:perms`.
//!
//! No error quotes its input, which by mistake may hold a password.

use std::{fmt, str::FromStr};

use crate::{Acl, Error, ErrorKind, Perms, Result};

impl Acl {
    /// Reads entries that are separated by commas or line ends, and [validates](Self::validate)
    /// them. The commas inside an `x509` subject do not separate.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}'));
        let entries = lines.flat_map(split_entries).enumerate();
        let list = entries.map(|(index, entry)| {
            parse_entry(&entry).map_err(|flaw| invalid(format!("entry {index}: {flaw}")))
        });
        let list = list.collect::<Result<Vec<_>>>()?;
        Self::validate(&list).map(|()| list)
    }

    /// Writes entries with commas between them.
    pub fn format_list(list: &[Self]) -> String {
        list.iter().map(ToString::to_string).collect::<Vec<_>>().join(",")
    }
}

impl FromStr for Acl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let [entry] = Self::parse_list(text)?
            .try_into()
            .map_err(|_| invalid("this is a list, where one entry is expected".into()))?;
        Ok(entry)
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.scheme, self.id, self.perms)
    }
}

impl FromStr for Perms {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Self> {
        parse_perms(letters).map_err(|flaw| invalid(flaw.into()))
    }
}

impl fmt::Display for Perms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held = LETTERS.iter().filter(|&&(_, perm)| self.contains(perm));
        f.pad(&held.map(|&(letter, _)| letter).collect::<String>())
    }
}

/// In the order in which zkCli prints them.
const LETTERS: [(char, Perms); 5] = [
    ('c', Perms::CREATE),
    ('d', Perms::DELETE),
    ('r', Perms::READ),
    ('w', Perms::WRITE),
    ('a', Perms::ADMIN),
];

const SCHEMES: [&str; 6] = ["auth", "digest", "ip", "sasl", "world", "x509"];

fn invalid(detail: String) -> Error {
    Error::new(ErrorKind::InvalidAcl).with_detail(detail)
}

fn split_entries(line: &str) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    for piece in line.split(',') {
        let subject = entries.last_mut().filter(|last| scheme_of(last) == "x509");
        let is_attribute = piece.split(':').next().is_some_and(|head| head.contains('='));
        match subject {
            Some(subject) if subject.ends_with('\\') => subject.extend([",", piece]),
            // keytool prints a space after each comma, but the server compares subjects without.
            Some(subject) if is_attribute => subject.extend([",", piece.trim_start()]),
            _ if piece.trim().is_empty() => {}
            _ => entries.push(piece.into()),
        }
    }
    entries
}

fn parse_entry(text: &str) -> Result<Acl, &'static str> {
    const FORM: &str = "the form is `scheme:id:perms`, as in `world:anyone:r`";
    let (scheme, rest) = text.split_once(':').ok_or(FORM)?;
    let (id, letters) = rest.rsplit_once(':').ok_or(FORM)?;
    let perms = parse_perms(letters)?;
    let entry = match (scheme_of(scheme), id.trim()) {
        (scheme, _) if !scheme.chars().all(fits_a_scheme) => {
            return Err("the scheme is not one word, such as `world` or `x509`");
        }
        (_, id) if holds_an_entry(id) => return Err("entries must be separated by commas"),
        // The server ignores this id, and zkCli users habitually put `user:password` there.
        ("auth", _) => Acl::creator(perms),
        ("sasl" | "x509", "") => return Err("the id is empty"),
        (scheme, id) => Acl::new(perms, scheme.to_owned(), id.to_owned()),
    };
    entry.flaw().map_or(Ok(entry), Err)
}

/// The server's own schemes may be typed in any case. Others are kept as they are.
fn scheme_of(entry: &str) -> &str {
    let given = entry.split(':').next().unwrap_or_default().trim();
    SCHEMES.into_iter().find(|known| known.eq_ignore_ascii_case(given)).unwrap_or(given)
}

/// An `=` shows a piece of an `x509` subject that has come apart from its entry.
fn fits_a_scheme(letter: char) -> bool {
    letter.is_ascii_graphic() && !matches!(letter, '=' | ',')
}

/// Whether an id has swallowed the next entry, which would leave both without effect.
fn holds_an_entry(id: &str) -> bool {
    let mut later_words = id.split([' ', '\t', ';']).skip(1);
    later_words.any(|word| word.contains(':') && SCHEMES.contains(&scheme_of(word)))
}

fn parse_perms(letters: &str) -> Result<Perms, &'static str> {
    letters.trim().chars().try_fold(Perms::NONE, |perms, given| {
        let known = LETTERS.iter().find(|(letter, _)| letter.eq_ignore_ascii_case(&given));
        known.map(|&(_, perm)| perms | perm).ok_or("permissions are letters out of `cdrwa`")
    })
}
