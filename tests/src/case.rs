//! Suites that list their tests, so that each can say what it needs of its server.
//!
//! The standard harness decides at compile time which tests are ignored, and the server's version
//! is known only when they run.

use libtest_mimic::Completion;
use zk_smol::Cause;

use crate::feature::Feature;
use crate::needs::{ends_at, unimplemented_forms};

/// One entry of a [`cases!`](crate::cases) list.
#[derive(Debug)]
pub struct Case<F> {
    /// The module path, with the crate's name.
    pub module: &'static str,
    /// The function's name.
    pub name: &'static str,
    /// What the server must have for the case to pass.
    pub needs: &'static [Feature],
    /// The function.
    pub run: F,
}

impl<F> Case<F> {
    /// The name of its module and its own, as in `nodes::delete_checks_the_version`.
    pub fn title(&self) -> String {
        format!("{}::{}", self.module.rsplit("::").next().unwrap_or_default(), self.name)
    }

    /// Runs `test` for a server that has the features for which `has` is true.
    ///
    /// Without an operation that it needs, the test must end at `Unimplemented`, and without
    /// [`Feature::Resume`] at [`Cause::NotResumable`]. Without a setting it is reported as ignored.
    pub fn run_where(&self, has: impl Fn(Feature) -> bool, test: impl FnOnce()) -> Completion {
        let mut endings = Vec::new();
        for &missing in self.needs.iter().filter(|&&feature| !has(feature)) {
            if missing.is_setting() {
                let [major, minor] = missing.since();
                return Completion::ignored_with(format!("{missing:?} came with {major}.{minor}"));
            } else if missing == Feature::Resume {
                endings.push(Cause::NotResumable.to_string());
            } else {
                endings.extend(unimplemented_forms());
            }
        }
        match endings.is_empty() {
            true => test(),
            false => ends_at(&endings, test),
        }
        Completion::Completed
    }
}

/// Lists a module's tests as `CASES`, each with the [`Feature`]s that it needs, as in
/// `cases![first, second: Tls + WhoAmI]`. The suite's `rig::Case` is their type.
///
/// A function that is left out fails the build's check for dead code.
#[macro_export]
#[expect(clippy::crate_in_macro_def, reason = "each suite has a type of case of its own")]
macro_rules! cases {
    ($($name:ident $(: $first:ident $(+ $more:ident)*)?),* $(,)?) => {
        pub(super) const CASES: &[crate::rig::Case] = &[$($crate::Case {
            module: module_path!(),
            name: stringify!($name),
            needs: &[$($crate::Feature::$first $(, $crate::Feature::$more)*)?],
            run: $name,
        }),*];
    };
}
