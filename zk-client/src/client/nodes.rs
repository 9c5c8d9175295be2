//! Reading and writing nodes.

use zk_proto::{
    Acl, Children, CreateMode, CreateOptions, Node, Op, OpResult, Payload, Read, ReadResult,
    Request, Response, Result, Stat,
};

use super::handle::Client;
use crate::call::{Call, Convert, pick};

impl Client {
    /// Creates a persistent node with the default ACL, and gives its path. Its parent must exist.
    pub fn create(&self, path: &str, data: impl Payload) -> Call<String> {
        self.create_with(path, data, CreateMode::Persistent)
    }

    /// Creates a node with a mode, or with a mode and an ACL, and gives its final path.
    ///
    /// ```
    /// # use zk_client::{Acl, Client, CreateMode, Result};
    /// # async fn example(client: Client) -> Result<()> {
    /// let ticket = client.create_with("/queue/n-", "", CreateMode::EphemeralSequential).await?;
    /// client.create_with("/secret", "x", CreateMode::Persistent.with_acl(Acl::CREATOR_ALL)).await?;
    /// # Ok(()) }
    /// ```
    pub fn create_with<'a>(
        &self,
        path: &str,
        data: impl Payload,
        options: impl Into<CreateOptions<'a>>,
    ) -> Call<String> {
        let request = create(path, data.as_payload(), options.into(), false);
        self.call(&request, None, pick!(Response::Created { path, .. } => path))
    }

    /// Like [`create_with`](Self::create_with), and gives the new node's stat too. Needs a 3.5
    /// server.
    pub fn create_with_stat<'a>(
        &self,
        path: &str,
        data: impl Payload,
        options: impl Into<CreateOptions<'a>>,
    ) -> Call<(String, Stat)> {
        let request = create(path, data.as_payload(), options.into(), true);
        self.call(
            &request,
            None,
            pick!(Response::Created { path, stat: Some(stat) } => (path, stat)),
        )
    }

    /// Deletes a node that has no children.
    pub fn delete(&self, path: &str) -> Call<()> {
        self.call(&Request::Delete { path, version: None }, None, DONE)
    }

    /// Deletes a node if its [`version`](Stat::version) is this one.
    pub fn delete_if(&self, path: &str, version: i32) -> Call<()> {
        self.call(&Request::Delete { path, version: Some(version) }, None, DONE)
    }

    /// A node's stat, or `None` if it is missing.
    pub fn exists(&self, path: &str) -> Call<Option<Stat>> {
        let request = Request::Exists { path, watch: false };
        self.call(&request, None, pick!(Response::Exists(stat) => stat))
    }

    /// A node's data and stat.
    #[inline]
    pub fn get_data(&self, path: &str) -> Call<Node> {
        self.call(&Request::GetData { path, watch: false }, None, |reply, _| reply.decode_node())
    }

    /// Sets a node's data, and gives its new stat.
    pub fn set_data(&self, path: &str, data: impl Payload) -> Call<Stat> {
        self.call(&Request::SetData { path, data: data.as_payload(), version: None }, None, STAT)
    }

    /// Sets a node's data if its [`version`](Stat::version) is this one, and gives its new stat.
    pub fn set_data_if(&self, path: &str, data: impl Payload, version: i32) -> Call<Stat> {
        let request = Request::SetData { path, data: data.as_payload(), version: Some(version) };
        self.call(&request, None, STAT)
    }

    /// The names of a node's children.
    pub fn get_children(&self, path: &str) -> Call<Children> {
        let request = Request::GetChildren { path, watch: false, with_stat: false };
        self.call(&request, None, pick!(Response::Children(children, _) => children))
    }

    /// The names of a node's children, and its stat.
    pub fn get_children_with_stat(&self, path: &str) -> Call<(Children, Stat)> {
        let request = Request::GetChildren { path, watch: false, with_stat: true };
        self.call(
            &request,
            None,
            pick!(Response::Children(children, Some(stat)) => (children, stat)),
        )
    }

    /// A node's ACL and stat. Without [`ADMIN`](zk_proto::Perms::ADMIN), digests come masked.
    pub fn get_acl(&self, path: &str) -> Call<(Vec<Acl>, Stat)> {
        self.call(&Request::GetAcl { path }, None, pick!(Response::Acl(acl, stat) => (acl, stat)))
    }

    /// Sets a node's ACL, and gives its new stat. This fires no watch.
    pub fn set_acl(&self, path: &str, acl: &[Acl]) -> Call<Stat> {
        self.call(&Request::SetAcl { path, acl: acl.into(), version: None }, None, STAT)
    }

    /// Sets a node's ACL if its [`aversion`](Stat::aversion) is this one, and gives its new stat.
    pub fn set_acl_if(&self, path: &str, acl: &[Acl], aversion: i32) -> Call<Stat> {
        self.call(&Request::SetAcl { path, acl: acl.into(), version: Some(aversion) }, None, STAT)
    }

    /// Makes the connected server catch up with the leader, so that reads made after this call see
    /// every write that was acknowledged to anyone before it. It is not a quorum operation: a
    /// leader that has just been deposed may still answer it.
    pub fn sync(&self, path: &str) -> Call<()> {
        self.call(&Request::Sync { path }, None, DONE)
    }

    /// Applies all of the operations, as one transaction, or none.
    ///
    /// A failure has the kind, [path](zk_proto::Error::path) and
    /// [index](zk_proto::Error::op_index) of the operation that caused it. An empty list can crash
    /// ClickHouse Keeper, so there it fails unsent, as `Unimplemented`.
    pub fn multi(&self, ops: &[Op]) -> Call<Vec<OpResult>> {
        self.call(&Request::Multi(ops.into()), None, pick!(Response::Multi(results) => results))
    }

    /// How many of the first `ops` fit into one [`multi`](Self::multi). That goes by their size as
    /// the server stores them, which is more than on the wire for sequential names and `auth` ACLs.
    pub fn count_fitting(&self, ops: &[Op]) -> usize {
        let limits = self.shared().lock().session.multi_limit();
        limits.count_fitting(self.scope(), ops)
    }

    /// Makes several reads in one request, with no write between them. Each succeeds or fails by
    /// itself. Needs a 3.6 server.
    ///
    /// The server builds the whole reply in memory, and about a hundred nodes of 1 MB can exhaust a
    /// small heap. Unless you know the nodes to be small, make the reads with
    /// [`get_data`](Self::get_data), which the client batches within safe limits.
    pub fn multi_read(&self, reads: &[Read]) -> Call<Vec<Result<ReadResult>>> {
        let request = Request::MultiRead(reads.into());
        self.call(&request, None, pick!(Response::MultiRead(results) => results))
    }

    /// The paths of this session's ephemeral nodes that start with `prefix`. That is compared as
    /// text, so `/a` also matches `/ab`. Needs a 3.6 server.
    pub fn get_ephemerals(&self, prefix: &str) -> Call<Vec<String>> {
        self.call(&Request::GetEphemerals { prefix }, None, pick!(Response::Paths(paths) => paths))
    }

    /// How many nodes lie below a node, at any depth. Needs a 3.6 server.
    pub fn count_descendants(&self, path: &str) -> Call<usize> {
        self.call(&Request::CountDescendants { path }, None, pick!(Response::Count(count) => count))
    }
}

pub(super) const DONE: Convert<()> = pick!(Response::Done => ());
const STAT: Convert<Stat> = pick!(Response::Stat(stat) => stat);

fn create<'a>(
    path: &'a str,
    data: Option<&'a [u8]>,
    CreateOptions { mode, acl, .. }: CreateOptions<'a>,
    with_stat: bool,
) -> Request<'a> {
    Request::Create { path, data, mode, acl: acl.map(Into::into), with_stat }
}
