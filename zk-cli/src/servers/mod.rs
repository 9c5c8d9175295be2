//! Commands that ask the servers themselves, by four-letter words.

mod members;
mod status;
mod words;

pub(crate) use status::Status;
pub(crate) use words::{FourLetterWord, Owner, Watches};
