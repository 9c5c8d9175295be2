//! Where the password of a store or key comes from.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use zk_proto::Result;

use crate::user_file;

/// The password of a key store, a trust store or an encrypted key. Needs the `key-stores` feature.
///
/// A string converts into it. It appears in no error, log or `Debug` output.
#[derive(Clone)]
pub struct Password(Source);

impl Password {
    /// The text of this file, without the line end. It is read again for each connection, so that
    /// it can be rotated together with its store.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    /// Reads the file at once and never again, which suits a pipe.
    pub fn read_now(self) -> Result<Self> {
        self.read().map(Self::from).map_err(user_file::invalid_config)
    }

    pub(super) fn read(&self) -> io::Result<String> {
        match &self.0 {
            Source::Text(text) => Ok(text.clone()),
            // The path is left out, since it may by mistake be the password itself.
            Source::File(path) => {
                read_line(path).map_err(|error| user_file::locate("the password file", error))
            }
        }
    }
}

impl From<String> for Password {
    fn from(text: String) -> Self {
        Self(Source::Text(text))
    }
}

impl From<&str> for Password {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Password").finish_non_exhaustive()
    }
}

#[derive(Clone)]
enum Source {
    Text(String),
    File(PathBuf),
}

fn read_line(path: &Path) -> io::Result<String> {
    let invalid = |flaw| io::Error::new(io::ErrorKind::InvalidData, flaw);
    let text = user_file::read_text(path)?;
    user_file::check_decoded(&text).map_err(invalid)?;
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    match (lines.next(), lines.next()) {
        (line, None) => Ok(line.unwrap_or_default().to_owned()),
        _ => Err(invalid("it has more than one line")),
    }
}
