//! Asking a server a four-letter word.

use std::time::Duration;

use tokio::time::timeout;
use zk_tokio::{Config, Host, Tokio, four_letter_word};

use crate::{
    failure::{Exit, Failure, Result},
    options::Options,
};

/// The sentences with which servers decline to answer.
const NOT_WHITELISTED: &str = "is not executed because it is not in the whitelist.";
const NOT_SERVING: &str = "This ZooKeeper instance is not currently serving requests";

/// What it takes to ask any server. It can be moved into a task, to ask many at once.
#[derive(Clone)]
pub(crate) struct Asker {
    runtime: Tokio,
    config: Config,
    time_limit: Duration,
}

impl Asker {
    pub(crate) fn new(options: &Options) -> Result<Self> {
        let config = options.transport(options.servers()?.hosts())?;
        Ok(Self { runtime: Tokio::current()?, config, time_limit: options.timeout })
    }

    /// Waits no longer than this.
    pub(crate) fn within(self, time_limit: Duration) -> Self {
        Self { time_limit: time_limit.min(self.time_limit), ..self }
    }

    /// The answer. A server that declines or stays silent is a failure.
    pub(crate) async fn ask(&self, host: &Host, word: [u8; 4]) -> Result<String> {
        let unreachable = |why: &str| Failure::new(Exit::CannotConnect, why);
        let asking = four_letter_word(self.runtime.clone(), &self.config, host, &word);
        let answer = match timeout(self.time_limit, asking).await {
            Ok(answer) => answer.map_err(|error| unreachable(&error.to_string()))?,
            Err(_) => return Err(unreachable("no answer in time")),
        };
        let word = word.escape_ascii();
        if answer.is_empty() {
            Err(unreachable(&format!(
                "it hung up without an answer; it may expect TLS, or not know `{word}`"
            )))
        } else if answer.trim_end() == format!("{word} {NOT_WHITELISTED}") {
            Err(Failure::refused(format!(
                "it does not allow `{word}`; add that to 4lw.commands.whitelist in its zoo.cfg"
            )))
        } else if answer.starts_with(NOT_SERVING) {
            Err(unreachable("it is not serving requests"))
        } else {
            Ok(answer)
        }
    }
}
