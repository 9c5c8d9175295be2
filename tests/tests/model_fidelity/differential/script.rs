//! Random steps on so few paths that watches, versions and ACLs keep meeting.

use fastrand::Rng;
use zk_test_support::frames::{AclEntry, Data, Op};

pub(crate) const CLIENTS: usize = 3;

#[derive(Debug)]
pub(crate) enum Step {
    Call(usize, Op),
    /// Moves the session to a new connection.
    Resume(usize),
    /// Sends setWatches as a client that has not seen the last `missed` transactions.
    Restore {
        client: usize,
        missed: i64,
        lists: Vec<Vec<String>>,
    },
    WrongPassword(usize),
    /// Tries to resume with a zxid that the server has not reached.
    FromTheFuture(usize),
    CountWatches,
}

pub(crate) struct Script {
    rng: Rng,
    root: String,
    /// The percentages differ by seed, so that some seeds go deep where others go wide.
    odd_input: u32,
    restrictive_acls: u32,
    watching: u32,
}

const OPEN: AclEntry = (31, "world", "anyone");
const BOB: &str = "bob:fyVmFCwVbTJYrznoSu1koqYEYF0=";

impl Script {
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut one_of = |percentages: [u32; 3]| percentages[rng.usize(..3)];
        let (odd_input, restrictive_acls) = (one_of([0, 3, 15]), one_of([0, 25, 60]));
        let watching = one_of([20, 35, 55]);
        Self { rng, root: format!("/seed{seed}/r"), odd_input, restrictive_acls, watching }
    }

    pub(crate) fn steps(&mut self, count: usize) -> Vec<Step> {
        let create =
            |path| Op::Create { opcode: 1, path, data: None, acl: vec![OPEN], flags: 0, ttl: 0 };
        // The root has a parent of its own, since that numbers its sequential siblings.
        let roots = [self.root.trim_end_matches("/r").into(), self.root.clone()];
        let mut steps = vec![Step::Call(0, Op::Multi(roots.map(create).into()))];
        while steps.len() < count - 1 {
            let client = self.rng.usize(..CLIENTS);
            let step = match self.rng.u32(..200) {
                0..4 => {
                    steps.push(Step::Resume(client));
                    self.restore(client)
                }
                4..6 => self.restore(client),
                6 => Step::WrongPassword(client),
                7 => Step::FromTheFuture(client),
                8..10 => Step::Call(client, Op::Close),
                _ => Step::Call(client, self.op()),
            };
            steps.push(step);
        }
        steps.push(Step::CountWatches);
        steps
    }

    fn restore(&mut self, client: usize) -> Step {
        let lists = (0..self.pick(&[3, 5])).map(|_| self.several(3, Self::path)).collect();
        Step::Restore { client, missed: self.rng.i64(0..20), lists }
    }

    fn op(&mut self) -> Op {
        if self.chance(self.watching) {
            return self.watch();
        }
        let path = self.path();
        match self.rng.u32(..100) {
            0..60 => self.write(),
            60..72 => Op::Multi(self.several(4, Self::write_in_multi)),
            72..76 => Op::MultiRead(self.several(4, Self::read_in_multi)),
            76..80 => Op::SetAcl { path, acl: self.acl(), version: self.version() },
            80..84 => Op::GetAcl { path },
            84..86 => Op::CountDescendants { path },
            86..88 => Op::GetEphemerals { prefix: if self.rng.bool() { path } else { "".into() } },
            88 => Op::Sync { path },
            89..91 => Op::WhoAmI,
            91..97 => {
                let credentials = self.pick(&["bob:secret", "bob:secret", "eve:a:b", "nocolon"]);
                let scheme = self.or_odd("digest", &["ip", "world", "nope"]);
                Op::Auth { scheme, credentials }
            }
            97 => Op::Reconfig,
            _ => Op::Bare(self.pick(&[1, 4, 5, 14, 16, 22, 101, 106, 999])),
        }
    }

    fn watch(&mut self) -> Op {
        let (path, watch) = (self.path(), self.chance(85));
        match self.rng.u32(..14) {
            0..3 => Op::Exists { path, watch },
            3..5 => Op::GetData { path, watch },
            5..7 => Op::GetChildren { path, watch },
            7 => Op::GetChildren2 { path, watch },
            8..11 => {
                let mode = self.rng.i32(0..2);
                Op::AddWatch { path, mode: self.or_odd(mode, &[2]) }
            }
            // On a relative path 3.8 throws, but only while somebody has a recursive watch.
            11 if path.starts_with('/') => Op::CheckWatches { path, kind: self.rng.i32(1..7) },
            _ => Op::RemoveWatches { path, kind: self.rng.i32(1..6) },
        }
    }

    fn write(&mut self) -> Op {
        let path = self.path();
        match self.rng.u32(..10) {
            0..5 => self.create(path),
            5..7 => Op::SetData { path, data: self.data(), version: self.version() },
            _ => Op::Delete { path, version: self.version() },
        }
    }

    fn create(&mut self, path: String) -> Op {
        let plain = self.pick(&[1, 15]);
        let (opcode, flags) = match self.rng.u32(..20) {
            0..11 => (plain, 0),
            11..15 => (plain, 1),
            15 => (plain, 2),
            16 => (plain, 3),
            17 => (19, 4),
            _ => (21, self.pick(&[5, 6])),
        };
        let flags = if opcode == 21 { flags } else { self.or_odd(flags, &[0, 1, 4, 5, 7]) };
        let ttl = self.or_odd(60_000, &[0, -1, 1 << 40, (1 << 40) - 1]);
        // A sequential sibling of a system node would outlast the seed.
        let as_child = self.rng.bool() || !path.starts_with(&self.root);
        let path = if matches!(flags, 2 | 3 | 6) && as_child { path + "/" } else { path };
        Op::Create { opcode, path, data: self.data(), acl: self.acl(), flags, ttl }
    }

    fn write_in_multi(&mut self) -> Op {
        match self.chance(20) {
            true => Op::Check { path: self.path(), version: self.version() },
            false if self.chance(self.odd_input / 3) => self.read_in_multi(),
            false => match self.write() {
                // TTL flags without a TTL make a real server throw halfway through the multi.
                Op::Create { opcode: 1 | 15 | 19, flags: 5, .. } => self.write_in_multi(),
                write => write,
            },
        }
    }

    fn read_in_multi(&mut self) -> Op {
        let (path, watch) = (self.path(), self.rng.bool());
        match self.rng.bool() {
            _ if self.chance(self.odd_input / 3) => Op::Exists { path, watch },
            true => Op::GetData { path, watch },
            false => Op::GetChildren { path, watch },
        }
    }

    fn path(&mut self) -> String {
        if self.chance(self.odd_input / 3) {
            return self.pick(&["/zookeeper/config", "relative", "no/parent"]).into();
        }
        let usual =
            self.pick(&["", "/a", "/a", "/a", "/b", "/ab", "/a/a", "/a/a", "/a/b", "/a/a/a"]);
        let odd =
            ["/a/", "//a", "/.", "/a/..", "/...", "/é", "/\u{1}", "/a\0", "/😀", "/a/0000000000"];
        let suffix = self.or_odd(usual, &odd);
        format!("{}{suffix}", self.root)
    }

    fn data(&mut self) -> Data {
        self.pick(&[None, Some(""), Some("x"), Some("longer")]).map(Vec::from)
    }

    fn version(&mut self) -> i32 {
        self.pick(&[-1, -1, -1, -1, 0, 0, 1])
    }

    fn acl(&mut self) -> Vec<AclEntry> {
        if !self.chance(self.restrictive_acls) {
            return vec![OPEN];
        }
        self.several(4, |script| {
            let (scheme, id) = script.pick(&[
                ("world", "anyone"),
                ("world", "anyone"),
                ("digest", BOB),
                ("digest", BOB),
                ("ip", "127.0.0.0/8"),
                ("ip", "127.0.0.2"),
            ]);
            let odd = [
                ("world", "x"),
                ("digest", "bob"),
                ("ip", "1.2.3"),
                ("ip", "127.0.0.1/33"),
                ("sasl", "bob"),
            ];
            let (scheme, id) = script.or_odd((scheme, id), &odd);
            let permissions = script.pick(&[31, 31, 30, 30, 30, 30, 15, 1, 17, 29, 27, 23]);
            if script.chance(10) { (permissions, "auth", "") } else { (permissions, scheme, id) }
        })
    }

    fn several<T>(&mut self, below: usize, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.usize(..below)).map(|_| item(self)).collect()
    }

    fn or_odd<T: Copy>(&mut self, usual: T, odd: &[T]) -> T {
        if self.chance(self.odd_input) { self.pick(odd) } else { usual }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }
}
