//! What the model adds to a ZooKeeper, and what a real one cannot be made to do on demand. That it
//! answers like a real one is shown by the differential test in the `zk-tests` package.

mod embedded;
#[expect(dead_code, reason = "the differential test sends the other requests")]
mod frames;
mod links;
mod replication;
mod rig;
mod sessions;
mod tree;
