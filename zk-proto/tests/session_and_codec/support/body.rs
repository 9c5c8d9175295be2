//! The bodies of server frames, written without the codec under test.

use zk_proto::EventKind;

pub(crate) fn int(value: i32) -> Vec<u8> {
    value.to_be_bytes().into()
}

/// A string or a buffer. A whole message has this shape too.
pub(crate) fn buffer(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&int(bytes.as_ref().len() as i32), bytes.as_ref()].concat()
}

pub(crate) fn strings(list: &[&str]) -> Vec<u8> {
    int(list.len() as i32).into_iter().chain(list.iter().flat_map(buffer)).collect()
}

/// A stat of zeros.
pub(crate) fn stat() -> Vec<u8> {
    vec![0; 68]
}

/// The answer to a data read.
pub(crate) fn node(data: impl AsRef<[u8]>) -> Vec<u8> {
    [buffer(data), stat()].concat()
}

/// The answer to a who-am-I.
pub(crate) fn identity(scheme: &str, user: &str) -> Vec<u8> {
    [int(1), buffer(scheme), buffer(user)].concat()
}

/// The answer to a multi or a multi-read, from the type and the body of each result.
pub(crate) fn multi(results: impl IntoIterator<Item = (i32, Vec<u8>)>) -> Vec<u8> {
    let parts = results.into_iter().flat_map(|(kind, body)| [int(kind), vec![0; 5], body]);
    parts.chain([int(-1), vec![1], int(-1)]).collect::<Vec<_>>().concat()
}

/// A result for [`multi`] that is an error.
pub(crate) fn failed(code: i32) -> (i32, Vec<u8>) {
    (-1, int(code))
}

pub(crate) fn notification(kind: EventKind, path: &str) -> Vec<u8> {
    [int(kind as i32), int(3), buffer(path)].concat()
}
