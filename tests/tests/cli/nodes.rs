//! Commands on single nodes, and transactions.

use serde_json::json;
use zk_smol::{CreateMode, Wait};
use zk_tests::{Fault, needs, opcode, wait_until};

use crate::rig::*;

#[test]
fn data_goes_in_and_comes_out_exactly() {
    let zk = Zk::new();
    let bytes: Vec<u8> = [0xef, 0xbb, 0xbf].into_iter().chain(0..=255).collect();
    assert_eq!(zk.feed("create /binary --file -", &bytes).ok(), "/binary\n");
    assert_eq!(zk.client().get_data("/binary").wait().unwrap().data, &bytes);
    assert_eq!(zk.run("get /binary").stdout, bytes);

    zk.save("data", b"\xff\0");
    assert_eq!(zk.ok("set /binary --file data"), "");
    let node = zk.json("get /binary");
    assert_eq!((&node["data_base64"], node.get("data")), (&json!("/wA="), None));

    for (args, data) in [
        ("größe", json!("größe")),
        ("-5", json!("-5")),
        ("-- --json", json!("--json")),
        ("''", json!("")),
        ("--null", json!(null)),
    ] {
        zk.ok(&format!("set /binary {args}"));
        assert_eq!(zk.json("get /binary").get("data"), Some(&data));
    }
}

#[test]
fn stat_has_numbers_and_a_hexadecimal_owner() {
    let zk = Zk::new();
    let client = zk.client();
    client.create_with("/e", "abc", CreateMode::Ephemeral).wait().unwrap();
    let stat = client.exists("/e").wait().unwrap().unwrap();
    let owner = client.session_id().unwrap().to_string();
    let expected = json!({
        "path": "/e", "version": 0, "cversion": 0, "aversion": 0,
        "czxid": stat.czxid, "mzxid": stat.mzxid, "pzxid": stat.pzxid,
        "ctime": stat.ctime, "mtime": stat.mtime,
        "ephemeral_owner": owner, "data_length": 3, "num_children": 0,
    });
    assert_eq!(zk.json("stat /e"), expected);
    assert!(zk.ok("stat /e/").contains(&format!("ephemeral_owner {owner}\n")));
    assert!(zk.ok("get -s /e").starts_with("abc\nversion         0\n"));
}

#[test]
fn every_mode_can_be_created() {
    let zk = Zk::new();
    let client = zk.client();
    assert_eq!(zk.ok("create --parents -s /p/q/n- x"), "/p/q/n-0000000000\n");
    assert_eq!(zk.ok("create -s /p/q/"), "/p/q/0000000001\n");
    assert_eq!(zk.run("create -e -s /p/q/e-").says(0, "goes when zk exits"), "/p/q/e-0000000002\n");
    assert_eq!(zk.ok("ls /p/q"), "0000000001\nn-0000000000\n");

    needs([3, 5], || {
        for args in [
            "create -c /c",
            "create /c/x",
            "delete /c/x",
            "create --ttl 1ms /t",
            "create -s -t 1 /t",
        ] {
            zk.ok(args);
        }
        wait_until("the sweep", || client.get_children("/").wait().unwrap().sorted() == ["p"]);
    });
}

#[test]
fn each_kind_of_failure_has_its_exit_code() {
    let zk = Zk::new();
    zk.ok("create -p /a/b");
    zk.ok(&format!("create /closed x {BOB_ID}:cdrwa"));
    zk.save("large", vec![0; 1_048_570]);
    for (args, code, cause) in [
        ("get /none", 1, "\"/none\": no such node"),
        ("stat /none", 1, "no such node"),
        ("exists /none", 1, ""),
        ("rm /none", 1, "no such node"),
        ("rm -r /none", 1, "no such node"),
        ("create /a", 1, "already exists"),
        ("set /a x --version 7", 1, "version does not match"),
        ("rm /a/b -v 7", 1, "version does not match"),
        ("rm /a", 1, "has children"),
        ("set /a --file large", 1, "too large"),
        ("set /a --file /dev/zero", 1, "too large"),
        ("frobnicate", 2, "unrecognized subcommand"),
        ("get a", 2, "must start with `/`"),
        ("rm -r /a/", 2, "must not end with `/`"),
        ("rm -r ''", 2, "must start with `/`"),
        ("set /a", 2, "needs DATA"),
        ("set /a x --file large", 2, "cannot be used with"),
        ("create /x two words", 2, "needs quotes"),
        ("create /x -e -c", 2, "cannot be used with"),
        ("setacl /a world:anyone:rx", 2, "cdrwa"),
        ("ls / --timeout 10", 2, "unit"),
        ("get /closed", 4, "not authorised"),
        ("ls / --max-reply 4X", 2, "--max-reply"),
        ("watch /closed", 4, "not authorised"),
    ] {
        zk.fails(args, code, cause);
    }
    assert_eq!(zk.ok("exists /a") + &zk.ok("rm -f /none"), "");
    assert_eq!(zk.json("set /a x --version 0")["version"], 1);
    assert_eq!(zk.json("rm /a/b -v 0"), json!({ "path": "/a/b", "deleted": 1 }));
}

#[test]
fn a_lost_reply_repeats_a_read_but_never_a_write() {
    let (zk, proxy) = Zk::new().proxied();
    zk.ok("create /a");
    proxy.on(|frame| frame.is_request(opcode::SET_DATA), Fault::LoseReply);
    zk.fails("set /a x", 5, "outcome unknown");
    let lost = proxy.on(|frame| frame.is_request(opcode::GET_DATA), Fault::LoseReply);
    assert_eq!(zk.json("get /a")["version"], 1);
    assert!(lost.fired());
}

#[test]
fn read_only_refuses_every_write() {
    let zk = Zk::new();
    zk.ok("create /a");
    zk.ok("export /a >export");
    zk.save("multi", r#"{"op":"delete","path":"/a"}"#);
    zk.save("script", "rm /a");
    let before = zk.ok("export /");
    for args in [
        "create /b",
        "create -p /b/c",
        "set /a x",
        "rm /a",
        "rm -r /a",
        "deleteall /a",
        "setacl /a world:anyone:r",
        "setacl -R /a world:anyone:r",
        "multi -f multi",
        "import /b -f export",
        "lock /l -- true",
        "put /a x",
        "edit /a",
        "cp /a /b",
        "mv /a /b",
        "upload . /b",
        "setquota -n 1 /a",
        "delquota /a",
        "reconfig -remove 1",
        "shell <script",
    ] {
        zk.fails(&format!("--read-only {args}"), 1, "--read-only forbids");
    }
    assert_eq!(zk.ok("rm -r --dry-run /a --read-only"), "/a\n");
    assert_eq!(zk.ok("export / --read-only"), before);
}

#[test]
fn acls_print_as_they_are_set() {
    let zk = Zk::new().with("ZK_AUTH", BOB);
    zk.ok("create /a --acl auth::cdrwa");
    assert_eq!(zk.ok("getAcl /a"), format!("{BOB_ID}:cdrwa\n"));
    zk.fails("setAcl -v 1 /a world:anyone:r", 1, "version does not match");
    zk.ok("setAcl -v 0 /a world:anyone:r");
    let entry = json!({ "path": "/a", "scheme": "world", "id": "anyone", "perms": "r" });
    assert_eq!(zk.json("getacl /a"), entry);
}

#[test]
fn a_multi_applies_all_or_nothing() {
    let zk = Zk::new();
    let lines = "\u{feff}{\"op\":\"create\",\"path\":\"/a\",\"data\":\"1\"}\r\n\r\n\
        {\"sequential\":true,\"data_base64\":\"/w==\",\"path\":\"/a/n\",\"op\":\"create\"}\r\n\
        {\"op\":\"set\",\"path\":\"/a\",\"data\":\"2\",\"version\":0}\r\n";
    let failing = format!("{lines}{}", r#"{"op":"check","path":"/a","version":0}"#);
    zk.feed("multi", failing).fails(1, "line 5: operation 3 of the multi: \"/a\": the version");
    assert_eq!(zk.ok("ls /"), "");
    assert_eq!(zk.feed("multi", lines).ok(), "create /a\ncreate /a/n0000000000\nset /a\n");
    assert_eq!(zk.run("get /a/n0000000000").stdout, [0xff]);

    let array = r#"[ {"op":"delete","path":"/a/n0000000000"},
                     {"op":"set","path":"/a","data":null} ]"#;
    let results = objects(&zk.feed("multi --json", array).ok());
    assert_eq!(results[0], json!({ "op": "delete", "path": "/a/n0000000000" }));
    assert_eq!(results[1]["version"], 2);
}

#[test]
fn a_bad_multi_is_refused_with_its_line() {
    let zk = Zk::new();
    let good = r#"{"op":"create","path":"/a"}"#;
    for (bad, cause) in [
        (r#"{"op":"delete","path":"/a","verison":1}"#, "unknown field `verison`"),
        (r#"{"op":"delete","path":"/a","version":null}"#, "invalid type: null"),
        (r#"{"op":"delete","path":"/a","data":""}"#, "`delete` takes no data"),
        (r#"{"op":"set","path":"/a"}"#, "it has neither `data`"),
        (r#"{"op":"check","path":"a"}"#, "\"a\": invalid path"),
        (r#"{"op":"check","#, "the file is cut short"),
        ("delete /a", "expected a JSON object"),
    ] {
        zk.feed("multi", format!("{good}\n{bad}")).fails(1, &format!("line 2: {cause}"));
    }
    zk.feed("multi", format!("[{good}")).fails(1, "cut short");
    zk.feed("multi", "# Nothing to do\n").fails(1, "no operation");
    zk.feed("multi --max-request 1024", good.repeat(1000)).fails(1, "the limit is 16384 bytes");
    assert_eq!(zk.ok("ls /"), "");
}

#[test]
fn an_acl_that_the_server_refuses_is_explained() {
    Zk::new().fails("create /a --acl auth::cdrwa", 1, "`auth` needs a login");
}
