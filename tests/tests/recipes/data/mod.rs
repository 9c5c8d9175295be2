//! The recipes that carry data, and the helpers.

mod cache;
mod curators_json;
mod discovery;
mod feed;
mod follow;
mod group;
mod helpers;
mod json;
mod membership;
mod registration;
mod write_many;
