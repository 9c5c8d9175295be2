//! Every pattern, written once for all the async clients.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use futures_util::stream::FuturesUnordered;
use futures_util::{TryFutureExt, TryStreamExt};

use crate::Pattern;
use crate::clients::Client;
use crate::executor::Executor;
use crate::fixture::{
    self, AFTER_KILL, BEFORE_KILL, CHILD_NAME_SIZE, CHILDREN, CREATED, EVENT_BURST, EVENTS, LARGE,
    LARGE_SIZE, LOCK, Node, PARENT, PHASE, SMALL_SIZE, TREE, TREE_NODES, check_value,
};
use crate::meter::{Batch, Meter, PauseFinder};
use crate::pattern::{
    CONTENDERS, CREATES, PIPELINE_DEPTH, READS_PER_TASK, SERIAL_READS, TASKS, TURNS, WATCHES,
};

/// Takes samples for as long as the runner asks for them.
pub(crate) async fn run<C: Client, F: Future<Output = Result<C>>>(
    connect: impl Fn() -> F,
    pattern: Pattern,
    executor: Executor,
) -> Result<()> {
    let count = if pattern == Pattern::Handover { CONTENDERS } else { 1 };
    let sessions = try_join_all((0..count).map(|_| connect())).await?;
    let client = sessions[0].clone();
    let mut events = None;
    let mut held = Vec::new();
    while let Some(duration) = smol::unblock(Meter::next_request).await? {
        let mut meter = Meter::start(duration)?;
        loop {
            let batch = match pattern {
                Pattern::Pipelined => pipelined_reads(&client).await?,
                Pattern::Writes => pipelined_writes(&client).await?,
                Pattern::Creates => creates(&client).await?,
                Pattern::Tasks => tasks(&client, executor).await?,
                Pattern::Serial => serial(&client, 0, SERIAL_READS).await?,
                Pattern::Large => large(&client).await?,
                Pattern::Children => children(&client).await?,
                Pattern::Events => event_burst(&client, &mut events).await?,
                Pattern::Watches => watches(&client, &mut held).await?,
                Pattern::Tree => tree(&client).await?,
                Pattern::Lock | Pattern::Handover => take_turns(&sessions).await?,
                Pattern::Failover => failover(&client).await?,
            };
            if !meter.record(batch) {
                break;
            }
        }
        meter.report()?;
    }
    Ok(())
}

async fn pipelined_reads<C: Client>(client: &C) -> Result<Batch> {
    let reads = nodes_from(0).take(PIPELINE_DEPTH).map(|node| (node, client.read(&node.path)));
    pipeline(C::QUEUES_ON_CALL, reads.collect(), |node, value| {
        check_value(&node.path, SMALL_SIZE, &value)
    })
    .await
}

async fn pipelined_writes<C: Client>(client: &C) -> Result<Batch> {
    let nodes = nodes_from(0).take(PIPELINE_DEPTH);
    let writes = nodes.map(|node| (node, client.write(&node.path, &node.value)));
    pipeline(C::QUEUES_ON_CALL, writes.collect(), |node, stored| {
        ensure!(stored == SMALL_SIZE, "{stored} bytes were stored at {}", node.path);
        Ok(())
    })
    .await
}

async fn creates(client: &impl Client) -> Result<Batch> {
    client.create_many(CREATED, &fixture::nodes()[0].value, CREATES).await?;
    Ok(Batch::Operations(CREATES))
}

async fn tasks<C: Client>(client: &C, executor: Executor) -> Result<Batch> {
    let spawn = |first| {
        let client = client.clone();
        executor.spawn(async move { serial(&client, first, READS_PER_TASK).await.map(drop) })
    };
    for task in (0..TASKS).map(spawn).collect::<Vec<_>>() {
        task.await?;
    }
    Ok(Batch::Operations(TASKS * READS_PER_TASK))
}

async fn serial(client: &impl Client, first: usize, count: usize) -> Result<Batch> {
    for node in nodes_from(first).take(count) {
        check_value(&node.path, SMALL_SIZE, &client.read(&node.path).await?)?;
    }
    Ok(Batch::Operations(count))
}

async fn large(client: &impl Client) -> Result<Batch> {
    check_value(LARGE, LARGE_SIZE, &client.read(LARGE).await?)?;
    Ok(Batch::Operations(1))
}

async fn children(client: &impl Client) -> Result<Batch> {
    let mut length = 0;
    client.visit_children(PARENT, |name| length += name.len()).await?;
    ensure!(length == CHILDREN * CHILD_NAME_SIZE, "the names have {length} bytes in all");
    Ok(Batch::Operations(1))
}

async fn event_burst<C: Client>(client: &C, events: &mut Option<C::Events>) -> Result<Batch> {
    let events = match events {
        Some(events) => events,
        None => events.insert(client.subscribe(EVENTS).await?),
    };
    let consume = async {
        for _ in 0..EVENT_BURST {
            ensure!(C::next_is_change_of(events, EVENTS).await, "wrong event");
        }
        Ok(())
    };
    futures_lite::future::try_zip(client.write(EVENTS, &[]), consume).await?;
    Ok(Batch::Operations(EVENT_BURST))
}

/// The handles in `held` count towards the heap, since a user has to keep them too.
async fn watches<C: Client>(client: &C, held: &mut Vec<C::Watch>) -> Result<Batch> {
    held.reserve_exact(WATCHES);
    for start in (0..WATCHES).step_by(PIPELINE_DEPTH) {
        let paths: Vec<_> = (start..start + PIPELINE_DEPTH).map(fixture::node_path).collect();
        let requests = paths.iter().map(|path| ((), client.watch(path))).collect();
        pipeline(C::QUEUES_ON_CALL, requests, |(), watch| {
            held.push(watch);
            Ok(())
        })
        .await?;
    }
    // One more, set on top of all those, shows that they are of a kind that fires.
    let probe = client.watch(PHASE).await?;
    client.write(PHASE, &[]).await?;
    ensure!(C::fires_for(probe, PHASE).await, "the watch did not fire");
    Ok(Batch::Operations(WATCHES))
}

async fn tree(client: &impl Client) -> Result<Batch> {
    let mut nodes = 0;
    let visit = |path: &str, value: &[u8]| {
        nodes += usize::from(path != TREE && check_value(path, SMALL_SIZE, value).is_ok());
    };
    client.visit_cached_tree(TREE, visit).await.context("loading the tree")?;
    ensure!(nodes == TREE_NODES, "{nodes} good nodes in the cache");
    Ok(Batch::Operations(1))
}

async fn take_turns(sessions: &[impl Client]) -> Result<Batch> {
    let is_held = AtomicBool::new(false);
    let inside = || async {
        ensure!(!is_held.swap(true, Ordering::SeqCst), "the lock has two holders");
        futures_lite::future::yield_now().await;
        is_held.store(false, Ordering::SeqCst);
        Ok(())
    };
    let turns = sessions.iter().map(|session| async {
        for _ in 0..TURNS {
            session.with_lock(LOCK, inside()).await?;
        }
        anyhow::Ok(())
    });
    try_join_all(turns.collect::<Vec<_>>()).await?;
    Ok(Batch::Operations(sessions.len() * TURNS))
}

async fn failover(client: &impl Client) -> Result<Batch> {
    let mut pauses = PauseFinder::default();
    loop {
        // A read that the kill interrupts is simply repeated.
        let Ok(value) = client.read(PHASE).await else { continue };
        pauses.answered();
        if *value == *AFTER_KILL {
            return Ok(pauses.finish());
        }
        ensure!(*value == *BEFORE_KILL, "wrong value for {PHASE}");
    }
}

/// Has all the requests in flight at once, in the cheapest way that the client allows.
async fn pipeline<K, T>(
    already_queued: bool,
    requests: Vec<(K, impl Future<Output = Result<T>>)>,
    mut check: impl FnMut(K, T) -> Result<()>,
) -> Result<Batch> {
    let count = requests.len();
    if already_queued {
        for (key, request) in requests {
            check(key, request.await?)?;
        }
    } else {
        let mut pending = FuturesUnordered::new();
        for (key, request) in requests {
            pending.push(request.map_ok(|result| (key, result)));
        }
        while let Some((key, result)) = pending.try_next().await? {
            check(key, result)?;
        }
    }
    Ok(Batch::Operations(count))
}

fn nodes_from(first: usize) -> impl Iterator<Item = &'static Node> {
    fixture::nodes().iter().cycle().skip(first)
}
