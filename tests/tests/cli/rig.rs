//! Building the program, and running it.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, thread};

use serde_json::Value;
use zk_smol::{Client, Config, Credential, FirstConnect, Op, Wait};
use zk_tests::{
    PATIENCE, Peer, Proxy, Release, SUPER_USER, Server, Setup, scratch_dir, zk_program,
};

pub(crate) const BOB: &str = "digest:bob:secret";
/// The ACL id that [`BOB`] matches.
pub(crate) const BOB_ID: &str = "digest:bob:fyVmFCwVbTJYrznoSu1koqYEYF0=";

/// Prints the session's identities as ACL entries. Unlike `whoami`, it works on every release.
pub(crate) const WHO: &str = "shell --timeout 90s <who";

/// Whether the shared server is of this line or a later one.
pub(crate) fn server_is_from(line: [u32; 2]) -> bool {
    Release::default().line() >= line
}

/// For a test of a server's setting that came with this line. An older server would ignore the
/// setting, so 3.9 runs in its place.
pub(crate) fn setup_from(line: [u32; 2]) -> Setup {
    Setup::default().release(if server_is_from(line) { Release::default() } else { Release::V3_9 })
}

/// The program, with its environment.
#[derive(Clone)]
pub(crate) struct Zk {
    pub(crate) env: Vec<(String, String)>,
    /// The chroot on the shared server.
    pub(crate) root: String,
}

impl Zk {
    /// In a subtree of its own, as its chroot.
    pub(crate) fn new() -> Self {
        let root = Server::shared().subtree("cli");
        Self { root: root.clone(), ..Self::at(&(Server::shared().hosts() + &root)) }
    }

    pub(crate) fn at(hosts: &str) -> Self {
        let zk = Self { env: Vec::new(), root: String::new() };
        let path =
            format!("{}:{}", zk_program().parent().unwrap().display(), env::var("PATH").unwrap());
        let home = scratch_dir().display().to_string();
        let zk = zk.with("ZK_HOSTS", hosts).with("PATH", &path).with("HOME", &home);
        let node = format!("/who-{}", zk.home().file_name().unwrap().display());
        zk.save("who", format!("create -e {node} x auth::ra\ngetAcl {node}\n"));
        zk.with("LANG", "C.UTF-8")
    }

    pub(crate) fn with(&self, name: &str, value: &str) -> Self {
        let mut zk = self.clone();
        zk.env.retain(|(known, _)| known != name);
        zk.env.push((name.into(), value.into()));
        zk
    }

    /// The same subtree, by way of a proxy.
    pub(crate) fn proxied(&self) -> (Self, Proxy) {
        let proxy = Proxy::new(Server::shared().addr());
        (self.with("ZK_HOSTS", &(proxy.hosts() + &self.root)), proxy)
    }

    /// A super user's view of the subtree, to check on the program with.
    pub(crate) fn client(&self) -> Client {
        let config = Config::new(Server::shared().hosts() + &self.root)
            .first_connect(FirstConnect::Within(PATIENCE))
            .auth(Credential::new("digest", SUPER_USER));
        zk_smol::connect(config).wait().unwrap()
    }

    /// Creates `root` with this many children.
    pub(crate) fn fill(&self, root: &str, children: usize, data: &str) {
        let client = self.client();
        client.create(root, "").wait().unwrap();
        let ops: Vec<_> =
            (0..children).map(|n| Op::create(format!("{root}/{n:05}"), data)).collect();
        ops.chunks(100).for_each(|ops| _ = client.multi(ops).wait().unwrap());
    }

    /// A line for `sh`, in which `zk` is the program. A last `exec` leaves no shell in between.
    pub(crate) fn sh(&self, line: &str) -> Command {
        let mut sh = Command::new("sh");
        sh.args(["-c", line]).env_clear().envs(self.env.clone()).current_dir(self.home());
        sh
    }

    pub(crate) fn var(&self, name: &str) -> &str {
        &self.env.iter().find(|(known, _)| known == name).unwrap().1
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.var("HOME").into()
    }

    /// Writes a file where the program runs.
    pub(crate) fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.home().join(name), contents).unwrap();
    }

    /// Starts it with these arguments, which are quoted as for `sh`.
    pub(crate) fn start(&self, args: &str) -> Peer {
        // Under `nohup` the tests would hand down an ignored HUP, which `zk` respects.
        Peer::spawn(&mut self.sh(&format!("exec env --default-signal zk {args}")))
    }

    pub(crate) fn feed(&self, args: &str, input: impl AsRef<[u8]>) -> Outcome {
        let mut command = self.sh(&format!("exec zk {args}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut running = command.spawn().unwrap();
        let (mut stdin, input) = (running.stdin.take().unwrap(), input.as_ref().to_vec());
        thread::spawn(move || stdin.write_all(&input));
        let output = running.wait_with_output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        Outcome { args: args.into(), code: output.status.code(), stdout: output.stdout, stderr }
    }

    pub(crate) fn run(&self, args: &str) -> Outcome {
        self.feed(args, "")
    }

    /// The output of a run that succeeds.
    #[track_caller]
    pub(crate) fn ok(&self, args: &str) -> String {
        self.run(args).ok()
    }

    /// The one object that a run with `--json` prints.
    #[track_caller]
    pub(crate) fn json(&self, args: &str) -> Value {
        self.ok(&format!("--json {args}")).parse().unwrap()
    }

    #[track_caller]
    pub(crate) fn fails(&self, args: &str, code: i32, cause: &str) {
        self.run(args).fails(code, cause);
    }
}

pub(crate) struct Outcome {
    args: String,
    pub(crate) code: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn ok(&self) -> String {
        self.says(0, "")
    }

    /// Checks the exit code and a part of the messages, and gives the output.
    #[track_caller]
    pub(crate) fn says(&self, code: i32, message: &str) -> String {
        let Self { args, stderr, .. } = self;
        let is_expected = self.code == Some(code) && stderr.contains(message);
        assert!(
            is_expected,
            "zk {args}: wanted {code} and {message:?}, got {:?}: {stderr}",
            self.code
        );
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// A failure prints no data.
    #[track_caller]
    pub(crate) fn fails(&self, code: i32, cause: &str) {
        assert_eq!(self.says(code, cause), "");
    }
}

/// The permissions of a file where the program runs.
pub(crate) fn mode(zk: &Zk, name: &str) -> u32 {
    zk.home().join(name).metadata().unwrap().permissions().mode() & 0o777
}

pub(crate) fn objects(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

/// Ends, as an expiry does, the session that a recording proxy saw last.
pub(crate) fn expire_session_behind(proxy: &Proxy) {
    proxy.sever_and_end_session(Server::shared());
}
