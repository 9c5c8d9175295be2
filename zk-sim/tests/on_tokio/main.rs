//! Programs that use tokio's own tasks and timers, on virtual time.

mod paused_test;
mod simulated_program;
