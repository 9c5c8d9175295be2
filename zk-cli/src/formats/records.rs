//! Files of JSON objects.

use std::{
    cell::Cell,
    fmt,
    io::{self, BufRead, BufReader, Chain, Cursor, Read},
    mem,
    rc::Rc,
};

use json_comments::StripComments;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, error::Category};

use crate::{
    escape,
    failure::{Exit, Failure, Result},
    input::{Input, Limited, Text},
};

const CUT_SHORT: &str = "the file is cut short";
/// How the files in a server's data directory start, which users take for backups.
const SERVERS_FILES: [(&[u8], &str); 3] = [
    (b"ZKSN", "a server's snapshot"),
    (b"\x82SNAPPY", "a server's compressed snapshot"),
    (b"ZKLG", "a server's transaction log"),
];

/// JSON objects, one after the other or in one array, laid out in any way and with comments. One
/// is in memory at a time.
pub struct Records {
    name: String,
    /// It never holds more than one line, so that `position` is that of the parser.
    text: BufReader<StripComments<Counted>>,
    position: Rc<Cell<Position>>,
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
    /// Takes the limits in bytes. That on the file also holds once it is unpacked.
    pub fn open(input: Input, largest_file: u64, largest_record: u64) -> Result<Self> {
        let name = input.name().to_owned();
        let mut inner = input.limited(largest_file)?.unpacked()?.limited(largest_file)?.text();
        let mut start = Vec::new();
        (&mut inner)
            .take(8)
            .read_to_end(&mut start)
            .map_err(|error| Failure::refused(error).at(&name))?;
        if let Some((_, what)) = SERVERS_FILES.iter().find(|(magic, _)| start.starts_with(magic)) {
            let advice = "start a server on its directory, and run `zk export` against that";
            return Err(Failure::refused(format!("it is {what}, and not JSON"))
                .advise(advice)
                .at(name));
        }
        let position = Rc::new(Cell::new(Position { line: 1, previous: None }));
        let counted = Counted {
            inner: Cursor::new(start).chain(inner),
            position: position.clone(),
            has_ended_line: false,
        };
        let text = BufReader::new(StripComments::new(counted));
        Ok(Self { name, text, position, start: 1, largest_record, layout: Layout::Unknown })
    }

    pub(crate) fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if !self.seek().map_err(|error| self.explain(error))? {
            return Ok(None);
        }
        // A record that is already whole in the buffer parses many times faster there.
        let mut buffered = Deserializer::from_slice(self.text.buffer()).into_iter();
        if let (Some(Ok(record)), length) = (buffered.next(), buffered.byte_offset())
            && length as u64 <= self.largest_record
        {
            self.text.consume(length);
            return Ok(Some(record));
        }
        let record = Limited::new(&mut self.text, self.largest_record);
        T::deserialize(&mut Deserializer::from_reader(record)).map(Some).map_err(|error| {
            let text = error.to_string();
            match error.classify() {
                Category::Io => self.explain(error.into()),
                Category::Eof => self.refuse(CUT_SHORT),
                _ => self.refuse(text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause)),
            }
        })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The line of the latest record.
    pub(crate) fn line(&self) -> u64 {
        self.start
    }

    /// The file, and the line of the latest record.
    pub(crate) fn place(&self) -> String {
        format!("{}, line {}", self.name, self.start)
    }

    pub(crate) fn blame(&self, failure: Failure) -> Failure {
        Failure { exit: Exit::Refused, ..failure }.at(self.place())
    }

    /// The reader of comments gives no reason with its errors.
    fn explain(&mut self, error: io::Error) -> Failure {
        match (error.kind(), error.get_ref(), self.position.get().previous) {
            (io::ErrorKind::InvalidData, None, Some(_)) => {
                // It has failed on a whole line, before the parser saw the record that starts there.
                self.start = self.position.get().line;
                self.refuse("a `/` stands outside a string")
            }
            (io::ErrorKind::InvalidData, None, None) | (io::ErrorKind::UnexpectedEof, ..) => {
                self.refuse(CUT_SHORT)
            }
            _ => self.refuse(&error.to_string()),
        }
    }

    /// The parser's causes quote an unknown key as it stands.
    fn refuse(&self, cause: &str) -> Failure {
        let cause = escape::line(cause);
        self.blame(Failure::refused(match self.position.get().line {
            line if line > self.start => format!("{cause} (found on line {line})"),
            _ => cause,
        }))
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
                (_, Some(other)) => {
                    let flaw =
                        format!("expected a JSON object, and found '{}'", other.escape_ascii());
                    return Err(io::Error::other(flaw));
                }
            };
            self.text.consume(1);
            separated = true;
        }
    }

    fn skip_space(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.text.fill_buf()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.text.consume(1),
                None => return Ok(None),
                next => {
                    self.start = self.position.get().line;
                    return Ok(next);
                }
            }
        }
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").field("place", &self.place()).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
struct Position {
    line: u64,
    /// The latest byte, or `None` at either end of the file.
    previous: Option<u8>,
}

/// Gives at most one line in each read, and counts the lines. It turns a carriage return into a line
/// feed, so that it too ends a comment.
struct Counted {
    inner: Chain<Cursor<Vec<u8>>, Text>,
    position: Rc<Cell<Position>>,
    has_ended_line: bool,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Position { line, previous } = self.position.get();
        let line = line + u64::from(mem::take(&mut self.has_ended_line));
        self.position.set(Position { line, previous });
        let available = self.inner.fill_buf()?;
        // The parser gets the first byte of other text alone, and so refuses that text as not being
        // JSON before the reader of comments can stumble over a slash in it.
        let is_other_text =
            previous.is_none_or(|byte| byte.is_ascii_whitespace()) && !available.starts_with(b"{");
        let most = if is_other_text { buffer.len().min(1) } else { buffer.len() };
        let available = &available[..available.len().min(most)];
        let line_end = available.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
        let part = line_end.map_or(available, |end| &available[..=end]);
        let count = part.len();
        buffer[..count].copy_from_slice(part);
        if let Some(end) = line_end {
            buffer[end] = b'\n';
            self.has_ended_line = !(part == b"\n" && previous == Some(b'\r'));
        }
        self.position.set(Position { line, previous: part.last().copied() });
        self.inner.consume(count);
        Ok(count)
    }
}
