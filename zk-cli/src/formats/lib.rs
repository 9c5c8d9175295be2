//! The formats that the `zk` command reads and writes: export files, the input of `zk multi`, the
//! lines of its shell, credentials, and the servers' answers to four-letter words.
//!
//! They are a library so that they can be fuzzed without the rest of the program, which the default
//! feature `program` builds. The formats are stable, but this API may change in any release.

#![forbid(unsafe_code)]

pub mod answers;
pub mod credentials;
pub mod escape;
pub mod export;
pub mod failure;
pub mod input;
pub mod json;
pub mod message;
pub mod multi;
pub mod path;
pub mod quota;
pub mod records;
pub mod words;
