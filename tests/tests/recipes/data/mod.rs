//! The recipes that carry data, and the helpers.

mod balancer;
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
mod registration_time;
mod write_many;
