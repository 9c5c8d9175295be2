//! Every recipe in the simulator, under its faults and with its own invariant.

mod coordination;
mod data;
mod stage;
