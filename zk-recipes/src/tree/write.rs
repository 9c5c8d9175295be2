//! Applying many writes, in transactions of a size that the servers take well.

use zk_client::{Client, ErrorKind, Op};

use crate::{Error, Tenure};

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
    /// How many operations after those were in a transaction whose reply was lost. Either all of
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
    let mut applied = 0;
    while applied < ops.len() {
        let transaction = next_transaction(client, &[], &ops[applied..]);
        // Only one is in flight, because the next would be applied even if this one failed.
        client.multi(transaction).await.map_err(|error| stopped(applied, transaction, error))?;
        applied += transaction.len();
    }
    Ok(())
}

impl Tenure {
    /// Like [`write_many`], with each transaction fenced as in [`multi`](Self::multi). Once the
    /// holder's node is gone nothing more is applied, and the cause is [`Error::Lost`].
    pub async fn write_many(&self, ops: &[Op]) -> Result<(), PartialWrite<Error>> {
        let mut applied = 0;
        while applied < ops.len() {
            let transaction = next_transaction(self.session(), &[self.check()], &ops[applied..]);
            match self.multi(transaction).await {
                Ok(_) => applied += transaction.len(),
                Err(Error::Client(error)) => {
                    let PartialWrite { in_doubt, cause, .. } = stopped(applied, transaction, error);
                    return Err(PartialWrite { applied, in_doubt, cause: cause.into() });
                }
                Err(cause) => return Err(PartialWrite { applied, in_doubt: 0, cause }),
            }
        }
        Ok(())
    }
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

fn stopped(applied: usize, transaction: &[Op], error: zk_client::Error) -> PartialWrite {
    let in_doubt = if error.kind() == ErrorKind::OutcomeUnknown { transaction.len() } else { 0 };
    let cause = match error.op_index() {
        Some(index) => error.with_op_index(applied + index),
        None => error,
    };
    PartialWrite { applied, in_doubt, cause }
}
