//! Joining the queue.

use futures_lite::future::zip;
use zk_client::{Children, Client, CreateMode, ErrorKind, Op, OpResult, validate_path};

use super::name::{Contender, Marker, check_sequence};
use crate::{
    error::{Result, found, unless},
    hold::{Footprint, Guard, Hold, Nodes, Tenure, Trace, wait_for_removals},
    path::{join, name_of, parent},
    retry::Losses,
    sessions::wait_until_writable,
    steady::Steady,
    tree::{Parents, create_in_containers, ensure_path},
    uuid::uuid,
};

/// Where and as what to contend.
#[derive(Clone, Debug)]
pub(crate) struct Contest {
    pub(crate) client: Client,
    pub(crate) directory: String,
    pub(crate) marker: Marker,
    pub(crate) id: String,
    /// Whether to make a second node, in kazoo's style. No single name queues rightly for both.
    pub(crate) paired: bool,
    /// Whether the directory's parent is the recipe's own too.
    pub(crate) is_nested: bool,
}

/// The nodes of a contender's latest attempt. Replacing it removes those of the one before.
pub(crate) type Entry = Option<Footprint<Nodes>>;

/// A place in the queue. Its tenure is not handed out until its turn has come.
pub(crate) struct Ticket {
    pub(crate) tenure: Tenure,
    /// The queue as it stood after joining.
    pub(crate) children: Children,
}

impl Contest {
    pub(crate) fn new(client: &Client, directory: String, marker: Marker) -> Self {
        Self {
            client: client.clone(),
            directory,
            marker,
            id: String::new(),
            paired: false,
            is_nested: false,
        }
    }

    /// Joins at the back. `None` if the node was gone again at once.
    pub(crate) async fn join(&self, entry: &mut Entry) -> Result<Option<Ticket>> {
        validate_path(&self.directory)?;
        // Giving up during these two waits leaves nothing to clean up.
        wait_for_removals(&self.client, &self.directory).await;
        wait_until_writable(&self.client).await?;
        let prefix = self.fresh_prefix();
        let unknown = Nodes::Prefixed { directory: self.directory.clone(), prefix: prefix.clone() };
        let footprint = entry.insert(Footprint::new(&self.client, unknown));
        let session = footprint.session().clone();
        let paths = self.create(&session.with_request_timeout(None), &prefix).await?;
        footprint.narrow(Nodes::At(paths.clone()));
        for path in &paths {
            check_sequence(&self.directory, sequence_of(path)?)?;
        }
        let (tenure, children) = zip(Tenure::begin(&session, &paths), self.list(&session)).await;
        let (Some(tenure), Some(children)) = (tenure?, children?) else { return Ok(None) };
        footprint.uphold(&tenure);
        Ok(Some(Ticket { tenure, children }))
    }

    /// Swaps a guard's nodes for this contest's in one step, keeping their numbers. With new ones,
    /// a writer that is already waiting would get in between. The token is kept for that reason too.
    pub(crate) async fn take_over(&self, old: Guard) -> Result<Guard> {
        let (session, prefix) = (old.session(), self.fresh_prefix());
        let mut paths = Vec::new();
        for (stem, old_path) in self.stems(&prefix).zip(old.paths()) {
            paths.push(format!("{stem}{:010}", sequence_of(old_path)?));
        }
        let creates = paths.iter().map(|it| Op::create_with(it, &self.id, CreateMode::Ephemeral));
        let swap: Vec<_> = creates.chain(old.paths().iter().map(Op::delete)).collect();

        let footprint = Footprint::new(&self.client, Nodes::At(paths.clone()));
        old.end();
        let swapped = Steady::new(session).repeat(|client| client.multi(&swap)).await;
        // The new nodes exist if an earlier reply was lost, and the old ones do not if the lock was.
        found(unless(ErrorKind::NodeExists, swapped))?;
        let tenure = Tenure::begin(session, &paths).await?.ok_or_else(|| old.loss())?;
        let tenure = tenure.with_token(old.token()).confirm().await?.ok_or_else(|| old.loss())?;
        old.forget();
        Ok(Guard::new(tenure, footprint))
    }

    /// `None` if the directory is gone, and so every node in it.
    pub(crate) async fn list(&self, session: &Client) -> Result<Option<Children>> {
        let listing = Steady::new(session).repeat(|it| it.get_children(&self.directory)).await;
        Ok(found(listing)?)
    }

    /// Makes this attempt's nodes exactly once, and gives their paths with Curator's first.
    async fn create(&self, session: &Client, prefix: &str) -> Result<Vec<String>> {
        let steady = Steady::new(session);
        let create = |stem| Op::create_with(stem, &self.id, CreateMode::EphemeralSequential);
        let creates: Vec<_> = self.stems(prefix).map(create).collect();
        // A semaphore's two directories lie in a third.
        let depth = if self.is_nested { 2 } else { 1 };
        let directories = &[&self.directory, parent(&self.directory)][..depth];
        let mut losses = Losses::default();
        loop {
            let made = match self.paired {
                // kazoo makes its directory only once, and fails if a container has been swept.
                true => steady.once(|client| client.multi(&creates)).await,
                false => create_in_containers(session, directories, &creates).await,
            };
            match made {
                Ok(made) => {
                    return Ok(made
                        .iter()
                        .filter_map(OpResult::created_path)
                        .map(Into::into)
                        .collect());
                }
                Err(error) if error.kind() == ErrorKind::NoNode && self.paired => {
                    ensure_path(session, &self.directory, Parents::Persistent).await?;
                }
                Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                    let mut paths = Nodes::find(&steady, &self.directory, prefix).await?;
                    paths.sort_by_key(|path| !path.starts_with(creates[0].path()));
                    if paths.len() == creates.len() {
                        return Ok(paths);
                    }
                    // Half of a pair is left only if someone has deleted the other.
                    Nodes::At(paths).erase(&steady).await?;
                    losses.add();
                    losses.check(&self.directory, self.id.len() * creates.len())?;
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// The paths of the nodes, without their numbers.
    fn stems(&self, prefix: &str) -> impl Iterator<Item = String> {
        let markers = [Some(self.marker), self.paired.then(|| self.marker.for_kazoo())];
        let stem =
            move |marker: Marker| join(&self.directory, &format!("{prefix}{}", marker.text()));
        markers.into_iter().flatten().map(stem)
    }

    fn fresh_prefix(&self) -> String {
        format!("_c_{}-", uuid(&self.client))
    }
}

impl Ticket {
    /// This contender, unless it has lost a node. Every look at the queue starts with this.
    pub(crate) fn find_self(&self) -> Option<Contender<'_>> {
        let name = name_of(self.tenure.path());
        let is_intact = self.children.contains(name) && self.tenure.state() != Hold::Lost;
        Contender::parse(name).filter(|_| is_intact)
    }
}

fn sequence_of(path: &str) -> zk_client::Result<i32> {
    let malformed = || zk_client::Error::new(ErrorKind::Malformed).with_path(path);
    let contender = Contender::parse(name_of(path));
    Ok(contender.ok_or_else(|| malformed().with_detail("no sequence number"))?.sequence)
}
