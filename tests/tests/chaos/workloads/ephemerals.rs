//! An ephemeral node lasts exactly as long as its session.

use std::thread;

use zk_tests::wait_until;
use zk_tokio::{Client, CreateMode, ErrorKind, Result, Wait};

use crate::context::{Context, ensure, pause, retry_interrupted};

const HOLDERS: usize = 2;
const ROOT: &str = "/ephemerals";

pub(crate) fn run(context: &Context) -> String {
    let auditor = context.connect(1);
    ensure(&auditor, ROOT);
    let counts = context.workers(HOLDERS, |index| {
        let (client, mut looks) = (context.connect(index), 0);
        loop {
            retry_interrupted(|| client.connected());
            match hold(context, &client.pinned(), &mut looks) {
                Ok(()) => break,
                Err(error) => assert_eq!(error.kind(), ErrorKind::SessionExpired, "{error}"),
            }
        }
        (looks, client.status().generation + 1)
    });

    wait_until("the nodes of ended sessions to go", || {
        retry_interrupted(|| auditor.get_children(ROOT)).is_empty()
    });
    let (looks, sessions): (Vec<usize>, Vec<u64>) = counts.into_iter().unzip();
    let (looks, sessions) = (looks.iter().sum::<usize>(), sessions.iter().sum::<u64>());
    assert!(sessions > HOLDERS as u64, "no session expired");
    format!("{looks} looks at the nodes of {sessions} sessions, and none left at the end")
}

/// Holds a node until the healing, or fails when the session ends.
fn hold(context: &Context, session: &Client, looks: &mut usize) -> Result<()> {
    let id = session.session_id();
    let path = format!("{ROOT}/{}", id.ok_or(ErrorKind::SessionExpired)?);
    match across_reconnects(|| session.create_with(&path, "", CreateMode::Ephemeral)) {
        Err(error) if error.kind() != ErrorKind::NodeExists => return Err(error),
        _ => {}
    }
    loop {
        let healed = context.is_healed();
        let Some(stat) = across_reconnects(|| session.exists(&path))? else {
            // A server may answer one more read while it ends the session, but no write.
            across_reconnects(|| session.set_data(ROOT, ""))?;
            panic!("{path} has gone, and its session lives");
        };
        assert_eq!(stat.ephemeral_owner, id);
        *looks += 1;
        if healed {
            return Ok(());
        }
        thread::sleep(pause());
    }
}

fn across_reconnects<T, F: Future<Output = Result<T>>>(request: impl Fn() -> F) -> Result<T> {
    loop {
        match request().wait() {
            Err(error) if error.kind().is_connection_loss() => {}
            result => return result,
        }
    }
}
