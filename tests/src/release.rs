//! Where ZooKeeper's jars are, and how Java is started.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fmt};

use crate::tool::run_tool;

/// A build of ZooKeeper to run. It displays as its version, or as `custom`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Release {
    /// 3.4.13, of the oldest line. It is for the tests that name it.
    V3_4,
    /// 3.8.0, where watches of different kinds on one path collide.
    V3_8,
    /// 3.9.3.
    V3_9,
    /// Whatever `ZOOKEEPER_CLASSPATH` names.
    Custom,
}

impl Release {
    /// The releases to test: 3.8.0 and 3.9.3, or the one that `ZOOKEEPER_CLASSPATH` names.
    pub fn all() -> &'static [Self] {
        match env::var_os(CUSTOM_CLASSPATH) {
            Some(classpath) if !classpath.is_empty() => &[Self::Custom],
            _ => &[Self::V3_8, Self::V3_9],
        }
    }

    /// The major and minor number, found without starting a server.
    pub fn line(self) -> [u32; 2] {
        static CUSTOM: OnceLock<[u32; 2]> = OnceLock::new();
        match self {
            Self::V3_4 => [3, 4],
            Self::V3_8 => [3, 8],
            Self::V3_9 => [3, 9],
            Self::Custom => *CUSTOM.get_or_init(|| {
                let text = run_tool(java(&self.classpath()).arg("org.apache.zookeeper.Version"));
                let mut numbers = text.split('.').map(|number| number.parse().ok());
                [(); 2].map(|()| numbers.next().flatten().expect("a malformed version"))
            }),
        }
    }

    /// The class path of this release's server and client.
    pub fn classpath(self) -> String {
        if self == Self::Custom {
            return env::var(CUSTOM_CLASSPATH).expect("ZOOKEEPER_CLASSPATH is not set");
        }
        let dir = cache_dir().join(format!("zookeeper-{self}"));
        assert!(dir.is_dir(), "{} is missing; run scripts/setup", dir.display());
        // The main jar's manifest names the system's jute jar, so ours must come before it. It also
        // names all other dependencies but these.
        let extra = system_jars(&["slf4j-api", "slf4j-simple", "netty-codec"]);
        format!("{dir}/zookeeper-jute.jar:{dir}/zookeeper.jar:{extra}", dir = dir.display())
    }
}

/// The first of [`Release::all`].
impl Default for Release {
    fn default() -> Self {
        Self::all()[0]
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V3_4 => "3.4.13",
            Self::V3_8 => "3.8.0",
            Self::V3_9 => "3.9.3",
            Self::Custom => "custom",
        })
    }
}

/// A static that holds one value for each release, such as a server that several tests share.
#[derive(Debug)]
pub struct PerRelease<T>([OnceLock<T>; 4]);

impl<T> PerRelease<T> {
    /// Holds nothing yet.
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self([const { OnceLock::new() }; 4])
    }

    /// The value for `release`, which the first caller makes.
    pub fn get(&self, release: Release, make: impl FnOnce() -> T) -> &T {
        self.0[release as usize].get_or_init(make)
    }
}

const CUSTOM_CLASSPATH: &str = "ZOOKEEPER_CLASSPATH";

/// Where `scripts/setup` puts its downloads.
pub(crate) fn cache_dir() -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let base = base.unwrap_or_else(|| env::home_dir().expect("no home directory").join(".cache"));
    base.join("zk-rust-tests")
}

/// A class path of jars from Debian's packages.
pub(crate) fn system_jars(names: &[&str]) -> String {
    let jars: Vec<_> = names.iter().map(|name| format!("/usr/share/java/{name}.jar")).collect();
    jars.join(":")
}

/// A JVM that is cheap to start on a small, loaded machine. Later flags override these.
pub(crate) fn java(classpath: &str) -> Command {
    let mut java = Command::new("java");
    java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"])
        .args(["-Xms32m", "-Xmx256m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"])
        .args(["-cp", classpath]);
    java
}
