//! The option that makes a write conditional.

use clap::Args;

#[derive(Args, Default)]
pub(super) struct Expected {
    /// Only if the node has this version (for setacl, its aversion); -1 is any
    #[arg(short, long, alias = "if-version", allow_negative_numbers = true)]
    version: Option<i32>,
}

impl Expected {
    /// Takes the version from where zkCli up to 3.4 had it, after the other arguments.
    pub(super) fn or(self, last_argument: Option<i32>) -> Self {
        Self { version: self.version.or(last_argument) }
    }

    pub(super) fn get(&self) -> Option<i32> {
        self.version.filter(|&version| version != -1)
    }
}
