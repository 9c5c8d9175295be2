//! Whether standard input was meant for a command that does not read it.
//!
//! Nothing is read to find out, since the input may as well be meant for a later command.

pub(crate) use system::unread_input;

pub(crate) enum Unread {
    Nothing,
    /// Data, or a pipe that may have been set up for this very command.
    Data,
    /// A pipe that has had nothing written to it yet, and is that of a whole script or login.
    #[cfg(unix)]
    InheritedPipe,
}

#[cfg(unix)]
mod system {
    use std::{
        env,
        fs::{self, File, Metadata},
        io::{self, Seek},
        os::{
            fd::AsFd,
            unix::{
                fs::{FileTypeExt, MetadataExt},
                process::parent_id,
            },
        },
    };

    use nix::poll::{PollFd, PollFlags, poll};

    use super::Unread;

    /// How long the other commands of a pipeline get to write their first byte, or to end.
    const PIPE_WAIT_MILLIS: u16 = 200;

    pub(crate) fn unread_input() -> io::Result<Unread> {
        let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let metadata = stdin.metadata()?;
        // A file that has been read from belongs to a loop or a script around this command.
        if metadata.is_file() && metadata.len() > 0 && stdin.stream_position()? == 0 {
            return Ok(Unread::Data);
        } else if !metadata.file_type().is_fifo() {
            return Ok(Unread::Nothing);
        }
        let mut polled = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
        Ok(match poll(&mut polled, PIPE_WAIT_MILLIS)? {
            0 if is_inherited(&metadata) => Unread::InheritedPipe,
            0 => Unread::Data,
            _ if polled[0].revents().is_some_and(|flags| flags.contains(PollFlags::POLLIN)) => {
                Unread::Data
            }
            _ => Unread::Nothing,
        })
    }

    /// Whether the pipe is surely the caller's own standard input too. Only Linux tells.
    fn is_inherited(pipe: &Metadata) -> bool {
        let callers = caller().and_then(|id| fs::metadata(format!("/proc/{id}/fd/0")).ok());
        callers.is_some_and(|callers| (callers.dev(), callers.ino()) == (pipe.dev(), pipe.ino()))
    }

    /// The process that has started this command. Wrappers such as `sudo` and `timeout` share the
    /// command's pipe, so they are passed over. Their arguments end with ours.
    fn caller() -> Option<u32> {
        let ours = env::args_os().skip(1).map(|word| [word.as_encoded_bytes(), b"\0"].concat());
        let (ours, mut id) = (ours.collect::<Vec<_>>().concat(), parent_id());
        while fs::read(format!("/proc/{id}/cmdline")).ok()?.ends_with(&[b"\0", &*ours].concat()) {
            let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
            id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
        }
        Some(id)
    }
}

#[cfg(windows)]
mod system {
    use std::io;

    use winapi_util::{HandleRef, file};

    use super::Unread;

    /// A pipe cannot be polled here, so only a console and `NUL` are known to hold no data.
    pub(crate) fn unread_input() -> io::Result<Unread> {
        let is_device = file::typ(HandleRef::stdin())?.is_char();
        Ok(if is_device { Unread::Nothing } else { Unread::Data })
    }
}
