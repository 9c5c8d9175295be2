//! What decodes as a client's frame encodes to a frame that decodes to the same.

#![no_main]

use zk_proto::wire::{ConnectRequest, Packet};

libfuzzer_sys::fuzz_target!(|frame: &[u8]| {
    if let Ok((xid, packet)) = Packet::decode(frame) {
        let mut again = Vec::new();
        packet.encode(xid, &mut again);
        assert_eq!(Packet::decode(&again[4..]), Ok((xid, packet)));
    }
    if let Ok(handshake) = ConnectRequest::decode(frame) {
        let mut again = Vec::new();
        handshake.encode(&mut again);
        assert_eq!(ConnectRequest::decode(&again[4..]), Ok(handshake));
    }
});
