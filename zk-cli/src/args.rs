//! The command line as a whole.

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use crate::{commands::Command, failure::Result, options::Options, serve::Serve, usage};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 refused, 2 usage, 3 cannot connect, \
                          4 not authorised, 5 outcome unknown.";

/// A command line for ZooKeeper. Without a command, it starts the shell.
#[derive(Parser)]
#[command(name = "zk", version, after_help = EXIT_CODES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) program: Option<Program>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(Subcommand)]
pub(crate) enum Program {
    #[command(flatten)]
    Command(Box<Command>),
    /// Run commands in one session, with cd, history and completion
    Shell,
    Serve(Serve),
    /// Print a completion script for your shell
    Completions {
        shell: clap_complete::Shell,
    },
    /// Started by `lock`
    #[cfg(unix)]
    #[command(hide = true, name = crate::lock::WATCHDOG)]
    Watchdog,
}

impl Cli {
    pub(crate) fn read(words: impl IntoIterator<Item = OsString>) -> Result<Self> {
        usage::parse(words)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use clap::CommandFactory;

    use super::*;

    fn options(line: &str) -> Options {
        Cli::read(line.split(' ').map(Into::into)).unwrap().options
    }

    #[test]
    fn the_definitions_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn the_server_is_zk_hosts_or_else_localhost() {
        let command = Cli::command();
        let server = command.get_arguments().find(|arg| arg.get_id() == "server").unwrap();
        assert_eq!(server.get_env().unwrap(), "ZK_HOSTS");
        assert_eq!(server.get_default_values(), ["localhost:2181"]);
    }

    #[test]
    fn options_stand_before_or_after_the_command() {
        for line in ["zk --server a --timeout 3s ls /", "zk ls / --server a --timeout 3s"] {
            let options = options(line);
            assert_eq!((&*options.server, options.timeout), ("a", Duration::from_secs(3)));
        }
    }

    #[test]
    fn zkcli_options_are_translated_up_to_two_dashes() {
        let options = options("zk -server a -timeout 2500 lock /l -- job -server b");
        assert_eq!((&*options.server, options.session_timeout), ("a", Duration::from_millis(2500)));
    }
}
