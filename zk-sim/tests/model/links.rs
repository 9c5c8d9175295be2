use zk_test_support::frames::Op;

use crate::rig::{Rig, create, new_session};

#[test]
fn requests_may_arrive_split_at_any_byte() {
    let bytes = [new_session().request(0), create("/a", 0).frame(1), Op::Ping.frame(-2)].concat();
    let answers = |chunk| {
        let mut rig = Rig::new();
        let link = rig.model.connect(0).unwrap();
        bytes.chunks(chunk).for_each(|part| rig.model.receive(link, part));
        rig.take(link)
    };
    let whole = answers(bytes.len());
    assert_eq!(whole.len(), 3);
    (1..bytes.len()).for_each(|chunk| assert_eq!(answers(chunk), whole));
}

#[test]
fn a_request_over_the_limit_closes_the_link_and_keeps_the_session() {
    let mut rig = Rig::new();
    let (link, _) = rig.open(0);
    let of_length = |length: usize| Op::SetData {
        path: "/".into(),
        data: Some(vec![0; length - 21]),
        version: -1,
    };
    assert_eq!(rig.call(link, &of_length(1_048_575)).error, 0);
    assert_eq!(rig.try_call(link, &of_length(1_048_576)), None);
    assert!(rig.is_closed(link));
    assert_eq!(rig.model.sessions().len(), 1);
}

#[test]
fn a_damaged_request_gets_a_reply_or_a_close() {
    let lists = vec![vec!["/a".to_owned()]; 5];
    let multi = Op::Multi(vec![create("/a", 5), create("/a/", 3), crate::rig::delete("/a")]);
    for frame in [multi.frame(1), Op::SetWatches { zxid: 0, lists }.frame(1)] {
        for (index, byte) in (4..frame.len()).flat_map(|i| [0, 1, b'/', 0x7f, 0xff].map(|b| (i, b)))
        {
            let mut damaged = frame.clone();
            damaged[index] = byte;
            let mut rig = Rig::new();
            let (link, _) = rig.open(0);
            rig.model.receive(link, &damaged);
            assert!(!rig.take(link).is_empty() || rig.is_closed(link), "byte {index} as {byte}");
        }
    }
}
