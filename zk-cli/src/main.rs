//! `zk`, a command line for ZooKeeper. `docs/cli.md` is its manual.

#![deny(unsafe_code)]

mod ancestors;
mod args;
mod background;
mod bulk;
mod commands;
mod context;
mod four_letter;
mod java;
mod lock;
mod login;
mod open_nodes;
mod options;
mod output;
mod quota;
mod serve;
mod servers;
mod session;
mod shell;
mod signals;
mod tls_options;
mod transfer;
mod unread_input;
mod usage;

use std::{env, process::ExitCode};

use clap::CommandFactory;
use zookeeper_cli::{answers, credentials, escape, failure, input, json, path};

use crate::{
    args::{Cli, Program},
    context::Context,
    failure::Result,
};

fn main() -> ExitCode {
    let outcome = Cli::read(env::args_os()).and_then(run).inspect_err(output::report);
    ExitCode::from(outcome.map_or_else(|failure| failure.code(), |()| 0))
}

fn run(Cli { options, program }: Cli) -> Result {
    let mut cx = Context::new(options);
    let outcome = match program {
        #[cfg(unix)]
        Some(Program::Watchdog) => lock::run_watchdog(),
        Some(Program::Serve(serve)) => serve.run(&mut cx.out),
        Some(Program::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "zk", &mut script);
            cx.out.bytes(&script)
        }
        Some(Program::Command(command)) => {
            cx.with_session(|cx, runtime| runtime.block_on(command.run(cx)))
        }
        Some(Program::Shell) | None => cx.with_session(shell::run),
    };
    let flushed = cx.out.flush();
    outcome.and(flushed)
}
