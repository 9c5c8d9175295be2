//! Compiles the Rust blocks of the manual as doctests. Each page is one item:
//! `#[doc = include_str!("../../docs/page.md")] struct Page;`
#![cfg(doctest)]

#[doc = include_str!("../../docs/testing.md")]
struct Testing;
#[cfg(feature = "security")]
#[doc = include_str!("../../docs/security.md")]
struct Security;
