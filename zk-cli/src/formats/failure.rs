//! How a command fails, and the exit code that says so.

use std::fmt::Display;

use zk_client::ErrorKind;

use crate::message::report;

/// The outcome of a command, or of a part of one.
pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// The exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// An early end that is no fault, as when the reader of the output has gone.
    Done,
    /// The servers or a check have refused.
    Refused,
    /// The command line is wrong.
    Usage,
    /// There is no session.
    CannotConnect,
    /// A login or an ACL has refused.
    NotAuthorised,
    /// A write may or may not have been applied.
    OutcomeUnknown,
    /// Another program's code, passed on.
    Passed(u8),
}

/// Why a command ends early.
#[derive(Debug)]
pub struct Failure {
    /// What the program exits with.
    pub exit: Exit,
    /// What to tell the user, unless that has been done.
    pub message: Option<String>,
    /// The kind of the client's error, if it was one.
    pub kind: Option<ErrorKind>,
}

impl Failure {
    /// A failure with this code and message.
    pub fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, message: Some(message.to_string()), kind: None }
    }

    /// A failure with [`Exit::Refused`].
    pub fn refused(message: impl Display) -> Self {
        Self::new(Exit::Refused, message)
    }

    /// A failure with [`Exit::Usage`].
    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// The refusal of a command that relies on what only Unix has.
    pub fn needs_unix(command: &str, feature: &str) -> Self {
        Self::usage(format!("`zk {command}` relies on the {feature} of Unix; run it under WSL"))
    }

    /// A failure that prints nothing.
    pub fn silent(exit: Exit) -> Self {
        Self { exit, message: None, kind: None }
    }

    /// Says where it happened, in front of the message.
    pub fn at(self, place: impl Display) -> Self {
        Self { message: self.message.map(|message| format!("{place}: {message}")), ..self }
    }

    /// Says what to do about it, behind the message.
    pub fn advise(self, advice: impl Display) -> Self {
        Self { message: self.message.map(|message| format!("{message}; {advice}")), ..self }
    }

    /// Whether it is an error of the client of this kind.
    pub fn is(&self, kind: ErrorKind) -> bool {
        self.kind == Some(kind)
    }

    /// Whether it is a refusal that leaves the session in order.
    pub fn is_about_a_node(&self) -> bool {
        self.exit == Exit::Refused || self.is(ErrorKind::NoAuth)
    }

    /// The number to exit with.
    pub fn code(&self) -> u8 {
        match self.exit {
            Exit::Done => 0,
            Exit::Refused => 1,
            Exit::Usage => 2,
            Exit::CannotConnect => 3,
            Exit::NotAuthorised => 4,
            Exit::OutcomeUnknown => 5,
            Exit::Passed(code) => code,
        }
    }
}

/// For a command that goes on after a failure. Each is reported, and the first gives the exit code.
#[derive(Debug, Default)]
pub struct Failures(Option<Exit>);

impl Failures {
    /// Reports a failure, and goes on.
    pub fn add(&mut self, failure: Failure) {
        report(&failure);
        self.0.get_or_insert(failure.exit);
    }

    /// Takes a failure that is about one node, and hands back any other.
    pub fn pass_over(&mut self, outcome: Result) -> Result {
        match outcome {
            Err(failure) if failure.is_about_a_node() => self.add(failure),
            outcome => return outcome,
        }
        Ok(())
    }

    /// Fails with the first code, if there was a failure.
    pub fn finish(self) -> Result {
        self.0.map_or(Ok(()), |exit| Err(Failure::silent(exit)))
    }
}

impl From<zk_client::Error> for Failure {
    fn from(error: zk_client::Error) -> Self {
        use ErrorKind::*;
        let failure = |exit| Self { kind: Some(error.kind()), ..Self::new(exit, &error) };
        let exit = match error.kind() {
            InvalidPath | InvalidConfig => Exit::Usage,
            ConnectFailed | NotSent | SessionExpired | Closed => Exit::CannotConnect,
            NoAuth | AuthFailed => Exit::NotAuthorised,
            OutcomeUnknown | Malformed => Exit::OutcomeUnknown,
            // Our own checks of an ACL come before there is a path. A server gives no reason.
            InvalidAcl if error.path().is_some() => {
                let advice = "`auth` needs a login, and other schemes must be known to the server";
                return failure(Exit::Refused).advise(advice);
            }
            ReplyTooLarge => return failure(Exit::Refused).advise("--max-reply raises the limit"),
            _ => Exit::Refused,
        };
        failure(exit)
    }
}

impl From<zk_recipes::Error> for Failure {
    fn from(error: zk_recipes::Error) -> Self {
        match error {
            zk_recipes::Error::Client(error) => error.into(),
            other => Self::refused(other),
        }
    }
}
