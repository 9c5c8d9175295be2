//! Applying many writes, in transactions of a size that the servers take well.

use futures_util::TryFutureExt;
use zk_client::{Client, Op, OpResult};

use crate::{Error, Tenure, retry::may_have_run};

/// A transaction holds up all other writes, so it is kept well below what the servers allow.
pub(super) const TRANSACTION_OPS: usize = 1000;
const TRANSACTION_BYTES: usize = 128 << 10;

/// How far [`write_many`] got, and why it stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}, after {applied} operations were applied")]
#[non_exhaustive]
pub struct PartialWrite<E = zk_client::Error> {
    /// How many of the first operations were applied.
    pub applied: usize,
    /// How many operations after those were in a transaction whose reply was lost or unreadable. Either all of
    /// them were applied or none. Any others were not applied.
    pub in_doubt: usize,
    /// The error. Its [`op_index`](zk_client::Error::op_index) counts from the first operation.
    pub cause: E,
}

/// Applies `ops` in order, in as many transactions as their size requires.
///
/// A server's cost is mostly per transaction, so this is many times faster than a request for each.
/// It is not atomic: it stops at the first transaction that fails, and says how far it got. Nothing
/// is sent twice. [`Tenure::write_many`] does the same for as long as a lock is held.
///
/// ```
/// use zk_client::Op;
///
/// # async fn example(client: zk_client::Client) {
/// let ops: Vec<_> = (0..50_000).map(|id| Op::create(format!("/users/{id}"), "{}")).collect();
/// if let Err(partial) = zk_recipes::write_many(&client, &ops).await {
///     let untouched = &ops[partial.applied + partial.in_doubt..];
///     eprintln!("{} users are left to create: {}", untouched.len(), partial.cause);
/// }
/// # }
/// ```
pub async fn write_many(client: &Client, ops: &[Op]) -> Result<(), PartialWrite> {
    write_with_fence(client, None, ops, |transaction| client.multi(transaction).err_into())
        .await
        .map_err(|PartialWrite { applied, in_doubt, cause }| match cause {
            Error::Client(cause) => PartialWrite { applied, in_doubt, cause },
            other => unreachable!("only a fenced write fails as {other}"),
        })
}

impl Tenure {
    /// Like [`write_many`], with each transaction fenced as in [`multi`](Self::multi). Once the
    /// holder's node is gone nothing more is applied, and the cause is [`Error::Lost`].
    pub async fn write_many(&self, ops: &[Op]) -> Result<(), PartialWrite<Error>> {
        write_with_fence(self.session(), Some(self.check()), ops, |ops| self.multi(ops)).await
    }
}

/// `send` puts `fence` before each transaction.
async fn write_with_fence<F: Future<Output = Result<Vec<OpResult>, Error>>>(
    client: &Client,
    fence: Option<Op>,
    ops: &[Op],
    send: impl Fn(&[Op]) -> F,
) -> Result<(), PartialWrite<Error>> {
    let mut applied = 0;
    while applied < ops.len() {
        let transaction = next_transaction(client, fence.as_slice(), &ops[applied..]);
        // Only one is in flight, because the next would be applied even if this one failed.
        send(transaction).await.map_err(|error| stopped(applied, transaction, error))?;
        applied += transaction.len();
    }
    Ok(())
}

/// The first of `ops` that make one transaction behind `fence`. It has at least one, so that an
/// operation that fits nowhere gets the client's error for that.
fn next_transaction<'a>(client: &Client, fence: &[Op], ops: &'a [Op]) -> &'a [Op] {
    let mut bytes = 0;
    let modest = ops.iter().take(TRANSACTION_OPS).take_while(|op| {
        bytes += client.root().len() + op.path().len() + data_len(op);
        bytes <= TRANSACTION_BYTES
    });
    let fenced: Vec<_> = fence.iter().chain(modest).cloned().collect();
    &ops[..client.count_fitting(&fenced).saturating_sub(fence.len()).max(1)]
}

fn data_len(op: &Op) -> usize {
    match op {
        Op::Create { data, .. } | Op::SetData { data, .. } => data.len(),
        _ => 0,
    }
}

fn stopped(applied: usize, transaction: &[Op], error: Error) -> PartialWrite<Error> {
    let is_unknown = error.client_kind().is_some_and(may_have_run);
    let cause = match error {
        Error::Client(error) => match error.op_index() {
            Some(index) => error.with_op_index(applied + index).into(),
            None => error.into(),
        },
        other => other,
    };
    PartialWrite { applied, in_doubt: if is_unknown { transaction.len() } else { 0 }, cause }
}
