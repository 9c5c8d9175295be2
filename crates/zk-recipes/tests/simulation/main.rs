//! Every recipe in the simulator, under all of its faults.

mod data;
//! Every recipe in the simulator, under its faults and with its own invariant.

mod coordination;
