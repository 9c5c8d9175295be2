//! The simulator itself, and the client under it.

mod simulator;
