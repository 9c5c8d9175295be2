//! The crates as a user gets them: packaged or from a git URL, in a project outside the checkout.
//!
//! `cargo test -p zk-tests --test install`. The git half sees only what is committed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

use zk_tests::{Server, run_tool, scratch_dir};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIBRARIES: [&str; 6] =
    ["zk-proto", "zk-client", "zk-tokio", "zk-smol", "zk-recipes", "zk-sim"];

/// Both tests build programs of the same names. A failure of one must not fail the other, so the
/// result of locking is kept as it is.
static TURN: Mutex<()> = Mutex::new(());

#[test]
fn the_packaged_crates_run_the_quickstart_and_install_zk() {
    let _turn = TURN.lock();
    let unpacked = scratch_dir();
    // Not verified here, because the very files are built below.
    run_tool(cargo(checkout()).args(["package", "--locked", "--allow-dirty", "--no-verify"]));
    let folder = |name: &str| unpacked.join(format!("{name}-{VERSION}"));
    for name in LIBRARIES.into_iter().chain(["zookeeper-cli"]) {
        let archive = target_dir().join(format!("package/{name}-{VERSION}.crate"));
        run_tool(Command::new("tar").arg("xzf").arg(archive).current_dir(&unpacked));
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            let text = fs::read_to_string(folder(name).join(file)).unwrap_or_default();
            assert!(text.lines().count() > 3, "{name} is packaged without {file}");
        }
    }

    // Stands in for the registry, for every project under this directory.
    let patches = LIBRARIES.map(|name| format!("{name}.path = {:?}\n", folder(name))).concat();
    fs::create_dir(unpacked.join(".cargo")).unwrap();
    fs::write(unpacked.join(".cargo/config.toml"), format!("[patch.crates-io]\n{patches}"))
        .unwrap();

    run_quickstarts(&unpacked, &format!("version = {VERSION:?}"), folder);
    install_and_run_zk(&unpacked, &["--path", folder("zookeeper-cli").to_str().unwrap()]);
}

#[test]
fn a_git_url_runs_the_quickstart_and_installs_zk() {
    let _turn = TURN.lock();
    let (outside, url) = (scratch_dir(), format!("file://{}", checkout().display()));
    run_quickstarts(&outside, &format!("git = {url:?}"), |name| checkout().join(name));
    install_and_run_zk(&outside, &["--git", &url, "zookeeper-cli"]);
}

/// Makes a project in `parent` that takes our crates from `source`, and runs both quickstarts in it.
fn run_quickstarts(parent: &Path, source: &str, folder_of: impl Fn(&str) -> PathBuf) {
    let project = parent.join("newcomer");
    fs::create_dir_all(project.join("src/bin")).unwrap();
    let manifest = format!(
        r#"
        [package]
        name = "newcomer"
        edition = "2024"

        [dependencies]
        smol = "2"
        tokio = {{ version = "1", features = ["macros", "rt", "time"] }}
        zk-sim = {{ {source} }}
        zk-smol = {{ {source} }}
        zk-tokio = {{ {source} }}
        "#
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    for adapter in ["zk-tokio", "zk-smol"] {
        let program = project.join(format!("src/bin/on-{adapter}.rs"));
        fs::copy(folder_of(adapter).join("examples/quickstart.rs"), program).unwrap();
    }
    run_tool(cargo(&project).arg("build"));

    // Side by side, since each waits a while for a failover that does not come.
    std::thread::scope(|scope| {
        for program in ["on-zk-tokio", "on-zk-smol"] {
            let mut run = cargo(&project);
            run.args(["run", "--bin", program]).env("ZK_HOSTS", Server::shared().hosts());
            scope.spawn(move || {
                let output = run_tool(&mut run);
                assert!(output.contains("the persistent watch fired: DataChanged"), "{output}");
                assert!(!output.contains("in-memory"), "{output}");
            });
        }
    });
}

fn install_and_run_zk(root: &Path, source: &[&str]) {
    run_tool(cargo(root).args(["install", "--debug", "--root"]).arg(root).args(source));
    let server = Server::shared();
    let path = format!("{}/greeting", server.subtree("install"));
    let zk = |args: &[&str]| {
        run_tool(Command::new(root.join("bin/zk")).args(["--server", &server.hosts()]).args(args))
    };
    zk(&["create", &path, "hello"]);
    assert_eq!(zk(&["get", &path]), "hello");
}

/// All builds share the workspace's directory, so that each dependency compiles once.
fn cargo(dir: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(dir).env("CARGO_TARGET_DIR", target_dir());
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}
