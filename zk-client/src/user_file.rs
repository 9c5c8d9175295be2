//! Reading the files that settings name.

use std::{
    fmt::{self, Display},
    fs::File,
    io::{self, Read},
    path::Path,
};

use zk_proto::{Error, ErrorKind};

/// Far above any bundle of certificates. It keeps a wrong path from filling the memory.
const LARGEST_FILE: u64 = 16 << 20;

pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    match bytes.len() as u64 > LARGEST_FILE {
        true => Err(io::Error::other(format!("it is larger than {LARGEST_FILE} bytes"))),
        false => Ok(bytes),
    }
}

/// The file as UTF-8, which it is unless a byte-order mark says otherwise, with `\n` for each line
/// end. What cannot be decoded becomes U+FFFD, so that it does no harm in a comment.
#[cfg(feature = "key-stores")]
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Refuses a part of [`read_text`]'s result that could not be decoded.
#[cfg(feature = "key-stores")]
pub(crate) fn check_decoded(text: &str) -> Result<(), &'static str> {
    match text.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        true => Err("it is not UTF-8 text; save the file as UTF-8"),
        false => Ok(()),
    }
}

/// Puts `place` before the message of an error, and keeps its kind and the error itself.
pub(crate) fn locate(place: impl Display, error: io::Error) -> io::Error {
    let (kind, message) = (error.kind(), format!("{place}: {error}"));
    io::Error::new(kind, Located { message, source: original(error) })
}

/// An `InvalidConfig` with this error's message. Its source is the error as the system gave it.
pub(crate) fn invalid_config(error: io::Error) -> Error {
    let message = error.to_string();
    Error::new(ErrorKind::InvalidConfig).with_source(original(error)).with_detail(message)
}

fn original(error: io::Error) -> io::Error {
    error.downcast::<Located>().map_or_else(|error| error, |located| located.source)
}

#[derive(Debug)]
struct Located {
    message: String,
    source: io::Error,
}

impl Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Located {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.source)
    }
}
