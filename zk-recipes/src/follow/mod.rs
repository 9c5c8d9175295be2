//! Following one node. `latest` gives its bytes, and `parsed` what a parser makes of them.

mod latest;
mod parsed;

pub use latest::{Follow, Latest, follow};
pub use parsed::{FollowWith, LastGood, follow_with};
