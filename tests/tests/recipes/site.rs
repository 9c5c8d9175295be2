//! One test's corner of the shared server.

use std::time::Duration;

use futures_lite::future::or;
use smol::Timer;
use zk_recipes::{Parents, Roster, RosterWatch, ensure_path};
use zk_smol::{Acl, Client, Config, CreateMode, CreateOptions, Data, ErrorKind, Op, Perms, Wait};
use zk_tests::{Fault, Frame, PATIENCE, Proxy, Server, Trigger, opcode, wait_until};

/// Short enough to wait out, and long enough to survive on a busy machine.
pub(crate) const SHORT_SESSION: Duration = Duration::from_secs(4);
/// A deadline that is meant to pass.
pub(crate) const BRIEFLY: Duration = Duration::from_millis(50);

/// For a node with which anyone may do anything but read it.
pub(crate) const UNREADABLE: CreateOptions<'static> = CreateMode::Persistent.with_acl(ALL_BUT_READ);
const ALL_BUT_READ: &[Acl] =
    &[Acl::anyone(Perms::from_bits(Perms::ALL.bits() ^ Perms::READ.bits()))];

pub(crate) struct Site {
    /// For the recipe. It does not exist at first, but its parent does.
    pub(crate) path: String,
    /// Connected directly.
    pub(crate) client: Client,
}

impl Site {
    pub(crate) fn new() -> Self {
        let server = Server::shared();
        Self { path: server.subtree("recipes") + "/recipe", client: connect(server.hosts()) }
    }

    /// With the path in place for good, as kazoo needs it.
    pub(crate) fn persistent() -> Self {
        let site = Self::new();
        site.client.create(&site.path, "").done().unwrap();
        site
    }

    /// The path with `suffix` appended.
    pub(crate) fn below(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.path)
    }

    /// A view of `client` whose root is the path.
    pub(crate) fn rooted(&self, client: &Client) -> Client {
        client.chroot(&self.path).unwrap()
    }

    /// Creates the path if need be, and nodes below it that hold their suffixes.
    pub(crate) fn plant(&self, suffixes: &[impl AsRef<str>]) {
        ensure_path(&self.client, &self.path, Parents::Persistent).done().unwrap();
        let create = |suffix: &str| Op::create(self.below(suffix), suffix);
        let creates: Vec<_> = suffixes.iter().map(AsRef::as_ref).map(create).collect();
        self.client.multi(&creates).done().unwrap();
    }

    /// Whether another session watches the path, or anything below it.
    pub(crate) fn is_waited_on(&self) -> bool {
        is_watched(&self.client, |watched| watched.starts_with(&self.path))
    }

    /// The sorted children of the path with `suffix` appended.
    pub(crate) fn children_of(&self, suffix: &str) -> Vec<String> {
        match self.client.get_children(&self.below(suffix)).wait() {
            Err(error) if error.kind() == ErrorKind::NoNode => Vec::new(),
            children => children.unwrap().sorted().into_iter().map(Into::into).collect(),
        }
    }

    pub(crate) fn children(&self) -> Vec<String> {
        self.children_of("")
    }

    #[track_caller]
    pub(crate) fn await_children(&self, count: usize) {
        wait_until(&format!("{count} children"), || self.children().len() == count);
    }
}

/// Waits until a session other than `client`'s watches `path`, which is how a waiter shows that it
/// has yielded.
#[track_caller]
pub(crate) fn await_watcher(client: &Client, path: &str) {
    wait_until(&format!("a watcher of {path}"), || is_watched(client, |watched| watched == path));
}

fn is_watched(by_other_than: &Client, matches: impl Fn(&str) -> bool) -> bool {
    let own = by_other_than.session_id().unwrap().to_string();
    let mut path = "";
    Server::shared().four_letter_word("wchp").lines().any(|line| match line.strip_prefix('\t') {
        Some(session) => session != own && matches(path),
        None => {
            path = line;
            false
        }
    })
}

pub(crate) fn connect(config: impl Into<Config>) -> Client {
    zk_smol::connect(config).done().unwrap()
}

/// A client behind a proxy of its own.
pub(crate) fn proxied() -> (Proxy, Client) {
    proxied_with(|config| config)
}

/// Like [`proxied`], with a session that soon expires and is then renewed.
pub(crate) fn short_lived() -> (Proxy, Client) {
    proxied_with(|config| config.session_timeout(SHORT_SESSION).renew_session(true))
}

pub(crate) fn proxied_with(adjust: impl FnOnce(Config) -> Config) -> (Proxy, Client) {
    let proxy = Proxy::new(Server::shared().addr());
    let client = connect(adjust(Config::new(proxy.hosts())));
    (proxy, client)
}

/// Has the server apply the next request of this kind, and the client never hear of it.
pub(crate) fn lose_reply(proxy: &Proxy, opcode: i32) -> Trigger {
    proxy.on(move |frame| frame.is_request(opcode), Fault::LoseReply)
}

/// The same for a recipe's ephemeral node, which old servers get in a multi.
pub(crate) fn lose_create_reply(proxy: &Proxy) -> Trigger {
    let is_create = |it: &Frame| it.is_request(opcode::CREATE2) || it.is_request(opcode::MULTI);
    proxy.on(is_create, Fault::LoseReply)
}

/// Ends the client's session on the server.
pub(crate) fn expire(client: &Client) {
    let session = client.saved_session().unwrap();
    Server::shared().end_session(session.id.into(), &session.password);
}

pub(crate) fn text(data: &Data) -> String {
    data.to_str().unwrap().to_owned()
}

/// The next roster that `matches`.
#[track_caller]
pub(crate) fn await_roster<T: 'static>(
    rosters: &mut RosterWatch<T>,
    matches: impl Fn(&Roster<T>) -> bool,
) -> Roster<T> {
    loop {
        let roster = rosters.recv().done().unwrap();
        if matches(&roster) {
            return roster;
        }
    }
}

/// Blocks on a future, and fails the test if it hangs.
pub(crate) trait Done: Future + Sized {
    #[track_caller]
    fn done(self) -> Self::Output {
        let overdue = async {
            Timer::after(PATIENCE).await;
            None
        };
        or(async { Some(self.await) }, overdue).wait().expect("the future never resolved")
    }
}

impl<F: Future> Done for F {}
