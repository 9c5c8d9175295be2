//! Seeded properties of the codec, and of framing under arbitrary splitting.

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};
use zk_proto::{
    Acl, CreateMode, Data, EventKind, Op, Payload, Perms, Read, Request, Response,
    wire::{Deframer, Frame, OpCode, Packet, ReplyHeader, SetWatches, xid},
};

use crate::support::{
    Peer, body, config,
    request::{Watch, get},
};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(2181),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_packet_decodes_to_what_was_encoded(
        xid: i32,
        (path, data, mode, acl) in (text(), data(), mode(), acl()),
        (version, watch) in (version(), any::<bool>()),
        ops in vec(op(), 0..5),
        names in vec(text(), 0..4),
    ) {
        let (path, data) = (&*path, data.as_payload());
        let list = |skip| names.iter().skip(skip).map(String::as_str).collect::<Vec<_>>();
        let reads = names.iter().flat_map(|name| [Read::data(name), Read::children(name)]);
        let (joining, leaving, members) = (list(0).pop(), list(2).pop(), watch.then_some(path));
        let requests = [
            Request::Create { path, data, mode, acl: Some(Cow::Borrowed(&acl)), with_stat: false },
            Request::SetData { path, data, version },
            Request::SetAcl { path, acl: Cow::Borrowed(&acl), version },
            Request::GetChildren { path, watch, with_stat: data.is_none() },
            Request::Multi(ops.into()),
            Request::MultiRead(reads.collect()),
            Request::Reconfig { joining, leaving, members, version: version.map(i64::from) },
        ];
        let [data, exist, child, persistent, recursive] = [0, 1, 2, 3, 2].map(list);
        let restore = SetWatches { relative_zxid: xid.into(), data, exist, child, persistent, recursive };
        for packet in requests.map(Packet::Request).into_iter().chain([Packet::SetWatches(restore)]) {
            let mut bytes = Vec::new();
            packet.encode(xid, &mut bytes);
            prop_assert_eq!(&bytes, &body::buffer(&bytes[4..]));
            prop_assert_eq!(Packet::decode(&bytes[4..]), Ok((xid, packet)));
        }
    }

    #[test]
    fn child_names_of_any_length_come_back_as_they_were(
        names in vec((text(), select(&[1, 1, 40, 3000][..])), 0..8),
    ) {
        let names: Vec<_> = names.iter().map(|(name, times)| name.repeat(*times)).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let decoded = Response::decode(OpCode::GetChildren, &body::strings(&names).into());
        let Ok(Response::Children(children, None)) = decoded else { panic!() };
        prop_assert_eq!((children.len(), Vec::from_iter(&children)), (names.len(), names));
    }

    #[test]
    fn child_names_that_are_all_or_nearly_all_of_one_length_come_back_too(
        size in select(&[1, 16, 127, 128][..]),
        count in 0..6_usize,
        longer in 0..12_usize,
    ) {
        let name = |n: usize| n.to_string().repeat(size + usize::from(n == longer));
        let names: Vec<_> = (0..count).map(name).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let reply = [body::strings(&names), body::stat()].concat();
        let decoded = Response::decode(OpCode::GetChildren2, &reply.into());
        let Ok(Response::Children(children, Some(_))) = decoded else { panic!() };
        prop_assert_eq!((children.len(), Vec::from_iter(&children)), (count, names));
    }

    #[test]
    fn data_comes_back_exactly_and_only_large_data_shares_its_buffer(
        len in option::of(prop_oneof![0..3_usize, 4094..4098_usize]),
    ) {
        let data = len.map(filler);
        let field = data.as_ref().map_or(body::int(-1), body::buffer);
        let reply = Bytes::from([field, body::stat()].concat());
        let Ok(Response::Node(node)) = Response::decode(OpCode::GetData, &reply) else { panic!() };
        prop_assert_eq!(node.data.as_payload(), data.as_deref());
        prop_assert_eq!(!reply.is_unique(), len >= Some(4096));
    }

    #[test]
    fn frames_come_out_the_same_however_the_stream_is_split(
        lens in vec(frame_len(), 1..8),
        limit in select(&[16, 100, 40_000, 100_000, 1 << 20][..]),
        reads in vec((read_len(), any::<bool>()), 1..6),
    ) {
        let frames: Vec<_> = lens.into_iter().map(filler).collect();
        let stream = frames.iter().map(body::buffer).collect::<Vec<_>>().concat();
        let (mut deframer, mut rest, mut found) = (Deframer::new(limit), &stream[..], Vec::new());
        for &(most, take_frames) in reads.iter().chain(&[(9000, true)]).cycle() {
            deframer.push(rest.split_off(..most.min(rest.len())).unwrap());
            if take_frames {
                found.extend(std::iter::from_fn(|| deframer.next_frame().unwrap()));
                if rest.is_empty() {
                    break;
                }
            }
        }
        let expected = frames.into_iter().map(|frame| match frame.len() {
            len if len > limit => Frame::Oversized { head: *frame.first_chunk().unwrap(), len },
            _ => Frame::Whole(frame.into()),
        });
        prop_assert!(found.into_iter().eq(expected));
    }

    #[test]
    fn a_session_tells_the_same_however_its_input_is_split(
        lens in vec(frame_len(), 1..5),
        reads in vec(read_len(), 1..6),
    ) {
        let mut stream = Vec::new();
        for (xid, &len) in (2..).zip(&lens) {
            let event = body::notification(EventKind::DataChanged, "/a");
            ReplyHeader { xid: xid::NOTIFICATION, zxid: -1, err: 0 }.encode(&event, &mut stream);
            ReplyHeader { xid, zxid: 1, err: 0 }.encode(&body::node(filler(len)), &mut stream);
        }
        let [whole, split] = [&[usize::MAX], &reads[..]].map(|reads| {
            let mut peer = Peer::connected_with(config(|c| c.limits.reply_frame = 100_000));
            peer.watch(Watch::Persistent, "/a");
            let tokens: Vec<_> = lens.iter().map(|_| peer.submit(get("/a"))).collect();
            peer.sent();
            let (mut rest, mut reads) = (&stream[..], reads.iter().chain(&[9000]).cycle());
            while let Some(&most) = reads.next().filter(|_| !rest.is_empty()) {
                peer.input(rest.split_off(..most.min(rest.len())).unwrap());
            }
            (peer.seen(), tokens.into_iter().map(|token| peer.result(token)).collect::<Vec<_>>())
        });
        prop_assert!(whole.0.len() == 2 * lens.len() && whole == split);
    }
}

#[test]
fn memory_follows_the_bytes_that_arrive_and_not_the_length_that_is_claimed() {
    let mut deframer = Deframer::new(128 << 20);
    let mut held = 0;
    let mut receive = |bytes: &[u8]| {
        let allocations = allocation_counter::measure(|| {
            deframer.push(bytes);
            assert_eq!(deframer.next_frame(), Ok(None));
        });
        held += allocations.bytes_current;
        held
    };
    receive(&body::int(100 << 20));
    for arrived in (1000..=200_000).step_by(1000) {
        let spare = receive(&[0; 1000]) - arrived;
        assert!(spare <= arrived + 4096);
    }
}

#[test]
fn a_count_that_is_only_claimed_is_an_error() {
    let claim = Bytes::from([body::int(i32::MAX), vec![0; 24]].concat());
    for op in [OpCode::GetData, OpCode::GetChildren, OpCode::GetAcl, OpCode::GetEphemerals] {
        assert!(Response::decode(op, &claim).is_err());
    }
}

/// Bytes in which a slip of the position shows.
fn filler(len: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter(0..251).repeat(len / 251 + 1);
    bytes.truncate(len);
    bytes
}

/// Around the sizes at which the deframer changes its ways.
fn frame_len() -> impl Strategy<Value = usize> {
    prop_oneof![0..120_usize, 4000..4200_usize, 32_760..32_780_usize, 33_000..150_000_usize]
}

fn read_len() -> impl Strategy<Value = usize> {
    prop_oneof![1..8_usize, 8..5000_usize, 5000..200_000_usize]
}

fn text() -> impl Strategy<Value = String> {
    vec(any::<char>(), 0..8).prop_map(String::from_iter)
}

fn data() -> impl Strategy<Value = Data> {
    option::of(vec(any::<u8>(), 0..4)).prop_map(|bytes| bytes.map_or(Data::NULL, Data::copy_from))
}

fn version() -> impl Strategy<Value = Option<i32>> {
    any::<Option<i32>>().prop_filter("-1 is no version", |&version| version != Some(-1))
}

fn mode() -> impl Strategy<Value = CreateMode> {
    use CreateMode::*;
    (0..7_usize, (1..1_u64 << 40).prop_map(Duration::from_millis)).prop_map(|(index, ttl)| {
        let (a, b) = (PersistentSequential, EphemeralSequential);
        [Persistent, Ephemeral, a, b, Container, Ttl(ttl), TtlSequential(ttl)][index]
    })
}

fn acl() -> impl Strategy<Value = Vec<Acl>> {
    let entry = (any::<i32>().prop_map(Perms::from_bits), text(), text());
    vec(entry.prop_map(|(perms, scheme, id)| Acl::new(perms, scheme, id)), 0..3)
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        (text(), data(), mode(), acl()).prop_map(|(path, data, mode, acl)| Op::create_with(
            path,
            data,
            mode.with_acl(&acl)
        )),
        (text(), version()).prop_map(|(path, version)| Op::Delete { path, version }),
        (text(), version()).prop_map(|(path, version)| Op::Check { path, version }),
        (text(), data(), version()).prop_map(|(path, data, version)| Op::SetData {
            path,
            data,
            version
        }),
    ]
}
