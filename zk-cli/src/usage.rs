//! Parsing a command line, and what the parser has to say.

use std::ffi::OsString;

use clap::{
    Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};

use crate::failure::{Exit, Failure, Result};

/// zkCli's options that have one dash and a long name, and mean what ours with two dashes do.
const ONE_DASH: [&str; 6] =
    ["-server", "-client-configuration", "-add", "-remove", "-members", "-file"];

pub(crate) fn parse<T: Parser>(words: impl IntoIterator<Item: Into<OsString>>) -> Result<T> {
    let typed: Vec<_> = words.into_iter().map(Into::into).collect();
    let words = respell(&typed)?;
    T::try_parse_from(&words).map_err(|mut error| {
        if error.kind() == ErrorKind::UnknownArgument {
            name_as_typed::<T>(&mut error, &typed);
        }
        explain(error)
    })
}

fn respell(typed: &[OsString]) -> Result<Vec<OsString>> {
    let (mut words, mut respelt) = (typed.iter().cloned(), Vec::new());
    while let Some(word) = words.next() {
        match word.to_str() {
            Some(option) if ONE_DASH.contains(&option) => respelt.push(format!("-{option}").into()),
            // `zk` always waits.
            Some("-waitforconnection") => {}
            Some("-timeout") => {
                let millis = words.next().and_then(|millis| millis.to_str()?.parse::<u32>().ok());
                let millis = millis
                    .ok_or_else(|| Failure::usage("'-timeout' takes a number of milliseconds"))?;
                respelt.push(format!("--session-timeout={millis}ms").into());
            }
            Some("--") => respelt.extend([word].into_iter().chain(&mut words)),
            _ => respelt.push(word),
        }
    }
    Ok(respelt)
}

/// The parser names only one letter of a word such as `-force`, and knows nothing of respelling.
/// The word that it means is the last of the shortest line that it refuses in this way.
fn name_as_typed<T: Parser>(error: &mut clap::Error, typed: &[OsString]) {
    let is_refused = |&end: &usize| {
        let refusal = respell(&typed[..=end]).ok().and_then(|words| T::try_parse_from(words).err());
        refusal.is_some_and(|refusal| refusal.kind() == ErrorKind::UnknownArgument)
    };
    let flags = (0..typed.len()).filter(|&end| typed[end].as_encoded_bytes().starts_with(b"-"));
    let is_flag = matches!(error.get(ContextKind::InvalidArg), Some(ContextValue::String(word)) if word.starts_with('-'));
    if let Some(end) = flags.filter(|_| is_flag).find(is_refused) {
        let word = typed[end].to_string_lossy();
        let name = word.split('=').next().unwrap_or_default();
        if error.insert(ContextKind::InvalidArg, ContextValue::String(name.into()))
            != Some(ContextValue::String(name.into()))
        {
            error.remove(ContextKind::Suggested);
        }
    }
}

/// Prints the help that was asked for, or turns a mistake into a failure that quotes no password.
fn explain(mut error: clap::Error) -> Failure {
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

#[cfg(test)]
mod tests {
    #[test]
    fn nothing_is_respelt_after_two_dashes() {
        let typed = ["-server", "--", "-server"].map(Into::into);
        assert_eq!(super::respell(&typed).unwrap(), ["--server", "--", "-server"]);
    }
}
