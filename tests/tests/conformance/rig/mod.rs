//! What the cases run on.

mod executor;
mod expect;
mod fixture;
mod target;

pub(crate) use expect::{Expect, ExpectResult, NOTHING, Seen, assert_seen_if_set};
pub(crate) use expect::{state_of, status_where};
pub(crate) use fixture::Fixture;
pub(crate) use target::Target;
pub(crate) use zk_tests::cases;

pub(crate) type Case = zk_tests::Case<fn(&Fixture)>;
