//! The recipes that carry data, and the helpers.

mod cache;
mod discovery;
mod feed;
mod follow;
mod group;
mod helpers;
mod registration;
mod write_many;
