//! Any bytes, read as any of the server's frames. The first byte is the request's opcode.

#![no_main]

use zk_proto::{
    Bytes, Children, ReadResult, Response,
    wire::{ConnectResponse, Notification, OpCode, ReplyHeader},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&op, frame)) = input.split_first() else { return };
    if let Ok(handshake) = ConnectResponse::decode(frame) {
        let mut again = Vec::new();
        handshake.encode(&mut again);
        assert_eq!(ConnectResponse::decode(&again[4..]), Ok(handshake));
    }

    let Ok(header) = ReplyHeader::decode(frame) else { return };
    let (body, mut again) = (&frame[ReplyHeader::LEN..], Vec::new());
    header.encode(body, &mut again);
    assert_eq!(&again[4..], frame);
    _ = Notification::decode(body);

    let Some(op) = OpCode::from_code(op.into()) else { return };
    match Response::decode(op, &Bytes::copy_from_slice(body)) {
        Ok(Response::Children(children, _)) if !children.is_empty() => {
            assert!(body.starts_with(&encode(&children)));
        }
        Ok(Response::MultiRead(results)) => {
            for children in results.into_iter().flatten().filter_map(ReadResult::into_children) {
                assert_eq!(children.iter().count(), children.len());
            }
        }
        _ => {}
    }
});

fn encode(children: &Children) -> Vec<u8> {
    let size = |len: usize| (len as u32).to_be_bytes();
    let names = children.iter().flat_map(|name| size(name.len()).into_iter().chain(name.bytes()));
    size(children.len()).into_iter().chain(names).collect()
}
