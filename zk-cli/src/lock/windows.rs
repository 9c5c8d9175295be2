//! The refusal of `zk lock` on Windows.
//!
//! A lock is only safe if its command, and all that the command starts, can be stopped in time.

use std::ffi::OsString;

use clap::Args;

use crate::{
    context::Context,
    failure::{Failure, Result},
};

/// Run a command while holding a lock (not on Windows)
#[derive(Args)]
pub(crate) struct Lock {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

impl Lock {
    pub(crate) async fn run(self, _: &mut Context) -> Result {
        Err(Failure::needs_unix("lock", "process groups and signals"))
    }
}
