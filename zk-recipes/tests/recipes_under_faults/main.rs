//! Every recipe in the simulator, under its faults and with its own invariant.

mod api;
mod coordination;
mod data;
mod stage;
