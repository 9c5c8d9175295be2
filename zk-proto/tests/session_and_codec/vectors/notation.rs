//! Decoded values in the notation of the vectors, so that every field can be compared.

use zk_proto::{
    Acl, CreateMode, Node, Op, OpResult, Payload, Read, ReadResult, Request, Response, Stat,
    wire::{ConnectRequest, ConnectResponse, OpCode, Packet},
};

pub(super) fn connect_request(request: &ConnectRequest<'_>) -> String {
    let ConnectRequest { last_zxid, timeout_millis, session_id, password, read_only } = *request;
    let rest = handshake(timeout_millis, session_id, password, read_only);
    format!("ConnectRequest protocolVersion=0 lastZxidSeen={} {rest}", hex(last_zxid))
}

pub(super) fn connect_response(response: &ConnectResponse<'_>) -> String {
    let ConnectResponse { timeout_millis, session_id, password, read_only, .. } = *response;
    let rest = handshake(timeout_millis, session_id, password, read_only);
    format!("ConnectResponse protocolVersion={} {rest}", response.protocol_version)
}

pub(super) fn packet(packet: &Packet<'_>) -> String {
    let fields = match packet {
        Packet::Request(request) => return self::request(request),
        Packet::Sasl(token) => format!(" token={}", data(Some(token))),
        Packet::SetWatches(set) => {
            let lists = [&set.data, &set.exist, &set.child, &set.persistent, &set.recursive];
            let lists = ["data", "exist", "child", "persistent", "recursive"].iter().zip(lists);
            let lists = lists.take(if packet.opcode() == OpCode::SetWatches { 3 } else { 5 });
            let lists: String = lists.map(|(name, list)| format!(" {name}={list:?}")).collect();
            format!(" relativeZxid={}{lists}", hex(set.relative_zxid))
        }
        _ => String::new(),
    };
    opcode(packet.opcode()) + &fields
}

/// `None` for a reply whose body tells nothing new.
pub(super) fn response(response: &Response) -> Option<String> {
    Some(match response {
        Response::Created { path, stat } => format!(" path={path:?}{}", self::stat(stat.as_ref())),
        Response::Exists(Some(stat)) | Response::Stat(stat) => self::stat(Some(stat)),
        Response::Node(found) => node(found),
        Response::Acl(list, stat) => acl(list) + &self::stat(Some(stat)),
        Response::Children(names, stat) => {
            format!(" children={names:?}") + &self::stat(stat.as_ref())
        }
        Response::Multi(results) => parts(results, op_result),
        Response::MultiRead(results) => parts(results, |result| match result {
            Ok(ReadResult::Data(found)) => opcode(OpCode::GetData) + &node(found),
            Ok(ReadResult::Children(names)) => format!("getChildren(8) children={names:?}"),
            Err(error) => format!("error(-1) err={}", error.kind().code().unwrap()),
        }),
        Response::Paths(paths) => format!(" paths={paths:?}"),
        Response::Count(count) => format!(" count={count}"),
        Response::Identities(all) => {
            let all = all.iter().map(|one| format!("({:?},{:?})", one.scheme, one.user));
            format!(" ids=[{}]", all.collect::<Vec<_>>().join(","))
        }
        _ => return None,
    })
}

pub(super) fn hex(value: i64) -> String {
    if value > 0 { format!("{value:#x}") } else { value.to_string() }
}

fn handshake(timeout: i32, id: i64, password: &[u8], read_only: bool) -> String {
    let password = u128::from_be_bytes(password.try_into().unwrap());
    format!("timeout={timeout} sessionId={} passwd={password:032x} readOnly={read_only}", hex(id))
}

fn request(request: &Request<'_>) -> String {
    let path = match request {
        Request::GetEphemerals { prefix } => format!(" prefix={prefix:?}"),
        _ => request.path().map(|path| format!(" path={path:?}")).unwrap_or_default(),
    };
    let rest = match request {
        Request::Create { data: bytes, mode, acl: Some(list), .. } => {
            format!(" data={}{} flags={}", data(*bytes), acl(list), flags(*mode))
        }
        Request::Delete { version: wanted, .. } => version(*wanted),
        Request::Exists { watch, .. }
        | Request::GetData { watch, .. }
        | Request::GetChildren { watch, .. } => format!(" watch={watch}"),
        Request::SetData { data: bytes, version: wanted, .. } => {
            format!(" data={}{}", data(*bytes), version(*wanted))
        }
        Request::SetAcl { acl: list, version: wanted, .. } => acl(list) + &version(*wanted),
        Request::Multi(ops) => parts(ops, op),
        Request::MultiRead(reads) => parts(reads, |read| match read {
            Read::Data(path) => format!("getData(4) path={path:?} watch=false"),
            Read::Children(path) => format!("getChildren(8) path={path:?} watch=false"),
        }),
        Request::AddWatch { mode, .. } => format!(" mode={}", *mode as i32),
        Request::CheckWatches { which, .. } | Request::RemoveWatches { which, .. } => {
            format!(" type={}", *which as i32)
        }
        Request::Reconfig { joining, leaving, members, version } => {
            let [joining, leaving, members] =
                [joining, leaving, members].map(|list| data(list.map(str::as_bytes)));
            let version = version.unwrap_or(-1);
            format!(" joining={joining} leaving={leaving} members={members} fromConfig={version}")
        }
        Request::AddAuth(auth) => {
            format!(" type=0 scheme={:?} auth={}", auth.scheme(), data(Some(auth.secret())))
        }
        _ => String::new(),
    };
    opcode(request.opcode()) + &path + &rest
}

fn op(op: &Op) -> String {
    let path = op.path();
    request(&match *op {
        Op::Create { ref data, mode, ref acl, with_stat, .. } => {
            let (data, acl) = (data.as_payload(), acl.as_deref().map(Into::into));
            Request::Create { path, data, mode, acl, with_stat }
        }
        Op::Delete { version, .. } => Request::Delete { path, version },
        Op::SetData { ref data, version, .. } => {
            Request::SetData { path, data: data.as_payload(), version }
        }
        Op::Check { version: wanted, .. } => {
            return format!("check(13) path={path:?}{}", version(wanted));
        }
        _ => panic!("no notation for {op:?}"),
    })
}

fn op_result(result: &OpResult) -> String {
    let op = match result {
        OpResult::Created { stat: None, .. } => OpCode::Create,
        OpResult::Created { .. } => OpCode::Create2,
        OpResult::Deleted => OpCode::Delete,
        OpResult::DataSet(_) => OpCode::SetData,
        OpResult::Checked => OpCode::Check,
        unknown => panic!("no notation for {unknown:?}"),
    };
    let path = result.created_path().map(|path| format!(" path={path:?}")).unwrap_or_default();
    opcode(op) + &path + &stat(result.stat().as_ref())
}

fn parts<T>(items: &[T], part: impl Fn(&T) -> String) -> String {
    format!(" [{}]", items.iter().map(part).collect::<Vec<_>>().join("; "))
}

/// The file's names differ from ours in their capitals only.
fn opcode(op: OpCode) -> String {
    let name = format!("{op:?}").replace("Ttl", "TTL").replace("Acl", "ACL");
    format!("{}{}({})", name[..1].to_lowercase(), &name[1..], op.code())
}

fn flags(mode: CreateMode) -> String {
    match mode {
        CreateMode::Persistent => "0".into(),
        CreateMode::EphemeralSequential => "3".into(),
        CreateMode::Container => "4".into(),
        CreateMode::Ttl(ttl) => format!("5 ttl={}", ttl.as_millis()),
        other => panic!("no vector has {other:?}"),
    }
}

fn version(version: Option<i32>) -> String {
    format!(" version={}", version.unwrap_or(-1))
}

fn data(bytes: Option<&[u8]>) -> String {
    bytes.map_or("null".into(), |bytes| match str::from_utf8(bytes) {
        Ok(text) => format!("{text:?}"),
        Err(_) => format!("<{} binary bytes>", bytes.len()),
    })
}

fn node(node: &Node) -> String {
    format!(" data={}{}", data(node.data.as_payload()), stat(Some(&node.stat)))
}

fn acl(list: &[Acl]) -> String {
    let entries =
        list.iter().map(|one| format!("({},{:?},{:?})", one.perms.bits(), one.scheme, one.id));
    format!(" acl=[{}]", entries.collect::<Vec<_>>().join(","))
}

fn stat(stat: Option<&Stat>) -> String {
    let Some(stat) = stat else { return String::new() };
    let Stat { ctime, mtime, version, cversion, aversion, data_length, num_children, .. } = stat;
    let owner = stat.ephemeral_owner.map_or(0, i64::from);
    let [czxid, mzxid, pzxid, owner] = [stat.czxid, stat.mzxid, stat.pzxid, owner].map(hex);
    format!(
        " stat={{czxid={czxid} mzxid={mzxid} ctime={ctime} mtime={mtime} version={version} \
         cversion={cversion} aversion={aversion} ephemeralOwner={owner} dataLength={data_length} \
         numChildren={num_children} pzxid={pzxid}}}"
    )
}
