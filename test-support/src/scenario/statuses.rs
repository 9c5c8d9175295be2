//! A session's changes of state: their order, their reasons and their timing.

use std::mem;
use std::sync::{Arc, Weak};
use std::time::Duration;

use zk_client::{Cause, EventStream, LinkError, SessionEvent, State, Status};
use zk_sim::Version;
use zk_sim::simulation::{Fault, World};

use super::worker::Worker;

/// The time that a process may take to notice a timer.
pub(super) const SLACK: Duration = Duration::from_millis(10);

/// Checks each change of status, and returns the final one. It holds no client, so that the last
/// handle can be dropped.
pub(super) async fn follow(world: World, mut events: EventStream, renews: bool) -> Status {
    let (mut last, mut is_consecutive) = (None, false);
    while let Some(event) = events.recv().await {
        match event {
            SessionEvent::Status(status) => {
                if let Some(last) = last.as_ref().filter(|_| is_consecutive) {
                    check_change(&world, last, &status, renews);
                }
                (last, is_consecutive) = (Some(status), true);
            }
            SessionEvent::Gap => is_consecutive = false,
            _ => {}
        }
    }
    last.filter(|last| last.is_final).expect("one ending: the events ended without a final status")
}

/// Adds the checks that must hold after every step.
pub(super) fn add_invariants(worker: &Arc<Worker>) {
    let world = worker.world().clone();
    let expiry_limit = world.session_timeout() * 4 / 3 + SLACK;
    // How much a disconnected client has received, and since when.
    let (worker, mut silence): (Weak<Worker>, _) = (Arc::downgrade(worker), None);
    let mut was_connected = false;
    world.invariant(move |_| {
        let Some(worker) = worker.upgrade() else { return };
        let (client, world) = (&worker.client, worker.world());
        if let Some(limit) = worker.settings.outstanding {
            assert!(client.stats().outstanding_requests <= limit, "bounds: too many requests");
        }
        let Status { state, cause, .. } = client.status();
        let lost_link = mem::replace(&mut was_connected, state == State::Connected)
            && state == State::Disconnected
            && cause != Cause::LinkLost(LinkError::Moving);
        if lost_link {
            let left = client.stats().outstanding_requests;
            assert_eq!(left, 0, "honest errors: requests outlive their connection");
        }
        let received = (state == State::Disconnected).then(|| client.stats().bytes_received);
        silence.take_if(|(bytes, _)| Some(*bytes) != received);
        if let Some(bytes) = received {
            let (_, since) = *silence.get_or_insert((bytes, world.elapsed()));
            let is_overdue = world.elapsed() > since + expiry_limit;
            let stood_still = world.has_struck(Fault::Pause) || world.has_struck(Fault::Suspend);
            assert!(!is_overdue || stood_still, "loud expiry: it never came");
        }
    });
}

fn check_change(world: &World, old: &Status, new: &Status, renews: bool) {
    use State::{AuthFailed, Closed, Connected, Connecting, Disconnected, Expired};

    let same_session = new.generation == old.generation
        && (old.session_id.is_none() || new.session_id == old.session_id);
    let is_legal = match (old.state, new.state) {
        _ if old.is_final => false,
        (Expired, Connecting) => renews && new.generation == old.generation + 1,
        (Connecting | Disconnected, Connected) => {
            same_session && new.connections == old.connections + 1
        }
        (Connected, Disconnected) => same_session,
        (Connecting | Disconnected, Expired) => same_session && (renews || new.is_final),
        (_, Closed | AuthFailed) => new.is_final,
        _ => false,
    };
    assert!(is_legal, "loud expiry: {old:?} cannot be followed by {new:?}");

    if new.cause == Cause::ExpiredByServer {
        let id = new.session_id.unwrap().0;
        let is_expired = world.model(|model| model.is_called_expired(id));
        assert!(is_expired, "honest errors: the session has not expired");
    }
    world.mark(match &new.cause {
        Cause::ExpiredByServer => "expired by the server",
        Cause::ExpiredLocally => "expired locally",
        Cause::NotResumable => {
            assert_eq!(world.version(), Version::Keeper, "honest errors: ZooKeeper resumes");
            "not resumable"
        }
        Cause::Renewing => "renewed",
        Cause::Resumed => "resumed",
        Cause::LinkLost(LinkError::Moving) => "moved to another server",
        Cause::LinkLost(LinkError::TimedOut(_)) => "left a silent server",
        Cause::LinkLost(LinkError::Protocol(what)) => panic!("a false alarm: {what}"),
        Cause::CloseUnconfirmed => "closed without confirmation",
        Cause::DriverStopped => "the driver was dropped",
        Cause::AuthRejected(_) => "rejected",
        _ => return,
    });
}
