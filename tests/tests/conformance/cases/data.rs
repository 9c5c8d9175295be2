//! Data comes back exactly as it was written.

use zk_client::{Data, Op, Read};
use zk_tests::Feature;

use crate::rig::{ExpectResult, Fixture, cases};

cases![
    null_and_empty_data_stay_apart_on_every_way_in_and_out,
    writing_back_what_was_read_keeps_null,
    binary_data_of_any_size_stays_intact_while_more_is_read,
];

fn null_and_empty_data_stay_apart_on_every_way_in_and_out(t: &Fixture) {
    for (name, data) in [("null", Data::NULL), ("empty", Data::default())] {
        let paths = [1, 2, 3, 4].map(|way| format!("/{name}{way}"));
        t.client.create(&paths[0], &data).ok();
        t.client.create(&paths[1], "old").ok();
        t.client.set_data(&paths[1], &data).ok();
        let ops = [Op::create(&paths[2], &data), Op::create(&paths[3], "old")];
        t.client.multi(&[&ops[..], &[Op::set_data(&paths[3], &data)]].concat()).ok();

        let plain = paths.each_ref().map(|path| t.client.get_data(path)).map(ExpectResult::ok);
        let together = t.client.multi_read(&paths.each_ref().map(Read::data));
        let together = t.if_supported(Feature::MultiRead, together).unwrap_or_default();
        let together = together.into_iter().map(|read| read.unwrap().into_node().unwrap());
        for node in plain.into_iter().chain(together) {
            // Keeper stores null data as empty.
            let is_null = name == "null" && !t.target.is_keeper();
            assert_eq!((node.data.is_null(), node.stat.data_length), (is_null, 0));
            assert_eq!(node.data, "");
        }
    }
}

fn writing_back_what_was_read_keeps_null(t: &Fixture) {
    t.client.create("/a", Data::NULL).ok();
    t.client.create("/copy", t.client.get_data("/a").ok().data).ok();
    assert_eq!(t.other.get_data("/copy").ok().data.is_null(), !t.target.is_keeper());
}

/// The sizes lie around those where the client changes between copying and sharing its buffers.
fn binary_data_of_any_size_stays_intact_while_more_is_read(t: &Fixture) {
    let sizes = [1, 255, 4095, 4096, 4097, 65_535, 65_536, 65_537, 300_000];
    let payload = |size: usize| (0..size).map(|at| (at * 31 + size) as u8).collect::<Vec<_>>();
    let writes = sizes.map(|size| t.client.create(&format!("/{size}"), payload(size)));
    let read_all =
        || sizes.map(|size| t.client.get_data(&format!("/{size}"))).map(ExpectResult::ok);
    let (kept, again) = (read_all(), read_all());
    writes.into_iter().for_each(|write| _ = write.ok());
    for (node, size) in kept.iter().chain(&again).zip(sizes.repeat(2)) {
        assert!(node.data == &payload(size), "{size} bytes came back changed");
    }
}
