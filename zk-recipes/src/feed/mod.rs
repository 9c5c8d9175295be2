//! Every value, once and in order.

mod handle;
mod layout;
mod position;
mod publish;
mod subscribe;

pub use handle::Feed;
pub use position::{InvalidPosition, Position};
pub use subscribe::{FeedItem, Subscription};
