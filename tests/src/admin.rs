//! Acting on a server from outside the client under test. All of it needs only an address.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::wait::{PATIENCE, wait_for, wait_until};
use crate::wire::{Record, int_at, opcode, read_frame};

/// The `digest` credential that passes every ACL of the harness's servers, and may reconfigure.
pub const SUPER_USER: &str = "super:test";
pub(crate) const SUPER_USER_DIGEST: &str = "super:D/InIHSb7yEEbrWz8b9l71RjZJU=";

/// Sends a four-letter word, such as `srvr`, and returns the answer.
pub fn four_letter_word(server: SocketAddr, word: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(server)?;
    // A server that is starting or stopping may never answer; callers ask again.
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    stream.write_all(word.as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}

/// The paths on which a session has a watch. Servers do not list one-shot child watches.
pub fn watched_paths(server: SocketAddr, session_id: i64) -> Vec<String> {
    let listing = wait_for("an answer to wchc", || four_letter_word(server, "wchc").ok());
    let heading = format!("{session_id:#x}");
    let paths = listing.lines().skip_while(|line| *line != heading).skip(1);
    paths.map_while(|line| line.strip_prefix('\t')).map(str::to_owned).collect()
}

/// Ends a session as an expiry does, and returns once the server calls it expired.
pub fn end_session(server: SocketAddr, id: i64, password: &[u8]) {
    // Its owner may take the session back between the resume and the close.
    wait_until("the session to end", || match Session::open(server, id, password) {
        Ok(session) => session.is_none(),
        Err(_) => false,
    });
}

/// Creates an empty node that no other test uses, open to all, and returns its path.
pub fn create_subtree(server: SocketAddr, label: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let path = format!("/{label}-{}", COUNT.fetch_add(1, Ordering::Relaxed));
    let create = Record::request(1, opcode::CREATE).buffer(&path).buffer("");
    let create = create.int(1).int(31).buffer("world").buffer("anyone").int(0);
    let code = Session::new(server).call(create).expect("the server hung up on a create");
    assert_eq!(code, 0, "the server refused to create {path}");
    path
}

/// Asks for a change of members. The answer is unreliable, since the change may restart the server.
pub(crate) fn request_reconfig(server: SocketAddr, joining: Option<&str>, leaving: Option<&str>) {
    let mut session = Session::new(server);
    let auth = Record::request(-4, opcode::AUTH).int(0).buffer("digest").buffer(SUPER_USER);
    let reconfig = Record::request(1, opcode::RECONFIG).nullable(joining).nullable(leaving);
    let _ = session.call(auth).and_then(|_| session.call(reconfig.nullable(None).long(-1)));
}

/// A session that is closed when dropped.
struct Session(TcpStream);

impl Session {
    fn new(server: SocketAddr) -> Self {
        wait_for("a session", || Self::open(server, 0, &[0; 16]).ok().flatten())
    }

    /// `None` if the server calls the session expired.
    fn open(server: SocketAddr, id: i64, password: &[u8]) -> io::Result<Option<Self>> {
        let mut stream = TcpStream::connect(server)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let hello = Record::default().int(0).long(0).int(30_000).long(id).buffer(password);
        stream.write_all(&hello.into_frame())?;
        let timeout = int_at(&read_frame(&mut stream)?, 4);
        Ok((timeout > Some(0)).then(|| Self(stream)))
    }

    /// Returns the reply's error code.
    fn call(&mut self, request: Record) -> io::Result<i32> {
        self.0.write_all(&request.into_frame())?;
        int_at(&read_frame(&mut self.0)?, 12).ok_or(io::ErrorKind::InvalidData.into())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.call(Record::request(2, opcode::CLOSE_SESSION));
    }
}
