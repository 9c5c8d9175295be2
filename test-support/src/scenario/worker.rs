//! One client, its settings, and the newest zxid that its replies have shown.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use zk_client::{
    Acl, Client, Config, Credential, Error, ErrorKind, SavedSession, State, Status, WatchEvent,
};
use zk_sim::Version;
use zk_sim::simulation::{Process, World};

use super::history::SharedState;

/// There are few paths, so that clients often use the same node. One name is a prefix of another,
/// and all are long enough that a handful of watches overflows a small restore frame.
pub(super) const PATHS: [&str; 5] = [
    "/app",
    "/app/service-registry",
    "/app/service-registry/first-instance",
    "/app/service-registry-2",
    "/app/work-queue",
];
pub(super) const SECRET: &str = "correct-horse";

pub(super) fn credential() -> Credential {
    Credential::digest("alice", SECRET)
}

pub(super) struct Worker {
    pub(super) shared: Arc<SharedState>,
    pub(super) process: Process,
    pub(super) client: Client,
    pub(super) settings: Settings,
    /// Whether the scenario has begun to end this client.
    pub(super) is_ending: AtomicBool,
    /// The server's paths from which it has asked to remove all watches.
    pub(super) removals: Mutex<Vec<&'static str>>,
    /// A generation, and the newest zxid that its answers prove it to have seen.
    seen: Mutex<(u64, i64)>,
}

/// A limit is either `None` for its default, which the scenario never reaches, or very low.
pub(super) struct Settings {
    pub(super) renews: bool,
    /// Whether the credential is left out of the config, and added later.
    pub(super) logs_in_late: bool,
    pub(super) request_frame: Option<usize>,
    pub(super) reply_frame: Option<usize>,
    pub(super) outstanding: Option<usize>,
    pub(super) queued_events: Option<usize>,
}

/// A node, and a handle through whose chroot it can be named.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) view: Client,
    /// The server's path.
    pub(super) path: &'static str,
}

impl Worker {
    /// Starts a client whose driver runs in `host`, and perhaps takes over a session.
    pub(super) fn start(
        shared: &Arc<SharedState>,
        process: &Process,
        host: &Process,
        handover: Option<(SavedSession, i64)>,
    ) -> Self {
        let world = &shared.world;
        let tight = |limit| world.one_in(4).then_some(limit);
        let settings = Settings {
            renews: world.one_in(2),
            logs_in_late: world.one_in(3),
            request_frame: tight(160),
            reply_frame: tight(256),
            outstanding: tight(6),
            queued_events: tight(2),
        };
        let mut config = settings.apply(world.config_with_chroot(world.pick(&["", PATHS[0]])));
        let coalesces = world.one_in(2);
        world.mark(match (world.version(), coalesces) {
            (Version::V3_8, true) => "a client of 3.8 coalesces reads",
            (Version::V3_8, false) => "a client of 3.8 sends each read",
            (Version::V3_9, true) => "a client of 3.9 coalesces reads",
            (Version::V3_9, false) => "a client of 3.9 sends each read",
            (_, true) => "a client of another dialect may coalesce reads",
            (_, false) => "a client of another dialect sends each read",
        });
        config = config.coalesce_reads(coalesces).close_timeout(world.session_timeout());
        if shared.needs_credential {
            config = config.default_acl(Acl::CREATOR_ALL);
        }
        let seen = handover.as_ref().map_or(0, |(_, seen)| *seen);
        if let Some((session, _)) = handover {
            config = config.resume(session);
        }
        assert_no_secret(&config);
        Self {
            shared: shared.clone(),
            process: process.clone(),
            client: host.start(config).unwrap(),
            settings,
            is_ending: AtomicBool::new(false),
            removals: Mutex::default(),
            seen: Mutex::new((0, seen)),
        }
    }

    pub(super) fn world(&self) -> &World {
        &self.shared.world
    }

    pub(super) fn is_working(&self) -> bool {
        !self.world().is_healed() && !self.client.status().is_final
    }

    pub(super) fn any_target(&self) -> Target {
        self.target(self.world().pick(&PATHS))
    }

    /// Names `path`, sometimes through a deeper chroot than the client's own.
    pub(super) fn target(&self, path: &'static str) -> Target {
        let plain = Target { view: self.client.clone(), path };
        let root = self.world().pick(&[PATHS[0], PATHS[1], "", "", ""]);
        if root.is_empty() || !is_within(path, root) {
            return plain;
        }
        Target { view: self.client.chroot(plain.relative(root)).unwrap(), path }
    }

    /// The newest zxid that this session is known to have seen. No read may show older state.
    pub(super) fn min_zxid(&self, generation: u64) -> i64 {
        let (known_generation, zxid) = *self.seen.lock().unwrap();
        if known_generation == generation { zxid } else { 0 }
    }

    /// Records that a reply showed the state as of `zxid`, and checks the client's own last zxid.
    pub(super) fn record_seen(&self, generation: u64, zxid: i64) {
        let mut seen = self.seen.lock().unwrap();
        *seen = (generation, zxid).max(*seen);
        if self.client.status().generation == generation {
            let last_zxid = self.client.stats().last_zxid;
            assert!(last_zxid >= zxid, "no older state: saw {zxid}, and remembers {last_zxid}");
        }
    }

    /// Fails unless the client's settings, or what happened since it had the status `before`,
    /// explain the error.
    pub(super) fn check_error(&self, error: &Error, before: &Status) {
        let (now, settings) = (self.client.status(), &self.settings);
        let lost_link = now.state != State::Connected || now.connections != before.connections;
        let expired = now.state == State::Expired || now.generation != before.generation;
        let is_ending = self.is_ending.load(Ordering::Relaxed);
        let (mark, has_reason) = match error.kind() {
            ErrorKind::NotSent => ("not sent", lost_link),
            ErrorKind::OutcomeUnknown => ("outcome unknown", lost_link),
            ErrorKind::SessionExpired => ("failed by an expiry", expired),
            ErrorKind::Closed => ("failed by a close", is_ending),
            ErrorKind::AuthFailed => ("failed by a rejection", is_ending),
            ErrorKind::QueueFull => ("queue full", settings.outstanding.is_some()),
            ErrorKind::RequestTooLarge => ("request too large", settings.request_frame.is_some()),
            ErrorKind::ReplyTooLarge => ("reply too large", settings.reply_frame.is_some()),
            ErrorKind::NoNode
            | ErrorKind::NodeExists
            | ErrorKind::NotEmpty
            | ErrorKind::BadVersion
            | ErrorKind::NoChildrenForEphemerals
            | ErrorKind::NoWatcher => ("refused by the server", true),
            ErrorKind::Unimplemented => ("unimplemented", self.is_lacking(error)),
            _ => ("", false),
        };
        assert!(has_reason, "honest errors: nothing explains {error:?} in {now:?}");
        if is_ending {
            assert_no_secret(error);
        }
        self.world().mark(mark);
    }

    pub(super) fn is_on_keeper(&self) -> bool {
        self.world().version() == Version::Keeper
    }

    /// Whether the error names something that the scenario asks for and these servers lack.
    fn is_lacking(&self, error: &Error) -> bool {
        let lacking: &[_] = match self.world().version() {
            Version::V3_5 => &["AddWatch", "MultiRead"],
            Version::Keeper => &["a recursive watch"],
            _ => &[],
        };
        lacking.iter().any(|name| error.to_string().contains(name))
    }

    /// Fails unless there was a reason for a watch to end with this error.
    pub(super) fn check_watch_error(&self, error: &Error, target: &Target, before: &Status) {
        assert_eq!(error.path(), Some(target.name()), "honest errors: the path of {error:?}");
        match error.kind() {
            ErrorKind::WatchRemoved => {
                let asked = self.removals.lock().unwrap().contains(&target.path);
                assert!(asked, "undisturbed watches: nobody asked for {error:?}");
                self.world().mark("a watch was removed");
            }
            ErrorKind::SessionExpired | ErrorKind::Closed | ErrorKind::AuthFailed => {
                self.check_error(error, before);
                self.world().mark("a watch ended with its session");
            }
            _ => panic!("one ending: a watch ended with {error:?}"),
        }
    }
}

impl Settings {
    fn apply(&self, config: Config) -> Config {
        let mut config = config.renew_session(self.renews);
        if !self.logs_in_late {
            config = config.auth(credential());
        }
        let limits = [
            (self.request_frame, Config::max_request_frame as fn(_, _) -> _),
            (self.reply_frame, Config::max_reply_frame),
            (self.outstanding, Config::max_outstanding_requests),
            (self.queued_events, Config::max_queued_events),
        ];
        for (limit, set) in limits {
            if let Some(limit) = limit {
                config = set(config, limit);
            }
        }
        config
    }
}

impl Target {
    /// The path as the view calls it.
    pub(super) fn name(&self) -> &'static str {
        self.relative(self.path)
    }

    pub(super) fn relative<'a>(&self, path: &'a str) -> &'a str {
        let below = &path[self.view.root().trim_end_matches('/').len()..];
        if below.is_empty() { "/" } else { below }
    }

    /// Whether the event names the node that the server calls `path`.
    pub(super) fn is_named(&self, event: &WatchEvent, path: &str) -> bool {
        event.path() == self.relative(path)
    }
}

pub(super) fn is_within(path: &str, root: &str) -> bool {
    let below = path.strip_prefix(root.trim_end_matches('/'));
    below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
}

/// Fails if the `Debug` output shows the password, as text or as a list of bytes.
pub(super) fn assert_no_secret(value: &impl std::fmt::Debug) {
    const SECRET_AS_BYTES: &str = "99, 111, 114, 114, 101, 99, 116";
    let text = format!("{value:?}");
    assert!(!text.contains(SECRET) && !text.contains(SECRET_AS_BYTES), "secrets: {text}");
}
