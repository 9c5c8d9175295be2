//! Reading the user's files.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Read},
    iter,
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{
    failure::{Failure, Result},
    message::note,
};

/// A file, or standard input for `-`.
pub struct Input {
    name: String,
    size: Option<u64>,
    reader: Box<dyn Read>,
}

pub(crate) type Text = BufReader<Box<dyn Read>>;

impl Input {
    /// Takes any stream, and what messages are to call it.
    pub fn new(name: String, reader: impl Read + 'static) -> Self {
        Self { name, size: None, reader: Box::new(reader) }
    }

    /// Opens a file that the user has named.
    pub fn open(path: &Path) -> Result<Self> {
        let name = if path == Path::new("-") { Path::new("standard input") } else { path };
        Self::open_as(path, name.display().to_string())
    }

    /// Like [`open`](Self::open), with another name for messages.
    pub fn open_as(path: &Path, name: String) -> Result<Self> {
        if path != Path::new("-") {
            return Self::open_file_as(path, name);
        } else if io::stdin().is_terminal() {
            let key = if cfg!(windows) { "Ctrl-Z" } else { "Ctrl-D" };
            note(format_args!("reading standard input; {key} ends it"));
        }
        Ok(Self::new(name, UntilEnd(Some(io::stdin()))))
    }

    /// Opens a file that the user has not named, so that `-` is a name like any other.
    pub fn open_file(path: &Path) -> Result<Self> {
        Self::open_file_as(path, path.display().to_string())
    }

    fn open_file_as(path: &Path, name: String) -> Result<Self> {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?, file)));
        let (metadata, file) = opened.map_err(|error| Failure::usage(error).at(&name))?;
        if metadata.is_dir() {
            return Err(Failure::usage("it is a directory").at(name));
        }
        Ok(Self {
            name,
            size: metadata.is_file().then_some(metadata.len()),
            reader: Box::new(file),
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Without its gzip compression, if it has that.
    pub(crate) fn unpacked(self) -> Result<Self> {
        let flaw = match niffler::get_reader(self.reader) {
            Ok((reader, _)) => return Ok(Self { name: self.name, size: None, reader }),
            Err(niffler::Error::FileTooShort) => "it is empty, or holds only a few bytes".into(),
            Err(niffler::Error::FeatureDisabled) => {
                "it is compressed, and not by gzip; unpack it into a pipe".into()
            }
            Err(niffler::Error::IOError(error)) => error.to_string(),
        };
        Err(Failure::refused(flaw).at(self.name))
    }

    /// Refuses a larger file at once, and a longer stream when it gets there.
    pub fn limited(self, limit: u64) -> Result<Self> {
        if self.size.is_some_and(|size| size > limit) {
            return Err(Failure::refused(too_large(limit)).at(self.name));
        }
        Ok(Self { reader: Box::new(Limited::new(self.reader, limit)), ..self })
    }

    /// Reads all of it.
    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader.read_to_end(&mut bytes).map_err(|e| Failure::refused(e).at(self.name))?;
        Ok(bytes)
    }

    /// As UTF-8, which it is unless a byte-order mark says otherwise.
    pub(crate) fn text(self) -> Text {
        let mut decoder = DecodeReaderBytesBuilder::new();
        BufReader::new(Box::new(decoder.utf8_passthru(true).strip_bom(true).build(self.reader)))
    }

    /// Reads all of it as text.
    pub fn string(self) -> Result<String> {
        let name = self.name.clone();
        io::read_to_string(self.text()).map_err(|error| Failure::refused(error).at(name))
    }

    /// Its lines with their numbers, whichever of the three line ends it has.
    pub fn lines(self, longest: u64) -> impl Iterator<Item = (u64, io::Result<String>)> {
        let mut text = self.text();
        let lines = iter::from_fn(move || {
            let mut limited = (&mut text).take(longest);
            let line = (&mut limited).lines().next()?;
            Some(if limited.limit() == 0 {
                Err(io::Error::other(too_large(longest)))
            } else {
                line
            })
        });
        let lines = lines.flat_map(|line| match line {
            Ok(line) => line.split('\r').map(|part| Ok(part.to_owned())).collect(),
            Err(error) => vec![Err(error)],
        });
        (1..).zip(lines)
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("name", &self.name).finish_non_exhaustive()
    }
}

/// A terminal goes on after Ctrl-D, so each layer that looked for the end would need another.
struct UntilEnd(Option<io::Stdin>);

impl Read for UntilEnd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.as_mut().map_or(Ok(0), |stdin| stdin.read(buffer))?;
        self.0.take_if(|_| count == 0 && !buffer.is_empty());
        Ok(count)
    }
}

/// Fails at its limit, where [`Read::take`] would feign the end.
pub(crate) struct Limited<R> {
    inner: R,
    limit: u64,
    read: u64,
}

impl<R> Limited<R> {
    pub(crate) fn new(inner: R, limit: u64) -> Self {
        Self { inner, limit, read: 0 }
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.read += count as u64;
        if self.read > self.limit {
            Err(io::Error::other(too_large(self.limit)))
        } else {
            Ok(count)
        }
    }
}

fn too_large(limit: u64) -> String {
    format!("it is too large: the limit is {limit} bytes")
}
