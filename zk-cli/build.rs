//! Stops a build for a system that is not Unix with one message. A `compile_error!` would be
//! buried under the imports that fail there.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_UNIX").is_none() {
        println!("cargo::error=zk needs a Unix system; on Windows, build it under WSL");
    }
}
