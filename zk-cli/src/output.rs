//! Data for standard output, and messages and progress for standard error.

use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Stdout, Write},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
pub(crate) use zookeeper_cli::message::{note, report};

use crate::{
    escape,
    failure::{Exit, Failure, Result},
};

const PIPE_BUFFER: usize = 64 << 10;

/// Standard output. It escapes for a terminal, and leaves everything exact for a pipe or a file.
pub(crate) struct Output {
    pub(crate) json: bool,
    is_terminal: bool,
    sink: BufWriter<Stdout>,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        let stdout = io::stdout();
        let is_terminal = stdout.is_terminal();
        // A person wants each line at once, and in its place among the messages.
        let capacity = if is_terminal { 0 } else { PIPE_BUFFER };
        Self { json, is_terminal, sink: BufWriter::with_capacity(capacity, stdout) }
    }

    /// One result: as an object under `--json`, and otherwise as a line.
    pub(crate) fn item(&mut self, text: impl Display, object: impl Serialize) -> Result {
        if self.json { self.object(object) } else { self.line(text) }
    }

    /// A result that only `--json` shows.
    pub(crate) fn receipt(&mut self, object: impl Serialize) -> Result {
        if self.json { self.object(object) } else { Ok(()) }
    }

    pub(crate) fn line(&mut self, text: impl Display) -> Result {
        match self.is_terminal {
            true => writeln!(self.sink, "{}", escape::line(&text.to_string())),
            false => writeln!(self.sink, "{text}"),
        }
        .map_err(write_failure)
    }

    /// Says whose data follows, where there are several.
    pub(crate) fn heading(&mut self, name: impl Display) -> Result {
        self.line(format_args!("==> {name} <=="))
    }

    pub(crate) fn object(&mut self, object: impl Serialize) -> Result {
        let text = serde_json::to_string(&object).map_err(Failure::refused)?;
        self.line(if self.is_terminal { escape::json(&text) } else { text })
    }

    /// A node's data. Only on a terminal, or if more follows, is its last line ended.
    pub(crate) fn data(&mut self, data: &[u8], more_follows: bool) -> Result {
        match self.is_terminal {
            true => self.bytes(escape::block(data).as_bytes())?,
            false => self.bytes(data)?,
        }
        let is_open = data.last().is_some_and(|&last| last != b'\n');
        if is_open && (self.is_terminal || more_follows) { self.line("") } else { Ok(()) }
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> Result {
        self.sink.write_all(bytes).map_err(write_failure)
    }

    pub(crate) fn flush(&mut self) -> Result {
        self.sink.flush().map_err(write_failure)
    }

    /// Progress for a command that prints as it goes, and so needs none on a terminal.
    pub(crate) fn progress(&self, doing: &'static str) -> ProgressBar {
        if self.is_terminal { ProgressBar::hidden() } else { progress(doing) }
    }
}

fn write_failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::silent(Exit::Done),
        _ => Failure::refused(error).at("cannot write the output"),
    }
}

/// Resolves when the reader of the output has gone, which otherwise only the next write would tell.
#[cfg(unix)]
pub(crate) async fn reader_gone() {
    use std::{os::fd::AsFd, sync::LazyLock, thread};

    use nix::{
        errno::Errno,
        poll::{PollFd, PollFlags, PollTimeout, poll},
    };
    use tokio::sync::watch;

    static GONE: LazyLock<watch::Sender<bool>> = LazyLock::new(|| {
        thread::spawn(|| {
            let stdout = io::stdout();
            let mut polled = [PollFd::new(stdout.as_fd(), PollFlags::empty())];
            while poll(&mut polled, PollTimeout::NONE) == Err(Errno::EINTR) {}
            let closed = PollFlags::POLLERR | PollFlags::POLLHUP;
            GONE.send_replace(polled[0].revents().is_some_and(|flags| flags.intersects(closed)));
        });
        watch::Sender::new(false)
    });
    let _ = GONE.subscribe().wait_for(|&gone| gone).await;
}

/// A pipe cannot be polled here, so it is left to the next write.
#[cfg(windows)]
pub(crate) async fn reader_gone() {
    std::future::pending().await
}

/// A count of nodes, drawn only if standard error is a terminal, and cleared when dropped.
pub(crate) fn progress(doing: &'static str) -> ProgressBar {
    progress_in(doing, "nodes")
}

pub(crate) fn progress_in(doing: &'static str, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg}: {human_pos} {prefix}, {elapsed}");
    ProgressBar::no_length()
        .with_style(style.expect("the template is valid"))
        .with_message(doing)
        .with_prefix(unit)
        .with_finish(ProgressFinish::AndClear)
}

/// `1 node`, or `2 nodes`.
pub(crate) fn nodes(count: u64) -> String {
    format!("{count} node{}", if count == 1 { "" } else { "s" })
}
