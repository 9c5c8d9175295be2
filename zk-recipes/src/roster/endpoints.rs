//! A roster as the endpoints of a tower balancer.

use std::{
    collections::{BTreeSet, VecDeque},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use futures_core::Stream;
use futures_util::FutureExt;
use tower::discover::Change;

use super::{Member, MemberChange, RosterWatch};
use crate::{
    error::{Error, Result},
    stream::{Source, SourceStream},
};

/// A [`Discover`](tower::discover::Discover) with a service for each member, under the member's
/// name. [`Group::discover`](crate::Group::discover) and `Discovery::discover` make one. Needs a
/// 3.6 server.
///
/// A member that restarts or changes its data is removed and then inserted, so that no new request
/// goes to its old service while the new one gets ready. The endpoints stay as they are during an
/// outage, and only the differences follow it. A member that may not be read or is not understood
/// has no service, and a warning names its path.
///
/// tower's `Balance` drops a service whose `poll_ready` fails, and gets another only when that member
/// changes. So make services that connect again by themselves.
#[derive(Debug)]
#[must_use]
pub struct Endpoints<S>(SourceStream<Change<String, S>>);

impl<S: 'static> Endpoints<S> {
    pub(crate) fn new<T: PartialEq + Send + Sync + 'static>(
        rosters: RosterWatch<T>,
        make: impl FnMut(&Member<T>) -> Option<S> + Send + 'static,
    ) -> Self {
        let (steps, inserted, skipped) = Default::default();
        Self(SourceStream::new(Translator { rosters, make, steps, inserted, skipped }))
    }

    /// The next change, or the error that ended the watch. Cancel safe.
    pub async fn recv(&mut self) -> Result<Change<String, S>> {
        self.0.recv().await
    }

    /// Like [`recv`](Self::recv), but `None` rather than wait.
    pub fn try_recv(&mut self) -> Option<Result<Change<String, S>>> {
        self.recv().now_or_never()
    }
}

/// Repeats the error that ends the watch, and never yields `None`. tower's `Balance` takes `None`
/// for "no more changes", and would go on for ever with members that may have left, or wait for ever
/// if it had none.
impl<S: 'static> Stream for Endpoints<S> {
    type Item = Result<Change<String, S>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_recv(cx).map(Some)
    }
}

struct Translator<T, M> {
    rosters: RosterWatch<T>,
    make: M,
    /// What remains to be done for the latest roster.
    steps: VecDeque<Change<String, Arc<Member<T>>>>,
    /// The members that have a service.
    inserted: BTreeSet<String>,
    /// The paths that the latest roster has skipped, each of which has had its warning.
    skipped: BTreeSet<String>,
}

impl<T, S, M> Source for Translator<T, M>
where
    T: PartialEq + Send + Sync + 'static,
    M: FnMut(&Member<T>) -> Option<S> + Send + 'static,
{
    type Item = Change<String, S>;

    async fn next(&mut self) -> Result<Self::Item> {
        loop {
            match self.steps.pop_front() {
                Some(Change::Remove(name)) => {
                    if self.inserted.remove(&name) {
                        return Ok(Change::Remove(name));
                    }
                }
                Some(Change::Insert(name, member)) => {
                    if let Some(service) = (self.make)(&member) {
                        self.inserted.insert(name.clone());
                        return Ok(Change::Insert(name, service));
                    }
                }
                None => {
                    let roster = self.rosters.recv().await?;
                    self.warn_of(&roster.skipped);
                    self.steps.extend(roster.changes().iter().flat_map(steps));
                }
            }
        }
    }
}

impl<T, M> Translator<T, M> {
    /// The reason stays out of the log, since it may quote the member's data.
    fn warn_of(&mut self, skipped: &[Error]) {
        let paths = skipped.iter().filter_map(|error| match error {
            Error::BadData { path, .. } => Some(path.clone()),
            Error::Client(error) => error.path().map(str::to_owned),
            _ => None,
        });
        let paths: BTreeSet<_> = paths.collect();
        for path in paths.difference(&self.skipped) {
            tracing::warn!(
                path,
                "a member may not be read or is not understood, and gets no requests"
            );
        }
        self.skipped = paths;
    }
}

fn steps<T: PartialEq>(
    change: &MemberChange<T>,
) -> impl Iterator<Item = Change<String, Arc<Member<T>>>> {
    let (old, new) = match change {
        MemberChange::Joined(new) => (None, Some(new)),
        // A member that writes the same again keeps its service, and so its connections.
        MemberChange::Updated { old, new } if old.value == new.value => (None, None),
        MemberChange::Updated { old, new } => (Some(old), Some(new)),
        MemberChange::Left(old) => (Some(old), None),
    };
    let removal = old.map(|old| Change::Remove(old.name.clone()));
    removal.into_iter().chain(new.map(|new| Change::Insert(new.name.clone(), new.clone())))
}
