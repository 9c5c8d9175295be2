//! What is counted, and as what.

use zk_client::{Credential, ErrorKind, Op, WatchMode};
use zk_tests::adapters::finish;
use zk_tests::{Fault, opcode};

use crate::rig::{on_both_adapters, page};

#[test]
fn requests_count_by_operation_and_errors_by_kind() {
    on_both_adapters("requests", |rig| {
        let client = rig.connect();
        finish(client.create("/a", "")).unwrap();
        finish(client.create("/a", "")).unwrap_err();
        finish(client.multi(&[Op::check("/a", 7)])).unwrap_err();
        finish(client.exists("/missing")).unwrap();
        finish(client.delete("no slash")).unwrap_err();
        let lost = rig.proxy.on(|frame| frame.is_request(opcode::SET_DATA), Fault::LoseReply);
        finish(client.set_data("/a", "")).unwrap_err();
        lost.wait();
        finish(client.connected()).unwrap();
        finish(client.close()).unwrap();
        finish(client.get_acl("/a")).unwrap_err();
        rig.shows(&[
            ("requests_total op=create", 2),
            ("request_duration_seconds_count op=create", 2),
            ("request_errors_total op=create kind=node_exists", 1),
            ("request_errors_total op=multi kind=bad_version", 1),
            ("requests_total op=exists", 1),
            ("requests_total op=delete", 1),
            ("request_errors_total op=delete kind=invalid_path", 1),
            ("request_errors_total op=set_data kind=outcome_unknown", 1),
            ("request_errors_total op=delete kind=outcome_unknown", 0),
            ("request_errors_total op=get_acl kind=closed", 1),
            ("reconnects_total", 1),
            ("sent_bytes_total", client.stats().bytes_sent as u32),
            ("received_bytes_total", client.stats().bytes_received as u32),
        ]);
        assert_eq!(rig.value("request_errors_total op=exists kind=no_node"), None);
        assert_eq!(rig.value("request_duration_seconds_count op=delete"), None);
    });
}

#[test]
fn batched_reads_and_dropped_futures_count_as_the_calls_that_were_made() {
    on_both_adapters("batches", |rig| {
        rig.proxy.record();
        // The reads queue up behind the handshake, so they go out in batches.
        rig.proxy.refuse();
        let client = rig.adapter.start(rig.config()).unwrap();
        let reads: Vec<_> = (0..100).map(|_| client.get_data("/")).collect();
        let withdrawn = client.create("/a", "");
        drop(withdrawn);
        rig.proxy.heal();
        reads.into_iter().for_each(|read| _ = finish(read).unwrap());
        (0..10).for_each(|_| drop(client.get_data("/missing")));
        rig.shows(&[
            ("requests_total op=get_data", 110),
            ("request_duration_seconds_count op=get_data", 110),
            ("request_errors_total op=get_data kind=no_node", 10),
            ("request_errors_total op=create kind=not_sent", 1),
            ("outstanding_requests", 0),
        ]);
        let singles = rig.proxy.frames().into_iter().filter(|it| it.is_request(opcode::GET_DATA));
        assert!(singles.count() < 110, "no read was batched");
        assert_eq!(rig.value("requests_total op=multi_read"), None);
    });
}

#[test]
fn a_watch_counts_as_one_request_and_then_by_its_events() {
    on_both_adapters("watches", |rig| {
        let client = rig.adapter.connect(rig.config().max_queued_events(2));
        let (_, one_shot) = finish(client.watch_exists("/a")).unwrap();
        let unread = finish(client.add_watch("/", WatchMode::Recursive)).unwrap();
        rig.shows(&[("watches", 2)]);
        finish(client.create("/a", "")).unwrap();
        (0..3).for_each(|_| _ = finish(client.set_data("/a", "")).unwrap());
        finish(one_shot).unwrap();
        rig.shows(&[
            ("watch_events_total kind=created", 2),
            ("watch_events_total kind=data_changed", 3),
            ("watch_events_total kind=deleted", 0),
            ("watch_events_dropped_total", 2),
            ("watches", 1),
        ]);

        rig.proxy.cut();
        rig.shows(&[("watch_gaps_total", 1), ("state state=connected", 1)]);
        drop(unread);
        rig.shows(&[
            ("watches", 0),
            ("requests_total op=watch_exists", 1),
            ("requests_total op=add_watch", 1),
        ]);
        assert_eq!(rig.value("requests_total op=remove_watches"), None);
    });
}

#[test]
fn every_metric_is_described_and_documented_and_none_holds_a_path_or_a_secret() {
    on_both_adapters("names", |rig| {
        let client = rig.connect();
        finish(client.add_auth(Credential::digest("amy", "hunter2"))).unwrap();
        assert_eq!(finish(client.get_data("/private")).unwrap_err().kind(), ErrorKind::NoNode);
        rig.shows(&[("requests_total op=add_auth", 1), ("requests_total op=get_data", 1)]);
    });
    let (page, manual) = (page().0, include_str!("../../../docs/observability.md"));
    let metrics: Vec<_> = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")).collect();
    assert_eq!(metrics.len(), 17);
    for (name, kind) in metrics.iter().filter_map(|metric| metric.split_once(' ')) {
        assert!(page.contains(&format!("# HELP {name} ")), "{name}");
        assert_eq!(name.ends_with("_total"), kind == "counter", "{name}");
        let short = name.strip_prefix("zookeeper_client_").unwrap();
        assert!(
            manual.contains(&format!("| `{short}` | {kind} |").replace("summary", "histogram"))
        );
    }
    for text in ["/", "hunter2", "127.0.0.1"] {
        assert_eq!(page.lines().find(|line| line.contains(text)), None);
    }
}
