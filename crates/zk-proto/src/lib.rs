//! The sans-IO core of a ZooKeeper client.
