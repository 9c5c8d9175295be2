//! Credentials as users write them. No message quotes one.

use crate::{
    failure::{Failure, Result},
    input::Input,
};

const LARGEST_FILE: u64 = 1 << 20;
const FORM: &str =
    "a credential is `digest:USER:PASSWORD`, `sasl:USER:PASSWORD` or `SCHEME:SECRET`";

/// The scheme of a credential, and the rest of it.
pub fn split(text: &str) -> Result<(&str, &str)> {
    let (scheme, secret) = text.split_once(':').ok_or_else(|| Failure::usage(FORM))?;
    let scheme = scheme.trim();
    let is_name = scheme.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if !is_name || scheme.is_empty() || secret.is_empty() {
        return Err(Failure::usage(FORM));
    }
    Ok((scheme, secret))
}

/// Gives each credential of a file to `parse`. A line holds one. Blank lines, `#` comments and the
/// spaces around a line do not count.
pub fn read_file<T>(input: Input, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
    let (name, mut credentials) = (input.name().to_owned(), Vec::new());
    for (number, line) in input.limited(LARGEST_FILE)?.lines(LARGEST_FILE) {
        let locate = |failure: Failure| failure.at(format_args!("{name}, line {number}"));
        let line = line.map_err(|error| locate(Failure::usage(error)))?;
        if !line.trim().is_empty() && !line.trim_start().starts_with('#') {
            credentials.push(unquote(line.trim()).and_then(&parse).map_err(locate)?);
        }
    }
    match credentials.is_empty() {
        true => Err(Failure::usage("it holds no credential").at(name)),
        false => Ok(credentials),
    }
}

/// A `#` after a space could start a comment or be part of the secret, so it needs quotes.
fn unquote(line: &str) -> Result<&str> {
    let has_comment = line.split_whitespace().any(|word| word.starts_with('#'));
    match line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(credential) => Ok(credential),
        None if has_comment => Err(Failure::usage(
            "a `#` follows a space; put a comment on a line of its own or, if the `#` is part of \
             the secret, the whole line in double quotes",
        )),
        None => Ok(line),
    }
}
