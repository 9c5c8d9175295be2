//! Tests of operations that old servers lack.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::time::Instant;

use zk_smol::ErrorKind;

use crate::release::Release;
use crate::wait::PATIENCE;

/// Runs a test that uses an operation which came with this line of ZooKeeper, such as `[3, 6]`.
///
/// An older server does not excuse the test. It runs there too, and must end at an error that is
/// [`ErrorKind::Unimplemented`], and not by hanging, by another error or by passing.
#[track_caller]
pub fn needs(line: [u32; 2], test: impl FnOnce()) {
    if Release::default().line() >= line { test() } else { is_unimplemented(test) }
}

/// Checks that `test` panics over an [`ErrorKind::Unimplemented`], in its `Debug` or `Display` form.
#[track_caller]
pub fn is_unimplemented(test: impl FnOnce()) {
    ends_at(&unimplemented_forms(), test);
}

pub(crate) fn unimplemented_forms() -> [String; 2] {
    [format!("{:?}", ErrorKind::Unimplemented), ErrorKind::Unimplemented.to_string()]
}

/// Checks that `test` panics with a message that holds one of these texts.
#[track_caller]
pub(crate) fn ends_at(texts: &[String], test: impl FnOnce()) {
    let started = Instant::now();
    let Some(message) = quiet_panic_of(test) else {
        panic!("it passed on a server that lacks what it needs");
    };
    // A wait that gives up may quote a program's messages, and the error among them.
    assert!(started.elapsed() < PATIENCE, "on this server it should not hang, but it {message}");
    // The right side of a failed `assert_eq!` is what was expected, and so did not happen.
    let outcome = message.split_once("\n right: ").map_or(&*message, |(before, _)| before);
    let is_clean = texts.iter().any(|text| outcome.contains(text));
    assert!(is_clean, "on this server it should end at one of {texts:?}, but it {message}");
}

/// The message and the place of the test's panic. They are not printed, since a passing run would
/// otherwise look like a failing one.
fn quiet_panic_of(test: impl FnOnce()) -> Option<String> {
    thread_local! {
        static IS_EXPECTED: Cell<bool> = const { Cell::new(false) };
        static MESSAGE: Cell<String> = const { Cell::new(String::new()) };
    }
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match IS_EXPECTED.get() {
            true => MESSAGE.set(panic.to_string()),
            false => print(panic),
        }));
    });
    let was_expected = IS_EXPECTED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(test));
    IS_EXPECTED.set(was_expected);
    outcome.err().map(|_| MESSAGE.take())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_that_happened_is_the_expected_ending() {
        let (lacking, other) = (ErrorKind::Unimplemented, ErrorKind::NoNode);
        let is_accepted = |test: &dyn Fn()| quiet_panic_of(|| is_unimplemented(test)).is_none();

        assert!(is_accepted(&|| panic!("{}", zk_smol::Error::new(lacking))));
        assert!(is_accepted(&|| assert_eq!(lacking, other)));
        assert!(!is_accepted(&|| assert_eq!(other, lacking)));
        assert!(!is_accepted(&|| panic!("{other}")));
        assert!(!is_accepted(&|| ()));
    }
}
