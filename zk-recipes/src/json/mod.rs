//! Nodes that hold JSON, as serde types.
//!
//! ```
//! use zk_recipes::json;
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Config {
//!     workers: u32,
//! }
//!
//! # async fn example(client: zk_client::Client) -> zk_recipes::Result<()> {
//! json::set(&client, "/app/config", &Config { workers: 4 }).await?;
//! json::update(&client, "/app/config", |config: &mut Config| config.workers += 1).await?;
//!
//! let mut configs = json::follow::<Config>(&client, "/app/config");
//! loop {
//!     let config = configs.recv().await?;
//!     if let Some(error) = &config.error {
//!         eprintln!("{error}");
//!     }
//!     if let Some(config) = &config.value {
//!         println!("running {} workers", config.workers);
//!     }
//! }
//! # }
//! ```
//!
//! Configuration holds secrets, so no error quotes the data. It gives the cause, the line and the
//! column.

// `nodes` sends the requests. `decode` and `encode` convert, and `reason` words their errors. `edit`
// carries a change over into the stored text, which `container` takes apart and puts together.
mod container;
mod decode;
mod edit;
mod encode;
mod finite;
mod nodes;
mod reason;

pub use decode::parse;
pub use encode::encode;
pub use nodes::{create, follow, get, get_with_stat, set, try_update, update, update_or_create};
pub use reason::ParseError;
