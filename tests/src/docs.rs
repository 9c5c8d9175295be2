//! Compiles the Rust blocks of the manual as doctests.
#![cfg(doctest)]

#[doc = include_str!("../../docs/architecture.md")]
struct Architecture;

#[doc = include_str!("../../docs/coordination.md")]
struct Coordination;

#[doc = include_str!("../../docs/embedding.md")]
struct Embedding;

#[doc = include_str!("../../docs/ensembles.md")]
struct Ensembles;

#[doc = include_str!("../../docs/fuzzing.md")]
struct Fuzzing;

#[doc = include_str!("../../docs/guarantees.md")]
struct Guarantees;

#[doc = include_str!("../../docs/observability.md")]
struct Observability;

#[doc = include_str!("../../docs/own-recipes.md")]
struct OwnRecipes;

#[doc = include_str!("../../docs/recipes.md")]
struct Recipes;

#[cfg(feature = "security")]
#[doc = include_str!("../../docs/security.md")]
struct Security;

#[doc = include_str!("../../docs/sessions.md")]
struct Sessions;

#[doc = include_str!("../../docs/simulator.md")]
struct Simulator;

#[doc = include_str!("../../docs/testing.md")]
struct Testing;

#[doc = include_str!("../../docs/tutorial.md")]
struct Tutorial;

#[doc = include_str!("../../docs/updates.md")]
struct Updates;

#[doc = include_str!("../../docs/migrating.md")]
struct Migrating;

#[doc = include_str!("../../docs/requests.md")]
struct Requests;

#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../zk-recipes/README.md")]
#[doc = include_str!("../../zk-sim/README.md")]
#[doc = include_str!("../../zk-smol/README.md")]
#[doc = include_str!("../../zk-tokio/README.md")]
struct Readmes;
