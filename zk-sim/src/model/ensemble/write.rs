//! The requests that go through the log.

use std::cmp::Ordering;
use std::mem;

use super::Ensemble;
use crate::model::config::Version;
use crate::model::links::LinkId;
use crate::model::log::Change;
use crate::model::prepare::PendingTransaction;
use crate::model::request::{self, Action, Write};
use crate::model::tree::Stat;
use crate::model::wire::{Code, Reader, Writer, opcode};

/// Where a request came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) server: usize,
    pub(super) link: LinkId,
    pub(super) session: i64,
    pub(super) xid: i32,
}

impl Ensemble {
    pub(super) fn write(&mut self, origin: Origin, opcode: i32, mut body: Reader<'_>) {
        let Origin { server, link, session, xid } = origin;
        let Some(live) = self.sessions.live.get_mut(&session).filter(|live| live.owner == server)
        else {
            // The session has ended or moved, which this server learns only now.
            return self.close(link);
        };

        let writes = match opcode {
            opcode::RECONFIG => request::skip_reconfig(&mut body).and(Err(Code::ReconfigDisabled)),
            opcode::MULTI => Write::decode_multi(&mut body, self.config.version),
            _ => Write::decode(opcode, &mut body).map(|write| vec![write]),
        };
        // Whether a malformed write takes a zxid depends on where ZooKeeper happens to decode it.
        let decoded_early = match self.config.version {
            Version::V3_8 => opcode == opcode::RECONFIG,
            Version::V3_9 => opcode != opcode::MULTI,
        };
        if decoded_early && matches!(writes, Err(Code::Marshalling)) {
            let reply = Writer::reply(xid, self.servers[server].applied, Some(Code::Marshalling));
            return self.links.send(link, reply);
        }

        let loses_reply = mem::take(&mut live.loses_next_reply);
        let identities = &self.links.open[&link].identities;
        let prepared = PendingTransaction::new(&self.config, &self.tree, session, identities)
            .prepare(writes.as_deref().unwrap_or_default());
        if loses_reply {
            self.close(link);
        }
        let stats = self.commit(session, Some(xid), prepared.clone().unwrap_or_default());
        self.catch_up(server);

        let header = |error| Writer::reply(xid, self.log.last_zxid(), error);
        let reply = match (writes, prepared) {
            (Err(code), _) => header(Some(code)),
            (Ok(writes), Err((failed, code))) if opcode == opcode::MULTI => {
                rolled_back(header(None), writes.len(), failed, code)
            }
            (_, Err((_, code))) => header(Some(code)),
            // 3.8 fails to encode its reply to a lone check, and sends none.
            _ if opcode == opcode::CHECK => return,
            (Ok(writes), Ok(changes)) => {
                let outcomes = changes.iter().zip(&stats);
                committed(header(None), opcode == opcode::MULTI, &writes, outcomes)
            }
        };
        self.links.send(link, reply);
    }

    pub(super) fn close_session(&mut self, Origin { server, link, session, xid }: Origin) {
        // Detach the link first. Ending the session would close it before the reply is sent.
        self.servers[server].link_of_session.remove(&session);
        self.end_session(session, Some(xid));
        self.catch_up(server);
        self.links.send(link, Writer::reply(xid, self.log.last_zxid(), None));
        self.close(link);
    }
}

fn committed<'a>(
    mut reply: Writer,
    multi: bool,
    writes: &[Write<'_>],
    mut outcomes: impl Iterator<Item = (&'a Change, &'a Stat)>,
) -> Writer {
    for write in writes {
        if multi {
            reply.multi_result(match write.opcode {
                opcode::CREATE_CONTAINER | opcode::CREATE_TTL => opcode::CREATE2,
                opcode => opcode,
            });
        }
        if matches!(write.action, Action::Check { .. }) {
            continue;
        }
        let (change, stat) = outcomes.next().expect("every write but a check has a change");
        if let Change::Created { path, .. } = change {
            reply.string(path);
        }
        if !matches!(write.opcode, opcode::CREATE | opcode::DELETE) {
            stat.write(&mut reply);
        }
    }
    if multi {
        reply.multi_end();
    }
    reply
}

fn rolled_back(mut reply: Writer, writes: usize, failed: usize, code: Code) -> Writer {
    for index in 0..writes {
        reply.multi_error(match index.cmp(&failed) {
            Ordering::Less => None,
            Ordering::Equal => Some(code),
            Ordering::Greater => Some(Code::RuntimeInconsistency),
        });
    }
    reply.multi_end();
    reply
}
