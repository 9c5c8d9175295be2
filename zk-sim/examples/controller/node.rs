//! One machine of the cluster. It is a worker, and stands for controller.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use tokio::task::JoinSet;
use zk_recipes::{Result, RetryingClient, json};
use zk_tokio::{Client, ErrorKind};

use crate::layout::{ASSIGNMENT, Assignment, SETTINGS, Settings};
use crate::{controller, worker};

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) client: Client,
    pub(crate) name: String,
    pub(crate) storage: Arc<dyn Storage>,
    /// The mistake that the simulator is to catch: working on until the registration is lost.
    pub(crate) ignores_doubt: bool,
}

/// The world outside ZooKeeper. It has no fencing, so two writers would damage a partition.
pub(crate) trait Storage: Send + Sync {
    fn open(&self, partition: usize) -> Box<dyn Writer>;
    fn log(&self, event: &'static str);
}

pub(crate) trait Writer: Send {
    fn write(&mut self);
}

impl Node {
    /// Runs until it is dropped, or meets an error that no wait can mend.
    pub(crate) async fn run(self) -> Result<()> {
        self.create_if_missing(SETTINGS, &Settings::default()).await?;
        self.create_if_missing(ASSIGNMENT, &Assignment::new()).await?;
        let mut roles = JoinSet::new();
        roles.spawn(controller::run(self.clone()));
        roles.spawn(worker::run(self));
        roles.join_next().await.expect("two were spawned").expect("no role panics")
    }

    async fn create_if_missing(
        &self,
        path: &str,
        value: &(impl Serialize + DeserializeOwned),
    ) -> Result<()> {
        while let Err(error) = json::create(&self.client, path, value).await {
            if error.client_kind() == Some(ErrorKind::NodeExists) {
                break;
            }
            RetryingClient::new(&self.client).recover(error).await?;
        }
        Ok(())
    }
}
