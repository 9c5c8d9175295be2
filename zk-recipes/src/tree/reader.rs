//! Many reads, as pipelined multi-reads within a bounded window.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use zk_client::{
    BoxFuture, Client, Error, ErrorKind, Node, Read, ReadResult, Result, validate_path,
};

use crate::retry::{Retry, is_transient};

/// Reads many nodes, and gives a result for each path, in order.
///
/// The reads go out in batches, or one by one on a server without multi-read, and ride out lost
/// connections. They are no snapshot, but none sees an older state than the one before it. The
/// outer error is an invalid path or the end of the session.
///
/// ```
/// # async fn example(client: zk_client::Client) -> zk_client::Result<()> {
/// let names = client.get_children("/brokers").await?;
/// let paths = names.iter().map(|name| format!("/brokers/{name}"));
/// for broker in zk_recipes::read_many(&client, paths).await? {
///     println!("{:?}", broker?.data);
/// }
/// # Ok(()) }
/// ```
pub fn read_many<I>(
    client: &Client,
    paths: I,
) -> impl Future<Output = Result<Vec<Result<Node>>>> + Send + use<I>
where
    I: IntoIterator<Item: Into<String>>,
{
    let mut reader = Reader::new(client);
    let queued = paths
        .into_iter()
        .map(Into::into)
        .try_for_each(|path: String| validate_path(&path).map(|()| reader.push(Read::Data(path))));
    async move {
        queued?;
        let mut nodes = Vec::new();
        while let Some((_, answer)) = reader.next().await? {
            nodes.push(answer.and_then(|found| found.into_node().ok_or_else(malformed)));
        }
        Ok(nodes)
    }
}

/// Full-sized nodes in a full batch still fit the client's default reply limit.
const LARGEST_BATCH: usize = 125;
/// Enough to keep a server busy while the client digests a reply.
const BATCHES_IN_FLIGHT: usize = 4;
/// What the replies in flight should add up to. Sizes are known only afterwards, so this is a
/// forecast from the latest ones.
const BYTES_IN_FLIGHT: usize = 8 << 20;
/// The size that is assumed before any reply, so that the window opens gradually.
const FIRST_GUESS: usize = 128 << 10;

/// A queue of reads that are answered in order.
pub(crate) struct Reader {
    client: Client,
    waiting: VecDeque<Read>,
    in_flight: VecDeque<Batch>,
    reads_in_flight: usize,
    answered: VecDeque<Answer>,
    expected_size: usize,
    /// Halved by a failure. At 1, reads are plain requests.
    batch_limit: usize,
    has_multi_read: bool,
    failures: u32,
    pause: Option<BoxFuture<()>>,
}

/// A read, and what it found or why this node cannot be read.
pub(crate) type Answer = (Read, Result<ReadResult>);

struct Batch {
    reads: Vec<Read>,
    reply: BoxFuture<Result<Vec<Result<ReadResult>>>>,
}

impl Reader {
    pub(crate) fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            reads_in_flight: 0,
            answered: VecDeque::new(),
            expected_size: FIRST_GUESS,
            batch_limit: LARGEST_BATCH,
            has_multi_read: true,
            failures: 0,
            pause: None,
        }
    }

    pub(crate) fn push(&mut self, read: Read) {
        self.waiting.push_back(read);
    }

    /// How many reads may be in flight, going by the size of the latest replies.
    pub(crate) fn window(&self) -> usize {
        (BYTES_IN_FLIGHT / self.expected_size.max(1)).clamp(1, LARGEST_BATCH * BATCHES_IN_FLIGHT)
    }

    /// The next answer, or `None` if no read is left. After an error, which is about the session,
    /// the unanswered reads are still queued. Cancel safe.
    pub(crate) async fn next(&mut self) -> Result<Option<Answer>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The next answer, if it came in one batch with the previous one.
    pub(crate) fn try_next(&mut self) -> Option<Answer> {
        self.answered.pop_front()
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Answer>>> {
        loop {
            if let Some(answer) = self.try_next() {
                return Poll::Ready(Ok(Some(answer)));
            }
            if let Some(pause) = &mut self.pause {
                ready!(pause.as_mut().poll(cx));
                self.pause = None;
            }
            self.fill_window();
            let Some(oldest) = self.in_flight.front_mut() else { return Poll::Ready(Ok(None)) };
            let reply = ready!(Pin::new(&mut oldest.reply).poll(cx));
            let count = oldest.reads.len();
            match reply {
                Ok(results) if results.len() == count => self.accept(results),
                Ok(_) => self.start_over(malformed(), count)?,
                Err(error) if count == 1 && is_about_the_node(error.kind()) => {
                    self.accept(vec![Err(error)]);
                }
                Err(error) => self.start_over(error, count)?,
            }
        }
    }

    fn fill_window(&mut self) {
        let window = self.window();
        let limit = if self.has_multi_read { self.batch_limit } else { 1 };
        let size = limit.min(window.div_ceil(BATCHES_IN_FLIGHT));
        while !self.waiting.is_empty() && self.reads_in_flight + size <= window {
            let reads: Vec<_> = self.waiting.drain(..size.min(self.waiting.len())).collect();
            self.reads_in_flight += reads.len();
            self.in_flight.push_back(Batch { reply: self.send(&reads), reads });
        }
    }

    fn send(&self, reads: &[Read]) -> BoxFuture<Result<Vec<Result<ReadResult>>>> {
        match reads {
            [Read::Data(path)] => {
                let call = self.client.get_data(path);
                Box::pin(async { Ok(vec![Ok(ReadResult::Data(call.await?))]) })
            }
            [Read::Children(path)] => {
                let call = self.client.get_children(path);
                Box::pin(async { Ok(vec![Ok(ReadResult::Children(call.await?))]) })
            }
            _ => Box::pin(self.client.multi_read(reads)),
        }
    }

    fn accept(&mut self, results: Vec<Result<ReadResult>>) {
        let Some(Batch { reads, .. }) = self.in_flight.pop_front() else { return };
        self.reads_in_flight -= reads.len();
        let mean_size = results.iter().flatten().map(size_of).sum::<usize>() / reads.len();
        self.expected_size = mean_size.max(self.expected_size / 2);
        self.batch_limit = (self.batch_limit + 1).min(LARGEST_BATCH);
        self.failures = 0;
        self.answered.extend(reads.into_iter().zip(results));
        self.fill_window();
    }

    /// Takes back all that is in flight, so that answers stay in the order of the server's states.
    /// The next batches are smaller, in case it was this one's size that the server refused or
    /// dropped the connection for.
    fn start_over(&mut self, error: Error, failed_size: usize) -> Result<()> {
        for read in self.in_flight.drain(..).flat_map(|batch| batch.reads).rev() {
            self.waiting.push_front(read);
        }
        self.reads_in_flight = 0;
        self.batch_limit = failed_size.div_ceil(2);
        match error.kind() {
            ErrorKind::Unimplemented if failed_size > 1 => self.has_multi_read = false,
            kind if is_transient(kind) => {
                self.failures = self.failures.saturating_add(1);
                self.pause = Some(Retry::default().pause(&**self.client.runtime(), self.failures));
            }
            kind if is_about_the_node(kind) => {}
            _ => return Err(error),
        }
        Ok(())
    }
}

fn is_about_the_node(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(kind, NoNode | NoAuth | ReplyTooLarge | RequestTooLarge | Marshalling | InvalidPath)
}

fn size_of(found: &ReadResult) -> usize {
    match found {
        ReadResult::Data(node) => node.data.len(),
        ReadResult::Children(names) => names.iter().map(|name| name.len() + 4).sum(),
    }
}

fn malformed() -> Error {
    Error::new(ErrorKind::Malformed).with_detail("a multi-read's results do not match its reads")
}
