//! Reading the user's files.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Read},
    iter,
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, error::Category};

use crate::{
    failure::{Exit, Failure, Result},
    output::note,
};

/// A file, or standard input for `-`.
pub(crate) struct Source {
    name: String,
    size: Option<u64>,
    reader: Box<dyn Read>,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let name = if path == Path::new("-") { Path::new("standard input") } else { path };
        Self::open_as(path, name.display().to_string())
    }

    pub(crate) fn open_as(path: &Path, name: String) -> Result<Self> {
        if path == Path::new("-") {
            if io::stdin().is_terminal() {
                note("reading standard input; Ctrl-D ends it");
            }
            return Ok(Self { name, size: None, reader: Box::new(UntilEnd(Some(io::stdin()))) });
        }
        let file = File::open(path).map_err(|error| Failure::usage(error).at(&name))?;
        let size = file.metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
        Ok(Self { name, size, reader: Box::new(file) })
    }

    /// Refuses a larger file at once, and a longer stream when it gets there.
    pub(crate) fn limited(self, limit: u64) -> Result<Self> {
        if self.size.is_some_and(|size| size > limit) {
            return Err(Failure::refused(too_large(limit)).at(self.name));
        }
        Ok(Self { reader: Box::new(Limited { inner: self.reader, limit, read: 0 }), ..self })
    }

    pub(crate) fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader.read_to_end(&mut bytes).map_err(|e| Failure::refused(e).at(self.name))?;
        Ok(bytes)
    }

    /// As UTF-8, which it is unless a byte-order mark says otherwise.
    fn text(self) -> Text {
        let mut decoder = DecodeReaderBytesBuilder::new();
        BufReader::new(Box::new(decoder.utf8_passthru(true).strip_bom(true).build(self.reader)))
    }

    /// Its lines with their numbers, whichever of the three line ends it has.
    pub(crate) fn lines(self, longest: u64) -> impl Iterator<Item = (u64, io::Result<String>)> {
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

    pub(crate) fn records(self, largest_record: u64) -> Records {
        let (name, layout) = (self.name.clone(), Layout::Unknown);
        Records {
            name,
            text: Counted { inner: self.text(), line: 1 },
            start: 1,
            largest_record,
            layout,
        }
    }
}

type Text = BufReader<Box<dyn Read>>;

/// JSON objects, one after the other or in one array, laid out in any way. One is in memory at a
/// time.
pub(crate) struct Records {
    name: String,
    text: Counted,
    /// The line on which the latest record starts.
    start: u64,
    largest_record: u64,
    layout: Layout,
}

#[derive(Clone, Copy)]
enum Layout {
    Unknown,
    Sequence,
    Array,
    Ended,
}

impl Records {
    pub(crate) fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if !self.seek().map_err(|error| self.blame(Failure::refused(error)))? {
            return Ok(None);
        }
        let record = Limited { inner: &mut self.text, limit: self.largest_record, read: 0 };
        T::deserialize(&mut Deserializer::from_reader(record)).map(Some).map_err(|error| {
            let text = error.to_string();
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            let cause = if error.classify() == Category::Eof { CUT_SHORT } else { cause };
            self.blame(Failure::refused(match self.text.line {
                line if line > self.start => format!("{cause} (found on line {line})"),
                _ => cause.to_owned(),
            }))
        })
    }

    /// The file, and the line of the latest record.
    pub(crate) fn place(&self) -> String {
        format!("{}, line {}", self.name, self.start)
    }

    pub(crate) fn blame(&self, failure: Failure) -> Failure {
        Failure { exit: Exit::Refused, ..failure }.at(self.place())
    }

    /// Goes to the start of the next object, if there is one.
    fn seek(&mut self) -> io::Result<bool> {
        let mut separated = false;
        loop {
            let next = self.skip_space()?;
            self.layout = match (self.layout, next) {
                (Layout::Unknown | Layout::Sequence, Some(b'{')) => {
                    self.layout = Layout::Sequence;
                    return Ok(true);
                }
                (Layout::Array, Some(b'{')) if separated => return Ok(true),
                (Layout::Unknown, Some(b'[')) => Layout::Array,
                (Layout::Array, Some(b',')) if !separated => Layout::Array,
                (Layout::Array, Some(b']')) => Layout::Ended,
                (Layout::Array, None) => return Err(io::Error::other(CUT_SHORT)),
                (_, None) => return Ok(false),
                (Layout::Ended, _) => return Err(io::Error::other("text follows the array")),
                (Layout::Array, _) if !separated => {
                    return Err(io::Error::other("expected `,` or `]`"));
                }
                _ => return Err(io::Error::other("expected a JSON object")),
            };
            self.text.inner.consume(1);
            separated = true;
        }
    }

    fn skip_space(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.text.inner.fill_buf()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.text.read_exact(&mut [0])?,
                None => return Ok(None),
                next => {
                    self.start = self.text.line;
                    return Ok(next);
                }
            }
        }
    }
}

const CUT_SHORT: &str = "the file is cut short";

/// Knows the line that it has come to.
struct Counted {
    inner: Text,
    line: u64,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.line += buffer[..count].iter().filter(|&&byte| byte == b'\n').count() as u64;
        Ok(count)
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
struct Limited<R> {
    inner: R,
    limit: u64,
    read: u64,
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
