//! The spans of requests.

use zk_client::{Acl, Credential, Op, Perms};
use zk_tests::Direction;
use zk_tests::adapters::finish;

use crate::rig::{on_both_adapters, whole_log};

#[test]
fn a_span_has_the_operation_the_path_the_error_and_the_callers_span() {
    on_both_adapters("spans", |rig| {
        let client = rig.connect();
        finish(tracing::info_span!("deploy").in_scope(|| client.create("/a", ""))).unwrap();
        let chroot = format!("chroot={:?}", rig.root);
        let created = rig.line_with(&["deploy:request{", r#"op="create" path="/a""#, &chroot]);
        assert!(!created.contains("error"), "{created}");

        drop(client.multi(&[Op::delete("/b"), Op::delete("/a")]));
        rig.line_with(&[r#"op="multi" path="/b""#, r#"error="no_node""#]);
    });
}

#[test]
fn a_span_lasts_until_the_request_ends_whatever_becomes_of_its_future() {
    on_both_adapters("lifetime", |rig| {
        let client = rig.connect();
        let _never_polled = client.exists("/answered");
        rig.line_with(&["/answered"]);

        rig.proxy.black_hole(Direction::ToClient);
        drop(client.exists("/abandoned"));
        assert!(!rig.lines().concat().contains("/abandoned"));
        rig.proxy.sever();
        rig.line_with(&["/abandoned", "error="]);
    });
}

#[test]
fn a_span_has_no_data_and_no_credential() {
    on_both_adapters("secrets", |rig| {
        let client = rig.connect();
        finish(client.add_auth(Credential::digest("amy", "SECRET"))).unwrap();
        finish(client.create("/a", "SECRET")).unwrap();
        finish(client.multi(&[Op::set_data("/a", "SECRET")])).unwrap();
        finish(client.set_acl("/a", &[Acl::new(Perms::ALL, "digest", "SECRET")])).unwrap_err();
        finish(client.get_data("/a")).unwrap();
        for operation in ["add_auth", "create", "multi", "set_acl", "get_data"] {
            rig.line_with(&[&format!("op={operation:?}")]);
        }
        let as_bytes = format!("{:?}", b"SECRET").replace(['[', ']'], "");
        assert!(!whole_log().contains("SECRET") && !whole_log().contains(&as_bytes));
    });
}

#[test]
fn a_path_can_forge_no_line_and_send_no_escape() {
    on_both_adapters("escapes", |rig| {
        let client = rig.connect();
        finish(client.exists("/a\r\n WARN forged \x1b[2J\u{9b}2J")).unwrap_err();
        rig.line_with(&[
            r#"path="/a\r\n WARN forged \u{1b}[2J\u{9b}2J""#,
            r#"error="invalid_path""#,
        ]);

        // ZooKeeper allows these: a quote, a line separator, and a reversal of the text's direction.
        let view = client.chroot("/\u{2028}").unwrap();
        finish(view.exists("/\" op=\"delete\u{202e}")).unwrap();
        rig.line_with(&[r#"path="/\" op=\"delete\u{202e}""#, r#"/\u{2028}""#]);
        assert!(!whole_log().contains(['\r', '\x1b', '\u{9b}', '\u{2028}', '\u{202e}']));
    });
}
