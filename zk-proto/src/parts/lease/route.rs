//! Whether the session's server reports straight to the leader.
//!
//! With `observerMasterPort`, an observer reports to a follower. No request tells whether that is
//! on, but `/zookeeper/config` tells which servers are observers.

use std::time::Instant;

use crate::parts::connection::Body;
use crate::wire::{OpCode, code};
use crate::{EnsembleConfig, MemberRole, Response, SessionId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// `not_before` is set if an overloaded server has refused to read the config.
    Unknown {
        not_before: Option<Instant>,
    },
    /// The config is being read.
    Asked,
    Direct,
    /// The server may be an observer.
    MaybeThroughFollower,
}

impl Default for Route {
    fn default() -> Self {
        Self::Unknown { not_before: None }
    }
}

impl Route {
    /// From the reply to a read of the config. `opened_here` is the session, if this connection has
    /// opened it: the first byte of its id is then the id of this server.
    pub(super) fn from_config(err: i32, body: &Body, opened_here: Option<SessionId>) -> Self {
        let config = match body.decode(OpCode::GetData) {
            // ZooKeeper 3.4 and Keeper have no such node, and no such observers.
            _ if err == code::NO_NODE => return Self::Direct,
            Some(Response::Node(node)) => EnsembleConfig::try_from(node).ok(),
            _ => None,
        };
        let Some(EnsembleConfig { members, .. }) = config else {
            return Self::MaybeThroughFollower;
        };
        let server = opened_here.map(|session| session.0.to_be_bytes()[0]);
        let mut observers = members.iter().filter(|member| member.role == MemberRole::Observer);
        if observers.any(|observer| server.is_none_or(|id| id == observer.id as u8)) {
            Self::MaybeThroughFollower
        } else {
            Self::Direct
        }
    }
}
