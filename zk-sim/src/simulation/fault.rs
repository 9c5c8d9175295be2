//! The kinds of fault, and how often each strikes.

/// A kind of fault. Each seed switches on some of them, and draws a rate for each.
///
/// `T` is the [session timeout](super::World::session_timeout).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// A read gives only some of the bytes that have arrived.
    ShortRead,
    /// A write takes only some of its bytes, or none for a while.
    ShortWrite,
    /// A link stalls at any byte, in one direction, for up to `T`.
    Stall,
    /// A link breaks at any byte.
    Reset,
    /// Nothing passes between a process and any server in one direction, for up to `2T`.
    BlackHole,
    /// A write is committed, and its link breaks before the reply.
    LostReply,
    /// A server falls up to `T` behind the log.
    Lag,
    /// A server accepts links and bytes, and answers nothing for up to `2T`.
    Mute,
    /// A server closes its links, and refuses new ones for up to `2T`.
    Crash,
    /// A server is cut off from the other servers for up to `3T`, while clients still reach it. If
    /// it leads, the others may replace it before it notices.
    Partition,
    /// Nothing passes from one server to another for up to `2T`. The other direction still works.
    PeerStall,
    /// A server moves to a new address, and lookups fail, hang or give old answers for a while.
    Dns,
    /// A process is cut off in both directions for longer than its sessions can last.
    Expiry,
    /// A session ends before its timeout has run, as when someone else closes it or the leader's
    /// clock jumps.
    ///
    /// No client can know of that in time. It is the one fault under which a
    /// [lease](zk_client::Client::lease) does not hold. So to test mutual exclusion, leave it
    /// out, or assert only until it [has struck](super::World::has_struck).
    EarlyExpiry,
    /// All tasks of a process stand still for up to `2T`, the client's own too.
    Pause,
    /// Like a pause, but the process's clock and timers stand still too, as on a machine that
    /// sleeps.
    Suspend,
    /// One of the scenario's tasks stands still for up to `T`, while its client goes on.
    SlowConsumer,
    /// A [cancellable](super::World::cancellable) future is dropped at one of its awaits.
    Cancel,
}

impl Fault {
    /// Every kind.
    pub const ALL: [Self; 18] = [
        Self::ShortRead,
        Self::ShortWrite,
        Self::Stall,
        Self::Reset,
        Self::BlackHole,
        Self::LostReply,
        Self::Lag,
        Self::Mute,
        Self::Crash,
        Self::Partition,
        Self::PeerStall,
        Self::Dns,
        Self::Expiry,
        Self::EarlyExpiry,
        Self::Pause,
        Self::Suspend,
        Self::SlowConsumer,
        Self::Cancel,
    ];

    /// The odds that a seed chooses from. With odds of `n`, the fault strikes at one chance in `n`.
    pub(super) fn odds(self) -> [usize; 3] {
        match self {
            // Each read or write is a chance.
            Self::ShortRead | Self::ShortWrite => [2, 8, 32],
            Self::Stall | Self::Reset => [12, 60, 300],
            // Each commit is a chance.
            Self::LostReply => [3, 10, 40],
            // Each poll is a chance.
            Self::SlowConsumer => [10, 40, 160],
            Self::Cancel => [4, 16, 64],
            // The rest get a chance a few times in each session timeout.
            Self::Lag => [2, 4, 12],
            Self::BlackHole | Self::Mute | Self::Crash | Self::Dns | Self::Pause => [5, 12, 30],
            Self::Partition | Self::PeerStall => [3, 8, 20],
            Self::Expiry | Self::EarlyExpiry | Self::Suspend => [8, 20, 50],
        }
    }
}

/// One value for each kind of fault.
pub(super) type PerFault<T> = [T; Fault::ALL.len()];
