//! A lock and an election never have two holders, their tokens only rise, and the fence stops a
//! former holder's write.
//!
//! Most contenders know only one server. So a fault there cuts a holder off while its rivals go on.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;

use zk_recipes::{Election, Error, Hold, Tenure};
use zk_tokio::{Client, CreateMode, ErrorKind, Op, Wait};

use crate::context::{Context, SERVERS, ensure, is_interruption, pause, retry_interrupted};

const CONTENDERS: usize = SERVERS + 1;
/// Over so many handovers the faults cannot have missed the holders by luck.
const LONG_RUN: usize = 500;

pub(crate) fn lock(context: &Context) -> String {
    contend(context, "/lock", |client, resource| {
        let mutex = zk_recipes::Mutex::new(client, &resource.contest);
        loop {
            let is_last = context.is_healed();
            let guard = mutex.lock().wait().unwrap();
            let (tenure, has_written) = (guard.tenure(), resource.hold(&guard));
            if is_confirmed(guard.release().wait()) {
                resource.write_as_former_holder(client, &tenure);
            }
            if is_last && has_written {
                return;
            }
        }
    })
}

pub(crate) fn election(context: &Context) -> String {
    contend(context, "/election", |client, resource| {
        let mut candidate = Election::latch(client, &resource.contest).join();
        loop {
            let is_last = context.is_healed();
            let term = candidate.elected().wait().unwrap();
            if resource.hold(&term) && is_last {
                return candidate.leave().wait().unwrap();
            }
            if fastrand::bool() {
                candidate.resign();
            } else {
                if is_confirmed(candidate.leave().wait()) {
                    resource.write_as_former_holder(client, &term);
                }
                candidate = Election::latch(client, &resource.contest).join();
            }
        }
    })
}

/// A removal that no server has confirmed may have left the node, which still passes the fence.
fn is_confirmed(removal: zk_recipes::Result<()>) -> bool {
    removal.inspect_err(|error| assert!(error.is_interruption(), "{error}")).is_ok()
}

fn contend(
    context: &Context,
    root: &str,
    contender: impl Fn(&Client, &SharedResource) + Sync,
) -> String {
    let auditor = context.connect(0);
    let (contest, journal) = (format!("{root}/contest"), format!("{root}/journal"));
    [root, &contest, &journal].into_iter().for_each(|path| ensure(&auditor, path));
    let resource = SharedResource { contest, journal, observations: Mutex::default() };

    // The clients outlive the audit, so that closing them cannot sweep a leaked node away.
    let _clients = context.workers(CONTENDERS, |index| {
        let client =
            if index < SERVERS { context.connect_to(index) } else { context.connect(index) };
        contender(&client, &resource);
        client
    });
    resource.audit(&auditor)
}

struct SharedResource {
    contest: String,
    /// Each fenced write adds a sequential child that is named after its token.
    journal: String,
    observations: Mutex<Observations>,
}

#[derive(Default)]
struct Observations {
    /// The latest that was seen to be held. No other may ever be held again.
    newest: Option<Tenure>,
    acknowledged: Vec<String>,
    refused_as_lost: Vec<String>,
    handovers: usize,
    doubts: usize,
    fenced_off: usize,
}

impl SharedResource {
    /// Works as the holder for a moment, in doubt too. Tells whether a write was acknowledged.
    fn hold(&self, tenure: &Tenure) -> bool {
        let mut has_written = false;
        for _ in 0..fastrand::u8(1..4) {
            self.look(tenure);
            thread::sleep(pause());
            self.look(tenure);
            let name = entry_name(tenure);
            match tenure.multi(&[self.entry(&name)]).wait() {
                Ok(_) => {
                    self.observations.lock().unwrap().acknowledged.push(name);
                    has_written = true;
                }
                Err(Error::Lost { .. }) => {
                    self.observations.lock().unwrap().refused_as_lost.push(name);
                    break;
                }
                Err(error) => {
                    let is_link_lost = error.client_kind().is_some_and(|k| k.is_connection_loss());
                    assert!(is_link_lost, "{error}");
                }
            }
        }
        has_written
    }

    fn look(&self, tenure: &Tenure) {
        let mut observations = self.observations.lock().unwrap();
        match tenure.state() {
            Hold::Held => {}
            Hold::InDoubt => return observations.doubts += 1,
            Hold::Lost => return,
        }
        let previous = observations.newest.replace(tenure.clone());
        if let Some(previous) = previous.filter(|previous| previous.path() != tenure.path()) {
            assert!(!previous.is_held(), "two holders: {previous:?} and {tenure:?}");
            assert!(previous.token() < tenure.token(), "{tenure:?} came after {previous:?}");
            observations.handovers += 1;
        }
    }

    /// Goes round the tenure, which knows that it is over, so that the server has to refuse.
    fn write_as_former_holder(&self, client: &Client, tenure: &Tenure) {
        // A node outlives a session that the client has given up on, until the server expires it.
        if retry_interrupted(|| client.exists(tenure.path())).is_some() {
            return;
        }
        let ops = [tenure.check(), self.entry(&entry_name(tenure))];
        let error = client.multi(&ops).wait().unwrap_err();
        if !is_interruption(&error) {
            assert_eq!((error.kind(), error.op_index()), (ErrorKind::NoNode, Some(0)));
            self.observations.lock().unwrap().fenced_off += 1;
        }
    }

    fn entry(&self, name: &str) -> Op {
        Op::create_with(format!("{}/{name}-", self.journal), "", CreateMode::PersistentSequential)
    }

    fn audit(&self, auditor: &Client) -> String {
        zk_tests::wait_until("the contenders' nodes to go", || {
            retry_interrupted(|| auditor.get_children(&self.contest)).is_empty()
        });
        let names = retry_interrupted(async || {
            auditor.sync("/").await?;
            auditor.get_children(&self.journal).await
        });
        let mut entries: Vec<_> = names.iter().map(|name| name.split_once('-').unwrap()).collect();
        entries.sort_by_key(|(_, sequence)| *sequence);
        let token_of = |name: &str| name.split_once('.').unwrap().0.parse().unwrap();
        let tokens: Vec<i64> = entries.iter().map(|(name, _)| token_of(name)).collect();
        let overtaken = tokens.windows(2).find(|pair| pair[0] > pair[1]);
        assert_eq!(overtaken, None, "a former holder wrote after its successor");

        let Observations { acknowledged, refused_as_lost, handovers, doubts, fenced_off, .. } =
            &*self.observations.lock().unwrap();
        let applied: HashSet<_> = entries.iter().map(|(name, _)| *name).collect();
        let is_applied = |name: &&String| applied.contains(name.as_str());
        assert_eq!(acknowledged.iter().find(|name| !is_applied(name)), None, "a write is lost");
        assert_eq!(refused_as_lost.iter().find(is_applied), None, "a refused write was applied");
        assert!(*handovers > 0, "it never changed hands");
        let losses = refused_as_lost.len();
        let met_faults = *doubts > 0 && losses > 0 && *fenced_off > 0;
        assert!(met_faults || *handovers < LONG_RUN, "the faults never reached a holder");
        format!(
            "{handovers} handovers, {} fenced writes in token order, {doubts} looks in doubt, \
             {losses} tenures lost, {fenced_off} writes of former holders refused",
            tokens.len()
        )
    }
}

fn entry_name(tenure: &Tenure) -> String {
    format!("{}.{}", tenure.token(), fastrand::u64(..))
}
