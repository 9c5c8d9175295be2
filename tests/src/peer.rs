//! Other programs, spoken to by lines.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::{env, fs, iter, thread};

use crate::process::{Process, scratch_dir};
use crate::release::{Release, cache_dir, java, system_jars};
use crate::wait::{PATIENCE, wait_for};

/// A program that takes lines on its input and answers in lines. It is killed when dropped, and its
/// standard error is shown when it fails to answer.
#[derive(Debug)]
pub struct Peer {
    process: Process,
    lines: Receiver<String>,
    stderr: PathBuf,
}

impl Peer {
    /// Runs the class of `tests/peers/<class>.java`, with the official client and Curator at hand.
    /// The system property `server.line` tells it the line of the servers, such as `3.8`.
    pub fn java(class: &str, args: &[&str]) -> Self {
        // Curator 5 is built for the client of 3.6, and a newer client works with an older server.
        let is_too_old = Release::default().line() < [3, 6];
        Self::java_on(if is_too_old { Release::V3_8 } else { Release::default() }, class, args)
    }

    /// Like [`java`](Self::java), with the classes of this release.
    pub fn java_on(release: Release, class: &str, args: &[&str]) -> Self {
        let curator = env::var("CURATOR_CLASSPATH").unwrap_or_else(|_| system_jars(&CURATOR_JARS));
        let libraries = format!("{}:{curator}", release.classpath());
        let classes = compile(&peer_source(&format!("{class}.java")), &libraries);
        let [major, minor] = Release::default().line();
        let mut java = java(&format!("{}:{libraries}", classes.display()));
        Self::spawn(java.arg(format!("-Dserver.line={major}.{minor}")).arg(class).args(args))
    }

    /// Runs `tests/peers/<script>` unbuffered, with kazoo at hand.
    pub fn python(script: &str, args: &[&str]) -> Self {
        let mut python = Command::new(cache_dir().join("venv/bin/python"));
        Self::spawn(python.args(["-u", "-B"]).arg(peer_source(script)).args(args))
    }

    /// Runs any command.
    pub fn spawn(command: &mut Command) -> Self {
        let stderr = scratch_dir().join("stderr");
        command.stderr(fs::File::create(&stderr).expect("cannot create a peer's log"));
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let lines = read_lines(process.stdout.take().expect("the output is piped"));
        Self { process, lines, stderr }
    }

    /// Writes a line.
    #[track_caller]
    pub fn send(&mut self, line: &str) {
        let input = self.process.stdin.as_mut().expect("the peer's input was closed");
        if let Err(error) = input.write_all(format!("{line}\n").as_bytes()) {
            panic!("cannot write to the peer ({error}):\n{}", self.stderr());
        }
    }

    /// Waits for the next line.
    #[track_caller]
    pub fn receive(&mut self) -> String {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(error) => panic!("no line from the peer ({error}):\n{}", self.stderr()),
        }
    }

    /// All remaining lines of a peer that has [finished](Self::finish).
    pub fn receive_rest(&mut self) -> Vec<String> {
        iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok()).collect()
    }

    /// Skips lines up to the first that contains `text`, and returns that one.
    #[track_caller]
    pub fn receive_containing(&mut self, text: &str) -> String {
        loop {
            let line = self.receive();
            if line.contains(text) {
                return line;
            }
        }
    }

    /// Writes a line and waits for the next one back.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.send(line);
        self.receive()
    }

    /// Closes the input and waits for the exit. Lines not yet received stay available.
    #[track_caller]
    pub fn finish(&mut self) -> ExitStatus {
        self.process.stdin = None;
        wait_for("the peer to exit", || self.process.try_wait().expect("cannot wait for the peer"))
    }

    /// Whether it has exited.
    pub fn has_exited(&mut self) -> bool {
        self.process.try_wait().expect("cannot wait for the peer").is_some()
    }

    /// What it has written to standard error.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap_or_default()).into_owned()
    }

    /// The process, for signals.
    pub fn process(&self) -> &Process {
        &self.process
    }
}

/// Jackson, which service discovery needs, comes with ZooKeeper's jar.
const CURATOR_JARS: [&str; 5] =
    ["curator-client", "curator-framework", "curator-recipes", "curator-x-discovery", "guava"];

fn peer_source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(name)
}

fn read_lines(output: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}

/// Returns the directory of the classes. They are cached, since javac takes longer than most tests.
fn compile(source: &Path, classpath: &str) -> PathBuf {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let text = fs::read(source).unwrap_or_else(|error| panic!("{}: {error}", source.display()));
    let mut hasher = DefaultHasher::new();
    (text, classpath).hash(&mut hasher);
    let classes = cache_dir().join(format!("classes/{:016x}", hasher.finish()));
    if !classes.is_dir() {
        let draft = classes.with_extension(std::process::id().to_string());
        let mut javac = Command::new("javac");
        javac.args(["-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1", "-proc:none"]);
        // Without a source path, javac compiles the sources that Debian's 3.4 jar holds.
        javac.arg("-sourcepath").arg(peer_source(""));
        let mut javac = Peer::spawn(javac.args(["-cp", classpath, "-d"]).arg(&draft).arg(source));
        assert!(javac.finish().success(), "javac failed:\n{}", javac.stderr());
        // Another test process may have got there first.
        fs::rename(&draft, &classes).or_else(|_| fs::remove_dir_all(&draft)).expect("cannot cache");
    }
    classes
}
