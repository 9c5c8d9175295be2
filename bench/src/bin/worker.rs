//! The worker whose times are reported: it runs on the plain system allocator.

fn main() -> anyhow::Result<()> {
    zk_bench::worker::main()
}
