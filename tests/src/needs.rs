//! Tests of operations that old servers lack.

use std::panic::{AssertUnwindSafe, catch_unwind};

use zk_smol::ErrorKind;

use crate::server::Server;

/// Runs a test that uses an operation which came with this line of ZooKeeper, such as `[3, 6]`.
///
/// An older server does not excuse the test. It runs there too, and must end at an error that is
/// [`ErrorKind::Unimplemented`], and not by hanging, losing its connection or passing.
#[track_caller]
pub fn needs(line: [u32; 2], test: impl FnOnce()) {
    if Server::shared().version()[..2] >= line[..] { test() } else { is_unimplemented(test) }
}

/// Checks that `test` panics over an [`ErrorKind::Unimplemented`], in its `Debug` or `Display` form.
#[track_caller]
pub fn is_unimplemented(test: impl FnOnce()) {
    let panic = catch_unwind(AssertUnwindSafe(test)).expect_err("it passed on an older server");
    let message = panic.downcast_ref::<String>().map_or("", String::as_str);
    let kind = ErrorKind::Unimplemented;
    let is_clean = message.contains(&format!("{kind:?}")) || message.contains(&kind.to_string());
    assert!(is_clean, "an older server should give `Unimplemented`, but: {message}");
}
