//! Building, starting and talking to the workers.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use zk_bench::{Contender, Sample};
use zk_tests::{PATIENCE, Process, Release, scratch_dir};

use crate::workload::Workload;

/// The serial collector uses the least CPU. The set of threads is fixed, because the worker sums
/// their times.
const JVM_FLAGS: [&str; 6] = [
    "-XX:+UseSerialGC",
    "-Xms512m",
    "-Xmx512m",
    "-XX:+AlwaysPreTouch",
    "-XX:-UseDynamicNumberOfCompilerThreads",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
];
const CURATOR_JAR: &str = "/usr/share/java/curator-recipes.jar";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Rust,
    Java,
    C,
}

impl Language {
    pub(crate) fn of(client: Contender) -> Self {
        match client {
            Contender::Java | Contender::Curator => Self::Java,
            Contender::C => Self::C,
            _ => Self::Rust,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Timed,
    /// For Rust workers: with the counting allocator.
    Counting,
}

pub(crate) struct Launcher {
    /// Where the Java and C workers are compiled to.
    dir: String,
    wrapper: Vec<String>,
}

impl Launcher {
    /// Compiles the workers that `clients` need and Cargo does not build.
    pub(crate) fn new(clients: &[Contender], wrapper: &str) -> Result<Self> {
        let launcher = Self {
            dir: scratch_dir().display().to_string(),
            wrapper: wrapper.split_whitespace().map(str::to_owned).collect(),
        };
        let needs = |language| clients.iter().any(|&client| Language::of(client) == language);
        if needs(Language::Java) {
            compile("javac", "Worker.java", &["-cp", &launcher.classpath(), "-d", &launcher.dir])?;
        }
        if needs(Language::C) {
            let flags = ["-O2", "-pthread", "-lzookeeper_mt", "-o", &launcher.c_worker()];
            compile("cc", "worker.c", &flags)?;
        }
        Ok(launcher)
    }

    pub(crate) fn start(
        &self,
        client: Contender,
        workload: &Workload,
        servers: &str,
        mode: Mode,
    ) -> Result<Worker> {
        let mut words: Vec<_> = workload.pinning().iter().map(|&word| word.to_owned()).collect();
        if mode == Mode::Timed {
            words.extend_from_slice(&self.wrapper);
        }
        match Language::of(client) {
            Language::Rust => {
                let program = match mode {
                    Mode::Timed => env!("CARGO_BIN_EXE_worker"),
                    Mode::Counting => env!("CARGO_BIN_EXE_counting_worker"),
                };
                words.extend([program.into(), client.to_string()]);
            }
            Language::Java => {
                words.extend(["java"].into_iter().chain(JVM_FLAGS).map(str::to_owned));
                words.extend(["-cp".into(), self.classpath(), "Worker".into()]);
            }
            Language::C => words.push(self.c_worker()),
        }
        let threads =
            if workload.multi_threaded { thread::available_parallelism()?.get() } else { 1 };
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(workload.pattern.to_string()).arg(servers);
        // The worker sizes tokio's runtime by the same variable.
        Worker::spawn(command.env("SMOL_THREADS", threads.to_string()))
    }

    fn classpath(&self) -> String {
        let curator = env::var("CURATOR_CLASSPATH").unwrap_or_else(|_| CURATOR_JAR.into());
        format!("{}:{}:{curator}", self.dir, Release::default().classpath())
    }

    fn c_worker(&self) -> String {
        format!("{}/worker", self.dir)
    }
}

/// A child process that answers in lines.
pub(crate) struct Worker {
    process: Process,
    lines: Receiver<String>,
}

impl Worker {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let output = BufReader::new(process.stdout.take().context("no output")?);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Self { process, lines })
    }

    pub(crate) fn sample(&mut self, duration: Duration) -> Result<Sample> {
        self.begin_sample(duration)?;
        self.end_sample(duration)
    }

    pub(crate) fn begin_sample(&mut self, duration: Duration) -> Result<()> {
        let input = self.process.stdin.as_mut().context("no input")?;
        writeln!(input, "{}", duration.as_millis()).context("the worker has ended")
    }

    pub(crate) fn end_sample(&mut self, duration: Duration) -> Result<Sample> {
        Ok(serde_json::from_str(&self.next_line(duration)?)?)
    }

    pub(crate) fn next_line(&self, expected_after: Duration) -> Result<String> {
        self.lines.recv_timeout(expected_after + PATIENCE).context("the worker gave no answer")
    }

    /// Lets the worker end by itself, so that a profiler around it can write its file.
    pub(crate) fn finish(mut self) -> Result<()> {
        let status = self.process.wait()?;
        ensure!(status.success(), "the worker ended with {status}");
        Ok(())
    }
}

fn compile(compiler: &str, source: &str, flags: &[&str]) -> Result<()> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("peers").join(source);
    let status = Command::new(compiler).arg(&source).args(flags).status();
    ensure!(
        status.is_ok_and(|status| status.success()),
        "{compiler} cannot compile {}; run scripts/setup",
        source.display()
    );
    Ok(())
}
