//! The vectors through the codec by itself.

use bytes::Bytes;
use zk_proto::{
    ErrorKind, Response,
    wire::{ConnectRequest, ConnectResponse, Notification, Packet, ReplyHeader, xid},
};

use super::{Message, Vector, all, named, notation};

#[test]
fn every_handshake_means_what_was_recorded_and_encodes_to_the_same_bytes() {
    let vectors = all().into_iter().filter(|vector| vector.name != "connect_read_only_refused");
    for message in vectors.flat_map(|vector| vector.messages).filter(|one| one.is_handshake) {
        let mut again = Vec::new();
        let meaning = if message.is_from_client {
            let request = ConnectRequest::decode(message.frame()).unwrap();
            request.encode(&mut again);
            notation::connect_request(&request)
        } else {
            let response = ConnectResponse::decode(message.frame()).unwrap();
            response.encode(&mut again);
            notation::connect_response(&response)
        };
        if message.meaning.contains("readOnly") {
            assert_eq!((&*meaning, again), (message.meaning, message.bytes));
        } else {
            // We always write the optional last byte.
            assert_eq!(meaning, format!("{} readOnly=false", message.meaning));
            assert_eq!(again[4..], [message.frame(), &[0]].concat());
        }
    }
}

#[test]
fn every_request_means_what_was_recorded_and_encodes_to_the_same_bytes() {
    for vector in all().iter().filter(|vector| vector.name != "unknown_opcode") {
        for message in packets(vector, true) {
            let ((xid, packet), mut again) = (Packet::decode(message.frame()).unwrap(), Vec::new());
            assert_eq!(format!("xid={xid} {}", notation::packet(&packet)), message.meaning);
            packet.encode(xid, &mut again);
            assert_eq!(again, message.bytes, "{}", vector.name);
        }
    }
}

#[test]
fn every_reply_and_notification_means_what_was_recorded() {
    for vector in all() {
        for message in packets(&vector, false) {
            let ReplyHeader { xid, zxid, err } = ReplyHeader::decode(message.frame()).unwrap();
            let header = format!("xid={xid} zxid={} err={err}", notation::hex(zxid));
            let rest = message.meaning.strip_prefix(&header).expect(vector.name);
            let body = &message.frame()[ReplyHeader::LEN..];
            if xid == xid::NOTIFICATION {
                let Notification { kind, path } = Notification::decode(body).unwrap();
                let kind = kind.unwrap() as i32;
                assert_eq!(format!(" event type={kind} state=3 path={path:?}"), rest);
            } else if err == 0 && vector.name != "multi_failed" {
                let meaning = notation::response(&decode(&vector, xid, body).unwrap());
                assert!(
                    meaning.as_ref().is_none_or(|meaning| meaning == rest),
                    "{meaning:?} {rest}"
                );
            }
        }
    }
}

#[test]
fn a_failed_multi_decodes_to_the_error_of_its_culprit() {
    let vector = named("multi_failed");
    let error = decode(&vector, 31, &vector.messages[1].frame()[ReplyHeader::LEN..]).unwrap_err();
    assert_eq!((error.kind(), error.op_index()), (ErrorKind::BadVersion, Some(1)));
}

#[test]
fn no_part_of_a_request_or_of_a_reply_passes_for_the_whole() {
    for vector in all().iter().filter(|vector| vector.name != "unknown_opcode") {
        for frame in packets(vector, true).map(Message::frame) {
            assert!((0..frame.len()).all(|len| Packet::decode(&frame[..len]).is_err()));
        }
        for frame in packets(vector, false).map(Message::frame) {
            let (xid, body) = (ReplyHeader::decode(frame).unwrap().xid, &frame[ReplyHeader::LEN..]);
            if xid > 0 && decode(vector, xid, body).is_ok_and(|whole| whole != Response::Done) {
                assert!((0..body.len()).all(|len| decode(vector, xid, &body[..len]).is_err()));
            }
        }
    }
}

#[test]
fn an_unknown_opcode_and_a_bare_header_for_a_handshake_do_not_decode() {
    assert!(Packet::decode(named("unknown_opcode").messages[0].frame()).is_err());
    let refusal = &named("connect_read_only_refused").messages[1];
    assert!(ConnectResponse::decode(refusal.frame()).is_err());
}

fn packets(vector: &Vector, from_client: bool) -> impl Iterator<Item = &Message> {
    vector.messages.iter().filter(move |one| !one.is_handshake && one.is_from_client == from_client)
}

/// Reads `body` as the reply to the vector's request with this xid.
fn decode(vector: &Vector, xid: i32, body: &[u8]) -> zk_proto::Result<Response> {
    let mut requests = packets(vector, true).map(|one| Packet::decode(one.frame()).unwrap());
    let (_, request) = requests.find(|(own, _)| *own == xid).unwrap();
    Response::decode(request.opcode(), &Bytes::copy_from_slice(body))
}
