//! What the cases run on.

mod executor;
mod expect;
mod fixture;
mod target;

pub(crate) use expect::{Expect, ExpectResult, NOTHING, Seen, state_of};
pub(crate) use fixture::Fixture;
pub(crate) use target::Target;

pub(crate) struct Case {
    pub(crate) module: &'static str,
    pub(crate) name: &'static str,
    pub(crate) run: fn(&Fixture),
}

/// Lists a topic's cases. One that is left out fails the build's check for dead code.
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        pub(super) const CASES: &[$crate::rig::Case] = &[
            $($crate::rig::Case { module: module_path!(), name: stringify!($name), run: $name }),*
        ];
    };
}
pub(crate) use cases;
