//! The snapshot, against what a proxy counts.

use zk_client::State;
use zk_tests::{Direction, Proxy, Server, wait_until};

use crate::rig::*;

#[test]
fn the_snapshot_tells_what_is_so() {
    for adapter in ADAPTERS {
        let server = Server::shared();
        let (proxy, node) = (Proxy::new(server.addr()), server.subtree("stats"));
        proxy.record();
        let client = adapter.connect(config(proxy.hosts()));
        let written = finish(client.set_data(&node, vec![0; 5000])).unwrap();
        let (_, watch) = finish(client.watch_data(&node)).unwrap();
        let stats = client.stats();
        assert_eq!((stats.server, stats.watches, stats.reconnects), (Some(proxy.addr()), 1, 0));
        assert!(stats.last_zxid >= written.mzxid && stats.ping_round_trip.is_some());
        wait_until("the byte counts to agree", || {
            let (stats, frames) = (client.stats(), proxy.frames());
            let counted = [Direction::ToServer, Direction::ToClient].map(|direction| {
                let one_way = frames.iter().filter(|frame| frame.direction == direction);
                one_way.map(|frame| frame.bytes.len() as u64).sum::<u64>()
            });
            counted == [stats.bytes_sent, stats.bytes_received]
        });

        proxy.sever();
        reach(&client, State::Disconnected);
        let waiting = [(); 3].map(|()| client.set_data(&node, vec![0; 100]));
        let stats = client.stats();
        assert_eq!((stats.server, stats.outstanding_requests), (None, 3));
        assert!((300..500).contains(&stats.outstanding_bytes));

        proxy.heal();
        waiting.into_iter().for_each(|write| _ = finish(write).unwrap());
        finish(watch).unwrap();
        let stats = client.stats();
        assert_eq!((stats.outstanding_requests, stats.outstanding_bytes), (0, 0));
        assert_eq!((stats.watches, stats.reconnects), (0, 1));
    }
}
