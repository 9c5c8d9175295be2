//! Setting and removing watches.

use zk_proto::{Children, Node, Request, Response, Stat, WatchMode, WatchType};

use super::{handle::Client, nodes::DONE};
use crate::{
    call::{Call, Convert, pick},
    mailbox::Mailbox,
    shared::WatchSlot,
    watch::{PersistentWatch, Watch},
};

const ONE_SHOT: Option<WatchSlot> = Some(WatchSlot::Waiting(None));

impl Client {
    /// Like [`get_data`](Self::get_data), with a watch for the node's next change or its deletion.
    /// A missing node is an error and sets no watch.
    pub fn watch_data(&self, path: &str) -> Call<(Node, Watch)> {
        let request = Request::GetData { path, watch: true };
        self.call(&request, ONE_SHOT, pick!(Response::Node(node), watch => (node, Watch(watch))))
    }

    /// Like [`exists`](Self::exists), with a watch for the node's creation, next change or deletion.
    ///
    /// A node that is both created and deleted while the client is disconnected goes unnoticed.
    pub fn watch_exists(&self, path: &str) -> Call<(Option<Stat>, Watch)> {
        let request = Request::Exists { path, watch: true };
        self.call(&request, ONE_SHOT, pick!(Response::Exists(stat), watch => (stat, Watch(watch))))
    }

    /// Like [`get_children`](Self::get_children), with a watch for the next creation or deletion of
    /// a child, or the node's own deletion. A missing node is an error and sets no watch.
    pub fn watch_children(&self, path: &str) -> Call<(Children, Watch)> {
        let request = Request::GetChildren { path, watch: true, with_stat: false };
        let convert: Convert<_> =
            pick!(Response::Children(children, _), watch => (children, Watch(watch)));
        self.call(&request, ONE_SHOT, convert)
    }

    /// Like [`watch_children`](Self::watch_children), and gives the node's stat too.
    pub fn watch_children_with_stat(&self, path: &str) -> Call<(Children, Stat, Watch)> {
        let request = Request::GetChildren { path, watch: true, with_stat: true };
        self.call(
            &request,
            ONE_SHOT,
            pick!(Response::Children(children, Some(stat)), watch => (children, stat, Watch(watch))),
        )
    }

    /// Sets a watch that outlives its events. The node need not exist. Needs a 3.6 server.
    ///
    /// ```
    /// # use zk_client::{Client, Result, WatchMode, WatchUpdate};
    /// # async fn example(client: Client) -> Result<()> {
    /// let mut watch = client.add_watch("/services", WatchMode::Recursive).await?;
    /// loop {
    ///     match watch.recv().await? {
    ///         WatchUpdate::Event(event) => println!("{:?} {}", event.kind(), event.path()),
    ///         WatchUpdate::Gap => println!("read it all again"),
    ///     }
    /// }
    /// # }
    /// ```
    pub fn add_watch(&self, path: &str, mode: WatchMode) -> Call<PersistentWatch> {
        let slot = WatchSlot::Persistent(Box::new(Mailbox::new(self.shared().max_queued_events)));
        let convert: Convert<_> = pick!(Response::Done, watch => PersistentWatch::new(watch));
        self.call(&Request::AddWatch { path, mode }, Some(slot), convert)
    }

    /// Removes every watch that the session has on a path, whichever handle set it. Each ends with
    /// [`WatchRemoved`](zk_proto::ErrorKind::WatchRemoved). To remove a single watch, drop it.
    ///
    /// Fails with [`NoWatcher`](zk_proto::ErrorKind::NoWatcher) if there is none. Needs a 3.5 server.
    pub fn remove_watches(&self, path: &str) -> Call<()> {
        self.call(&Request::RemoveWatches { path, which: WatchType::Any }, None, DONE)
    }

    /// Succeeds if the server holds such a watch on a path, and otherwise fails with
    /// [`NoWatcher`](zk_proto::ErrorKind::NoWatcher). Servers before 3.9 may count other sessions'
    /// watches too. Needs a 3.5 server.
    pub fn check_watches(&self, path: &str, which: WatchType) -> Call<()> {
        self.call(&Request::CheckWatches { path, which }, None, DONE)
    }
}
