//! What stands in for `metrics.rs` without the feature. It compiles to nothing.

use zk_proto::{ErrorKind, EventKind, Request, State};

use crate::{
    clock::Now,
    shared::{Inner, Shared},
};

#[derive(Clone, Copy)]
pub(crate) struct Started;

impl Started {
    pub(crate) fn now(_: &Shared, _: &Request<'_>) -> Self {
        Self
    }

    pub(crate) fn refused(self, _: &Shared, _: ErrorKind) {}
}

#[derive(Default)]
pub(crate) struct Tally {}

impl Tally {
    pub(crate) fn request(&mut self, _: Started, _: Option<ErrorKind>) {}

    pub(crate) fn watch_event(&mut self, _: EventKind) {}

    pub(crate) fn dropped_watch_event(&mut self) {}

    pub(crate) fn watch_gap(&mut self) {}

    pub(crate) fn state_change(&mut self, _: State) {}
}

#[derive(Clone, Default)]
pub(crate) struct FinalState {}

pub(crate) struct Meter;

impl Meter {
    pub(crate) fn new(_: &Shared, _: FinalState) -> Self {
        Self
    }

    pub(crate) fn collect(&mut self, _: &mut Inner, _: Now) {}

    pub(crate) fn publish(&mut self) {}

    pub(crate) fn finish(&mut self) {}
}
