//! What `--prune` and `diff` make of quotas, and of what a source does not tell.

use crate::rig::*;

const VERSION_1: &str = "{\"format\":\"zk-export\",\"version\":1}\n\
    {\"path\":\"/\",\"data\":\"x\",\"acl\":[\"world:anyone:cdrwa\"]}\n{\"end\":true}\n";

#[test]
fn prune_deletes_the_quotas_that_the_source_lacks() {
    let zk = Zk::new();
    zk.feed("shell", "put /t/kept x\nput /t/again x\nput /t/a/log x\nsetquota -n 5 /t/a/log").ok();
    zk.ok("export /t >export");
    let script = "delquota /t/a/log\nsetquota -n 7 /t/a\nsetquota -n 7 /t/kept\n\
                  setquota -n 7 /t/again\nrm /t/again\nput /t/old x\nsetquota -n 7 /t/old\n\
                  put /t/own x\nsetquota -n 7 /t/own";
    zk.feed("shell", script).ok();
    let import = "import /t -f export --prune --exclude own";
    let steps = "delquota /t/a\nsetquota /t/a/log\ncreate /t/again\ndelquota /t/again\n\
                 delquota /t/kept\ndelquota /t/old\ndelete /t/old\n";
    assert_eq!(zk.ok(&format!("{import} --dry-run")), steps);
    assert_eq!(zk.json(import)["deleted_quotas"], 4);
    assert_eq!(limited_paths(&zk), ["/t/a/log", "/t/own"]);
    zk.ok("diff /t -f export --exclude own");
}

#[test]
fn a_source_that_does_not_tell_quotas_deletes_only_those_of_pruned_nodes() {
    let zk = Zk::new();
    zk.feed("shell", "create /t x\nsetquota -n 7 /t").ok();
    let edited = r#"{"format":"zk-export","version":2} {"path":"/"} {"end":true}"#;
    for file in [VERSION_1, edited, &zk.ok("export /t --no-quotas")] {
        zk.feed("import /t --prune", file).says(0, "1 unchanged");
        zk.feed("diff /t -f -", file).ok();
    }
    zk.feed("shell", "put /u/old x\nsetquota -n 7 /u/old\nput /v/old x\nsetquota -n 7 /v/old").ok();
    zk.feed("import /u --prune --overwrite", VERSION_1).says(0, "1 with a quota deleted");
    zk.feed("import /v --prune --overwrite --no-quotas", VERSION_1).says(0, "1 deleted");
    assert_eq!(limited_paths(&zk), ["/t", "/v/old"]);
}

#[test]
fn diff_does_not_take_what_format_1_lacks_for_zero() {
    let zk = Zk::new();
    zk.feed("shell", "create /t\nset /t x\ncreate /t/gone\nrm /t/gone").ok();
    let diff = "diff /t -f - --counters --versions --brief";
    assert_eq!(zk.feed(diff, VERSION_1).says(0, "stored for 1 node, so none was compared"), "");
    let version_2 = VERSION_1.replace(":1}", ":2}");
    assert_eq!(zk.feed(diff, version_2).says(1, ""), "~ /t (counter, version)\n");
}

fn limited_paths(zk: &Zk) -> Vec<String> {
    let quotas = objects(&zk.ok("--json listquota /"));
    quotas.iter().map(|quota| quota["path"].as_str().unwrap().to_owned()).collect()
}
