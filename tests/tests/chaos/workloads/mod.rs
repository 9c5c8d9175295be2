//! A workload runs on a thread of its own, under a path of its own, while the faults strike. It goes
//! on until [`Context::is_healed`], then makes its last checks and returns its figures. It panics at a
//! broken promise, and also if it got nothing done.

mod ephemerals;
mod holders;
mod one_clock;
mod watchers;
mod writers;

use crate::context::Context;

type Workload = fn(&Context) -> String;

pub(crate) const ALL: &[(&str, Workload)] = &[
    ("writers", writers::run),
    ("ephemerals", ephemerals::run),
    ("watchers", watchers::run),
    ("lock", holders::lock),
    ("election", holders::election),
    ("one clock", one_clock::run),
];
