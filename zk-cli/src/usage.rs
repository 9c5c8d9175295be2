//! What the argument parser has to say.

use clap::error::{ContextKind, ContextValue};

use crate::failure::{Exit, Failure};

/// Prints the help that was asked for, or turns a mistake into a failure that quotes no password.
pub(crate) fn explain(mut error: clap::Error) -> Failure {
    if !error.use_stderr() {
        let _a_closed_pipe = error.print();
        return Failure::silent(Exit::Done);
    }
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand, ContextKind::InvalidValue]
    {
        if let Some(ContextValue::String(word)) = error.get(kind)
            && let Some((head, _)) = word.split_once(':')
        {
            error.insert(kind, ContextValue::String(format!("{head}:<hidden>")));
            error.remove(ContextKind::Suggested);
        }
    }
    let text = error.to_string();
    Failure::usage(text.trim_start_matches("error: ").trim_end())
}
