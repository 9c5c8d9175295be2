//! Many reads, pipelined within a bounded window.

use std::{
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    sync::{Mutex, PoisonError},
    task::{Context, Poll, ready},
};

use zk_client::{
    BoxFuture, Call, Children, Client, Error, ErrorKind, Node, Read, ReadResult, Result,
    validate_path,
};

use crate::retry::{Retry, has_waited_enough, is_transient};

/// Reads many nodes, and gives a result for each path, in order.
///
/// The reads are pipelined, with a bounded number in flight, and ride out lost
/// connections. They are no snapshot, but none sees an older state than the one before it. The
/// outer error is an invalid path, a read that waited too long, or the end of the session.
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
            nodes
                .push(answer.and_then(|found| {
                    found.into_node().ok_or_else(|| ErrorKind::Malformed.into())
                }));
        }
        Ok(nodes)
    }
}

/// Enough to keep a server busy while the client digests what has come.
const MOST_IN_FLIGHT: usize = 1024;
/// What the replies in flight should add up to. Sizes are known only afterwards, so this is a
/// forecast from the latest ones.
const BYTES_IN_FLIGHT: usize = 8 << 20;
/// So many nodes of the largest size fit into [`BYTES_IN_FLIGHT`].
const FIRST_WINDOW: usize = 8;

/// A queue of reads that are answered in order. The session batches them as it sees fit.
pub(crate) struct Reader {
    client: Client,
    waiting: VecDeque<Read>,
    in_flight: VecDeque<(Read, Reply)>,
    answered: VecDeque<Answer>,
    /// The size of the largest recent answer. It fades as smaller ones come.
    expected_size: usize,
    /// Grows by one with each answer, and so doubles with each round trip.
    opened_window: usize,
    failures: u32,
    /// The mutex is never locked. It only makes the reader `Sync`.
    pause: Option<Mutex<BoxFuture<()>>>,
}

/// A read, and what it found or why this node cannot be read.
pub(crate) type Answer = (Read, Result<ReadResult>);

enum Reply {
    Data(Call<Node>),
    Children(Call<Children>),
}

impl Reader {
    pub(crate) fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            answered: VecDeque::new(),
            expected_size: 0,
            opened_window: FIRST_WINDOW,
            failures: 0,
            pause: None,
        }
    }

    pub(crate) fn push(&mut self, read: Read) {
        self.waiting.push_back(read);
    }

    /// How many reads may be in flight, going by the size of the latest replies.
    pub(crate) fn window(&self) -> usize {
        (BYTES_IN_FLIGHT / self.expected_size.max(1)).clamp(1, self.opened_window)
    }

    /// The next answer, or `None` if no read is left. After an error, which is about the session,
    /// the unanswered reads are still queued. Cancel safe.
    pub(crate) async fn next(&mut self) -> Result<Option<Answer>> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// The next answer, if it came together with the previous one.
    pub(crate) fn try_next(&mut self) -> Option<Answer> {
        self.answered.pop_front()
    }

    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Answer>>> {
        while self.answered.is_empty() {
            if let Some(pause) = &mut self.pause {
                ready!(pause.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut().poll(cx));
                self.pause = None;
            }
            self.fill_window();
            if self.in_flight.is_empty() {
                break;
            }
            match self.take_replies(cx) {
                // The answers that came before a failure go first. It comes again if it lasts.
                Some(error) => {
                    self.start_over(error).or_else(|e| self.answered.front().map(drop).ok_or(e))?
                }
                None if self.answered.is_empty() => return Poll::Pending,
                None => self.fill_window(),
            }
        }
        Poll::Ready(Ok(self.try_next()))
    }

    fn fill_window(&mut self) {
        let room = self.window().saturating_sub(self.in_flight.len());
        for read in self.waiting.drain(..room.min(self.waiting.len())) {
            let reply = match &read {
                Read::Data(path) => Reply::Data(self.client.get_data(path)),
                Read::Children(path) => Reply::Children(self.client.get_children(path)),
            };
            self.in_flight.push_back((read, reply));
        }
    }

    /// Takes the replies that have come, up to an error that is not about its node.
    fn take_replies(&mut self, cx: &mut Context<'_>) -> Option<Error> {
        loop {
            let Poll::Ready(result) = (match &mut self.in_flight.front_mut()?.1 {
                Reply::Data(call) => Pin::new(call).poll(cx).map_ok(ReadResult::Data),
                Reply::Children(call) => Pin::new(call).poll(cx).map_ok(ReadResult::Children),
            }) else {
                return None;
            };
            let size = match &result {
                Err(error) if !is_about_the_node(error.kind()) => return result.err(),
                result => result.as_ref().map_or(0, size_of),
            };
            self.expected_size = size.max(self.expected_size - self.expected_size / 8);
            self.opened_window = (self.opened_window + 1).min(MOST_IN_FLIGHT);
            self.failures = 0;
            let (read, _) = self.in_flight.pop_front()?;
            self.answered.push_back((read, result));
        }
    }

    /// Takes back all that is in flight, so that answers stay in the order of the server's states.
    fn start_over(&mut self, error: Error) -> Result<()> {
        for (read, _) in self.in_flight.drain(..).rev() {
            self.waiting.push_front(read);
        }
        // Fewer go out at first, in case it was their number that the server or the queue refused.
        self.opened_window = 1;
        if !is_transient(error.kind()) || has_waited_enough(&error) {
            return Err(error);
        }
        self.failures = self.failures.saturating_add(1);
        self.pause = Some(Retry::default().pause(&**self.client.runtime(), self.failures).into());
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
