//! How long the long tests run.

use std::env::{self, VarError};

/// The whole number in an environment variable, or `default` if that is unset or empty. Digits may
/// be grouped, as in `100_000` or `100,000`. Panics on anything else.
#[track_caller]
pub fn size_from_env(name: &str, default: usize) -> usize {
    match env::var(name) {
        Err(VarError::NotPresent) => default,
        Ok(text) if text.trim().is_empty() => default,
        Ok(text) => match text.trim().replace(['_', ','], "").parse() {
            Ok(size) => size,
            Err(_) => panic!("{name} must be a whole number, but is {text:?}"),
        },
        Err(error) => panic!("{name}: {error}"),
    }
}
