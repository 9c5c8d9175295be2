//! Bursts of reads and writes, and the check of each answer.

use std::sync::Arc;

use futures_lite::future::poll_once;
use zk_client::{
    BoxFuture, Call, Children, CreateMode, Data, ErrorKind, Node, Op, Read, ReadResult, Result,
    Stat, Status,
};

use super::history::ReportedOutcome;
use super::worker::{PATHS, Target, Worker, is_within};

/// What a successful request says of its node. `None` is a missing node.
#[derive(Debug)]
pub(super) enum Answer {
    Data(Option<Node>),
    Stat(Option<Stat>),
    Children(Option<Children>),
    /// The stat after null or empty data was set.
    DataCleared(Stat, Data),
    Created(String),
    Written,
    /// A sync, after which the server must have applied this zxid.
    Synced(i64),
    Nothing,
}

struct Queued {
    target: Target,
    tag: Option<usize>,
    /// A multi's errors name the operation's path, if any.
    is_multi: bool,
    answer: Option<BoxFuture<Result<Answer>>>,
    outcome: Option<Result<Answer>>,
}

pub(super) async fn work(worker: Arc<Worker>) {
    while worker.is_working() {
        if worker.world().one_in(4) {
            worker.client.ready().await;
        }
        burst(&worker).await;
        worker.world().idle().await;
    }
}

/// Checks an answer against the log. Returns the oldest zxid, from `min_zxid` on, at which the node
/// was as the answer says.
pub(super) fn check_answer(
    worker: &Worker,
    target: &Target,
    min_zxid: i64,
    answer: &Answer,
) -> i64 {
    let (history, path) = (worker.shared.history(), target.path);
    let node_at = |zxid| history.node_at(path, zxid).map(|node| (node.zxid, node.data.as_deref()));
    let exact = |data: &'_ Data| (!data.is_null()).then(|| data.to_vec());
    let has_data = |zxid, stat: &Stat, data: &Data| {
        node_at(zxid) == Some((stat.mzxid, exact(data).as_deref()))
    };
    let explains = |zxid| match answer {
        Answer::Data(None) | Answer::Stat(None) | Answer::Children(None) => node_at(zxid).is_none(),
        Answer::Data(Some(Node { stat, data })) | Answer::DataCleared(stat, data) => {
            has_data(zxid, stat, data)
        }
        Answer::Stat(Some(stat)) => {
            stat.pzxid <= zxid && node_at(zxid).is_some_and(|(mzxid, _)| mzxid == stat.mzxid)
        }
        Answer::Children(Some(names)) => history.children_at(path, zxid) == Some(names.sorted()),
        _ => true,
    };
    history.earliest(path, min_zxid, explains).unwrap_or_else(|| {
        match history.earliest(path, 0, explains) {
            Some(zxid) => {
                panic!("no older state: {path} is as of {zxid} after {min_zxid}: {answer:?}")
            }
            None => panic!("exact data: {path} was never {answer:?}"),
        }
    })
}

async fn burst(worker: &Worker) {
    let world = worker.world();
    let before = worker.client.status();
    let min_zxid = worker.min_zxid(before.generation);
    let only_reads = world.one_in(5);
    let mut queued = Vec::new();
    for _ in 0..world.pick(&[1, 1, 2, 3, 6]) {
        let outstanding = worker.client.stats().outstanding_requests;
        let mut request = if only_reads { read(worker, 0) } else { any_request(worker, &before) };
        if worker.client.stats().outstanding_requests > outstanding {
            queued.push(request);
        } else {
            let refusal = poll_once(request.answer.take().unwrap()).await;
            check_outcome(
                worker,
                &before,
                0,
                &request,
                &refusal.expect("order: neither queued nor refused"),
            );
        }
    }

    // The order of awaiting must not matter.
    let mut order: Vec<_> = queued.iter_mut().collect();
    if world.one_in(3) {
        order.reverse();
    }
    for request in order {
        request.outcome = world.cancellable(request.answer.take().unwrap()).await;
    }

    // Successes must come first, then unknown outcomes, and last the requests that were not sent.
    let (mut min_zxid, mut worst) = (min_zxid, 0);
    for request in &queued {
        let Some(outcome) = &request.outcome else { continue };
        min_zxid = check_outcome(worker, &before, min_zxid, request, outcome).unwrap_or(min_zxid);
        let rank = match outcome.as_ref().map_err(|error| error.kind()) {
            // A server rejects a credential before it answers earlier requests, so any place is
            // fine.
            Err(ErrorKind::AuthFailed) => worst,
            // It is refused when the server is known, whatever waits before it.
            Err(ErrorKind::Unimplemented) => worst,
            Err(ErrorKind::NotSent | ErrorKind::SessionExpired | ErrorKind::Closed) => 2,
            Err(ErrorKind::OutcomeUnknown) => 1,
            _ => 0,
        };
        assert!(rank >= worst, "order: {outcome:?} came behind a request that was lost");
        worst = rank;
    }
    worker.record_seen(before.generation, min_zxid);
}

/// Checks a request's outcome. For a success, returns the zxid that the session must have seen.
fn check_outcome(
    worker: &Worker,
    before: &Status,
    min_zxid: i64,
    Queued { target, tag, is_multi, .. }: &Queued,
    outcome: &Result<Answer>,
) -> Option<i64> {
    worker.process.note(format_args!("{} (write {tag:?}): {outcome:?}", target.path));
    if let Some(tag) = *tag {
        worker.shared.history().writes[tag].reported = match outcome.as_ref().map_err(|e| e.kind())
        {
            Ok(_) => ReportedOutcome::Applied,
            Err(ErrorKind::OutcomeUnknown | ErrorKind::ReplyTooLarge) => ReportedOutcome::Unknown,
            Err(_) => ReportedOutcome::NotApplied,
        };
    }
    let answer = match outcome {
        Ok(answer) => answer,
        Err(error) => {
            worker.check_error(error, before);
            let is_named = error.path().is_some_and(|path| path.starts_with(target.name()));
            assert!(*is_multi || is_named, "honest errors: the path of {error:?}");
            return None;
        }
    };
    let Some(tag) = *tag else {
        let min_zxid =
            if let Answer::Synced(zxid) = answer { min_zxid.max(*zxid) } else { min_zxid };
        return Some(check_answer(worker, target, min_zxid, answer));
    };
    let history = worker.shared.history();
    let zxid = history.writes[tag].applied_at;
    assert!(zxid > Some(min_zxid), "order: write {tag} succeeded at {zxid:?}, after {min_zxid}");
    if let Answer::Created(path) = answer {
        let created = &history.after(zxid? - 1)[0];
        assert_eq!(path, target.relative(&created.path), "exact data: the created path");
    }
    zxid
}

fn any_request(worker: &Worker, status: &Status) -> Queued {
    let world = worker.world();
    let target = worker.any_target();
    let (view, name) = (&target.view, target.name());
    let answer = match world.below(40) {
        0..=22 => return write(worker, target, status),
        kind @ 23..=34 => return read(worker, kind % 4),
        35 => {
            let data = world.pick(&[Data::NULL, Data::default()]);
            // Keeper stores null data as empty.
            let stored = if worker.is_on_keeper() { Data::default() } else { data.clone() };
            mapped(view.set_data(name, &data), |stat| Answer::DataCleared(stat, stored))
        }
        36 if name != "/" && target.path != PATHS[0] => {
            mapped(view.delete(name), |()| Answer::Nothing)
        }
        37 if world.one_in(2) => {
            worker.removals.lock().unwrap().push(target.path);
            mapped(view.remove_watches(name), |()| Answer::Nothing)
        }
        _ => {
            // A deposed leader answers a sync without having heard of its successor's commits.
            let zxid = world.model(|it| if it.has_deposed_leader() { 0 } else { it.last_zxid() });
            mapped(view.sync(name), move |()| Answer::Synced(zxid))
        }
    };
    Queued { target, tag: None, is_multi: false, answer: Some(answer), outcome: None }
}

fn read(worker: &Worker, kind: usize) -> Queued {
    let target = worker.any_target();
    let (view, name) = (&target.view, target.name());
    let answer: BoxFuture<_> = match kind {
        0 => {
            let call = view.get_data(name);
            Box::pin(async { missing_as_none(call.await).map(Answer::Data) })
        }
        1 => {
            let call = view.get_children(name);
            Box::pin(async { missing_as_none(call.await).map(Answer::Children) })
        }
        2 => mapped(view.exists(name), Answer::Stat),
        _ => {
            let call = view.multi_read(&[Read::children(name), Read::data(name)]);
            Box::pin(async {
                let data = missing_as_none(call.await?.remove(1))?;
                Ok(Answer::Data(data.and_then(ReadResult::into_node)))
            })
        }
    };
    Queued { target, tag: None, is_multi: kind == 3, answer: Some(answer), outcome: None }
}

fn write(worker: &Worker, target: Target, status: &Status) -> Queued {
    let world = worker.world();
    // Replies are copied, sliced or given a buffer of their own, depending on their size.
    let len = if world.one_in(10) { world.pick(&[300, 300, 5_000, 40_000]) } else { 0 };
    let (tag, data) = worker.shared.history().tag(status.session_id, len);
    let (view, name) = (&target.view, target.name());
    let other = world.pick(&PATHS);
    let other = if is_within(other, view.root()) { target.relative(other) } else { name };
    let is_deletable = name != "/" && target.path != PATHS[0];
    let exists = world.model(|model| model.tree().get(target.path).is_some());

    let mut ops = Vec::new();
    let answer = match world.below(8) {
        0..=5 if is_deletable && !exists => {
            let mode = world.pick(&[CreateMode::Persistent, CreateMode::Ephemeral]);
            Some(mapped(view.create_with(name, &data, mode), Answer::Created))
        }
        0 | 1 if is_deletable => {
            let then =
                if world.one_in(2) { Op::create(name, &data) } else { Op::set_data(other, &data) };
            ops = vec![Op::delete(name), then];
            None
        }
        2 | 3 => {
            ops = vec![Op::set_data(name, &data), Op::set_data(other, &data)];
            None
        }
        4 if target.path == PATHS[4] => {
            let call =
                view.create_with(&format!("{name}/n-"), &data, CreateMode::EphemeralSequential);
            Some(mapped(call, Answer::Created))
        }
        5 => {
            Some(mapped(view.set_data_if(name, &data, world.below(3) as i32), |_| Answer::Written))
        }
        _ => Some(mapped(view.set_data(name, &data), |_| Answer::Written)),
    };
    let answer = answer.or_else(|| Some(mapped(view.multi(&ops), |_| Answer::Written)));
    if worker.settings.request_frame.is_some_and(|limit| len > limit) {
        worker.shared.history().writes[tag].reported = ReportedOutcome::NotApplied;
    }
    Queued { target, tag: Some(tag), is_multi: !ops.is_empty(), answer, outcome: None }
}

fn mapped<T: 'static>(
    call: Call<T>,
    convert: impl FnOnce(T) -> Answer + Send + 'static,
) -> BoxFuture<Result<Answer>> {
    Box::pin(async { call.await.map(convert) })
}

pub(super) fn missing_as_none<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NoNode => Ok(None),
        other => other.map(Some),
    }
}
