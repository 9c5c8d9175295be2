//! The application's side: requests on a few paths, so that they collide.

use std::borrow::Cow;
use std::time::Instant;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use zk_proto::{
    CreateMode, Credential, Op, Read, Request, Session, Submission, WatchMode, WatchType,
};

use crate::ledger::Ledger;

pub(crate) const PATHS: [&str; 7] =
    ["/", "/a", "/a/a", "/a/a/é", "/ab", "/a/ab", "/zookeeper/config"];

pub(crate) fn submit(
    deadline: Option<Instant>,
    input: &mut Unstructured<'_>,
    session: &mut Session,
    ledger: &mut Ledger,
) -> Result<()> {
    let (token, path) = (ledger.next_token(), *input.choose(&PATHS)?);
    let mark = token.0.to_be_bytes();
    let request = match input.int_in_range(0..=15_u8)? {
        0 | 1 => Request::GetData { path, watch: false },
        2 => Request::GetData { path, watch: true },
        3 => Request::Exists { path, watch: true },
        4 => Request::GetChildren { path, watch: true, with_stat: false },
        5 => Request::AddWatch { path, mode: WatchMode::Persistent },
        6 => Request::AddWatch { path, mode: WatchMode::Recursive },
        7 => Request::RemoveWatches { path, which: WatchType::Any },
        8 | 9 => Request::SetData { path, data: Some(&mark), version: None },
        10 => Request::Multi(vec![Op::create(path, ""), Op::check(path, 0)].into()),
        11 => Request::MultiRead(vec![Read::data(path), Read::children("/a")].into()),
        12 => Request::AddAuth(Cow::Owned(Credential::digest("user", path))),
        13 => Request::GetEphemerals { prefix: path },
        14 => Request::WhoAmI,
        _ => {
            let (path, mode) = (input.arbitrary()?, CreateMode::EphemeralSequential);
            Request::Create { path, data: None, mode, acl: None, with_stat: true }
        }
    };
    let submission = Submission::from(&request);
    let submission = deadline.map_or(submission, |deadline| submission.deadline(deadline));
    if session.submit(token, submission).is_ok() {
        ledger.submitted(&request);
        if deadline.is_some() {
            ledger.may_end_early(token);
        }
    }
    Ok(())
}
