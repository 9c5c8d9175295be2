//! Raw requests and replies. Nothing is validated, so a test can send what no client would.
#![expect(missing_docs, reason = "variants and fields have the names that the protocol gives them")]

use std::io::{self, Read};

/// A request.
#[derive(Clone, Debug)]
pub enum Op {
    Create {
        opcode: i32,
        path: String,
        data: Data,
        acl: Vec<AclEntry>,
        flags: i32,
        ttl: i64,
    },
    Delete {
        path: String,
        version: i32,
    },
    SetData {
        path: String,
        data: Data,
        version: i32,
    },
    SetAcl {
        path: String,
        acl: Vec<AclEntry>,
        version: i32,
    },
    Check {
        path: String,
        version: i32,
    },
    Exists {
        path: String,
        watch: bool,
    },
    GetData {
        path: String,
        watch: bool,
    },
    GetChildren {
        path: String,
        watch: bool,
    },
    GetChildren2 {
        path: String,
        watch: bool,
    },
    GetAcl {
        path: String,
    },
    CountDescendants {
        path: String,
    },
    GetEphemerals {
        prefix: String,
    },
    Sync {
        path: String,
    },
    Multi(Vec<Op>),
    MultiRead(Vec<Op>),
    AddWatch {
        path: String,
        mode: i32,
    },
    CheckWatches {
        path: String,
        kind: i32,
    },
    RemoveWatches {
        path: String,
        kind: i32,
    },
    /// Three lists make a setWatches, five a setWatches2.
    SetWatches {
        zxid: i64,
        lists: Vec<Vec<String>>,
    },
    Auth {
        scheme: &'static str,
        credentials: &'static str,
    },
    WhoAmI,
    Reconfig,
    Ping,
    Close,
    /// An opcode with no body, whether or not it needs one.
    Bare(i32),
}

pub type Data = Option<Vec<u8>>;
/// Permissions, scheme and id.
pub type AclEntry = (i32, &'static str, &'static str);

/// A reply or, with xid -1, a notification.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reply {
    pub xid: i32,
    pub zxid: i64,
    pub error: i32,
    pub body: Vec<Field>,
}

/// A value in a reply. The items of a list whose order means nothing are sorted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Int(i32),
    Zxid(i64),
    Time(i64),
    Session(i64),
    Text(Option<String>),
    List(Vec<Vec<Field>>),
    TrailingBytes(Vec<u8>),
}

/// The fields that a connect request and its response share. The default asks for a new session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Handshake {
    pub timeout: i32,
    pub session: i64,
    pub password: [u8; 16],
}

impl Handshake {
    pub fn request(&self, last_zxid: i64) -> Vec<u8> {
        let out = Writer::default().int(0).long(last_zxid).int(self.timeout).long(self.session);
        out.buffer(Some(&self.password)).flag(false).frame()
    }

    pub fn decode(frame: &[u8]) -> Self {
        assert_eq!(frame.len(), 37, "the length of a connect response");
        let mut body = Reader(&frame[4..]);
        let (timeout, session, _length) = (body.int(), body.long(), body.int());
        Self { timeout, session, password: body.array() }
    }
}

impl Op {
    pub fn frame(&self, xid: i32) -> Vec<u8> {
        let (opcode, body) = self.encode();
        Writer::default().int(xid).int(opcode).raw(&body.0).frame()
    }

    /// Decodes the answer to this request, or a notification that came before it.
    pub fn decode(&self, frame: &[u8]) -> Reply {
        let mut frame = Reader(frame);
        let (xid, zxid, error) = (frame.int(), frame.long(), frame.int());
        let mut body = match (xid, error) {
            (-1, _) => frame.fields("iit"),
            (_, 0) => frame.result(self.encode().0),
            _ => return Reply { xid, zxid, error, body: Vec::new() },
        };
        body.extend((!frame.0.is_empty()).then(|| Field::TrailingBytes(frame.0.to_vec())));
        Reply { xid, zxid, error, body }
    }

    fn encode(&self) -> (i32, Writer) {
        let at = |path: &str| Writer::default().text(path);
        match self {
            Self::Create { opcode, path, data, acl, flags, ttl } => {
                let out = at(path).buffer(data.as_deref()).acl(acl).int(*flags);
                (*opcode, if *opcode == 21 { out.long(*ttl) } else { out })
            }
            Self::Delete { path, version } => (2, at(path).int(*version)),
            Self::Exists { path, watch } => (3, at(path).flag(*watch)),
            Self::GetData { path, watch } => (4, at(path).flag(*watch)),
            Self::SetData { path, data, version } => {
                (5, at(path).buffer(data.as_deref()).int(*version))
            }
            Self::GetAcl { path } => (6, at(path)),
            Self::SetAcl { path, acl, version } => (7, at(path).acl(acl).int(*version)),
            Self::GetChildren { path, watch } => (8, at(path).flag(*watch)),
            Self::Sync { path } => (9, at(path)),
            Self::Ping => (11, Writer::default()),
            Self::GetChildren2 { path, watch } => (12, at(path).flag(*watch)),
            Self::Check { path, version } => (13, at(path).int(*version)),
            Self::Multi(ops) => (14, Writer::default().multi(ops)),
            Self::Reconfig => (16, Writer::default().int(-1).text("1").int(-1).long(-1)),
            Self::CheckWatches { path, kind } => (17, at(path).int(*kind)),
            Self::RemoveWatches { path, kind } => (18, at(path).int(*kind)),
            Self::MultiRead(ops) => (22, Writer::default().multi(ops)),
            Self::Auth { scheme, credentials } => {
                (100, Writer::default().int(0).text(scheme).text(credentials))
            }
            Self::SetWatches { zxid, lists } => {
                let out = lists.iter().fold(Writer::default().long(*zxid), |out, list| {
                    list.iter().fold(out.int(list.len() as i32), |out, path| out.text(path))
                });
                (if lists.len() == 3 { 101 } else { 105 }, out)
            }
            Self::GetEphemerals { prefix } => (103, at(prefix)),
            Self::CountDescendants { path } => (104, at(path)),
            Self::AddWatch { path, mode } => (106, at(path).int(*mode)),
            Self::WhoAmI => (107, Writer::default()),
            Self::Close => (-11, Writer::default()),
            Self::Bare(opcode) => (*opcode, Writer::default()),
        }
    }
}

/// The next frame without its length, or `None` if the server has closed the connection.
pub fn read_frame(from: &mut impl Read) -> Option<Vec<u8>> {
    let mut length = [0; 4];
    match from.read_exact(&mut length).map_err(|error| error.kind()) {
        Err(io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset) => return None,
        result => result.expect("a frame or a close"),
    }
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame).expect("the rest of a frame");
    Some(frame)
}

#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    fn flag(self, value: bool) -> Self {
        self.raw(&[value.into()])
    }

    fn int(self, value: i32) -> Self {
        self.raw(&value.to_be_bytes())
    }

    fn long(self, value: i64) -> Self {
        self.raw(&value.to_be_bytes())
    }

    fn buffer(self, value: Option<&[u8]>) -> Self {
        self.int(value.map_or(-1, |bytes| bytes.len() as i32)).raw(value.unwrap_or_default())
    }

    fn text(self, value: &str) -> Self {
        self.buffer(Some(value.as_bytes()))
    }

    fn acl(self, acl: &[AclEntry]) -> Self {
        let out = self.int(acl.len() as i32);
        acl.iter().fold(out, |out, (bits, scheme, id)| out.int(*bits).text(scheme).text(id))
    }

    fn multi(self, ops: &[Op]) -> Self {
        let parts = ops.iter().map(Op::encode);
        let out = parts.fold(self, |out, (op, body)| out.int(op).flag(false).int(-1).raw(&body.0));
        out.int(-1).flag(true).int(-1)
    }

    fn frame(self) -> Vec<u8> {
        Self::default().buffer(Some(&self.0)).0
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn result(&mut self, opcode: i32) -> Vec<Field> {
        match opcode {
            -1 | 104 | 106 => self.fields("i"),
            1 | 9 | 102 => self.fields("t"),
            3 | 5 | 7 => self.fields("S"),
            4 | 15 | 19 | 21 => self.fields("tS"),
            6 => [self.set("itt"), self.fields("S")].concat(),
            8 | 103 => self.set("t"),
            12 => [self.set("t"), self.fields("S")].concat(),
            14 | 22 => self.multi(),
            107 => self.set("tt"),
            _ => Vec::new(),
        }
    }

    fn multi(&mut self) -> Vec<Field> {
        let mut results = Vec::new();
        loop {
            let (opcode, [done], error) = (self.int(), self.array(), self.int());
            let body = if done == 0 { self.result(opcode) } else { Vec::new() };
            results.push([vec![Field::Int(opcode), Field::Int(error)], body].concat());
            if done != 0 {
                return vec![Field::List(results)];
            }
        }
    }

    fn set(&mut self, shape: &str) -> Vec<Field> {
        let mut items: Vec<_> = (0..self.int()).map(|_| self.fields(shape)).collect();
        items.sort();
        vec![Field::List(items)]
    }

    /// One letter a field: int, zxid, clock time, owner, text, or `S` for a whole stat.
    fn fields(&mut self, shape: &str) -> Vec<Field> {
        let shape = shape.replace('S', "zzcciiioiiz");
        let field = |letter| match letter {
            'i' => Field::Int(self.int()),
            'z' => Field::Zxid(self.long()),
            'c' => Field::Time(self.long()),
            'o' => Field::Session(self.long()),
            _ => Field::Text(usize::try_from(self.int()).ok().map(|length| {
                String::from_utf8_lossy(self.0.split_off(..length).expect("whole text")).into()
            })),
        };
        shape.chars().map(field).collect()
    }

    fn int(&mut self) -> i32 {
        i32::from_be_bytes(self.array())
    }

    fn long(&mut self) -> i64 {
        i64::from_be_bytes(self.array())
    }

    fn array<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).expect("a whole field");
        bytes
    }
}
