//! Commands that are cut off: by a signal, a closed pipe or a lost connection.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use zk_smol::Wait;
use zk_tests::{Fault, Frame, Peer, Process, opcode, wait_for, wait_until};

use crate::rig::*;

const NODES: usize = 2500;

/// A file of which only bob may read or change any node.
fn guarded_export(zk: &Zk) -> String {
    zk.fill("/source", NODES, "data");
    let file = zk.ok("export /source").replace("world:anyone", BOB_ID);
    zk.save("export", &file);
    file
}

fn nth(opcode: i32, count: usize) -> impl FnMut(&Frame) -> bool + Send {
    let mut seen = 0;
    move |frame| {
        seen += usize::from(frame.is_request(opcode));
        seen == count
    }
}

#[test]
fn a_killed_import_is_finished_by_running_it_again() {
    let zk = Zk::new();
    let (file, client) = (guarded_export(&zk), zk.client());
    let has_real_acl =
        |path: &str| client.get_acl(path).wait().is_ok_and(|(acl, _)| acl.len() == 1);
    for (dest, stage, count) in [("/nodes", opcode::MULTI, 9), ("/acls", opcode::SET_ACL, 1001)] {
        let (slowed, proxy) = zk.proxied();
        let stalled = proxy.on(nth(stage, count), Fault::BlackHole);
        let import = slowed.start(&format!("import {dest} -f export --max-request 16384"));
        stalled.wait();
        wait_until("the first part", || match stage {
            opcode::MULTI => client.exists(dest).wait().unwrap().is_some(),
            _ => has_real_acl(&format!("{dest}/00900")),
        });
        drop((import, proxy));
        assert!(!has_real_acl(&format!("{dest}/02000")));

        zk.ok(&format!("import {dest} -f export"));
        assert!(zk.with("ZK_AUTH", BOB).ok(&format!("export {dest}")) == file, "{dest}");
    }
    zk.run("import /acls -f export").says(0, "2501 nodes may not be read");
    zk.run("import /acls -f export --overwrite").says(4, "2501 nodes may not be read");
}

#[test]
fn import_and_export_ride_out_lost_replies() {
    let (zk, proxy) = Zk::new().proxied();
    let file = guarded_export(&zk);
    let lose = |(opcode, count)| proxy.on(nth(opcode, count), Fault::LoseReply);
    let lost = [(opcode::MULTI, 3), (opcode::SET_ACL, 1200)].map(lose);
    zk.run("import /t -f export").says(0, "2501 nodes created");
    let read = if server_is_from([3, 6]) { opcode::MULTI_READ } else { opcode::GET_DATA };
    let also_lost = [(read, 3), (opcode::GET_ACL, 1200)].map(lose);
    assert!(zk.with("ZK_AUTH", BOB).ok("export /t") == file);
    assert!(lost.iter().chain(&also_lost).all(|fault| fault.fired()));
}

#[test]
fn a_closed_pipe_ends_it_quietly_with_the_session_closed() {
    let (zk, proxy) = Zk::new().proxied();
    zk.fill("/t", 500, &"x".repeat(1000));
    for args in ["export /t", "get -w /t/00001", "get --follow /t"] {
        proxy.record();
        let mut command = zk.sh(&format!("exec zk {args} 2>stderr"));
        let mut running = Process::spawn(command.stdout(Stdio::piped()));
        running.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(wait_for("its end", || running.try_wait().unwrap()).code(), Some(0), "{args}");
        assert_eq!(std::fs::read(zk.home().join("stderr")).unwrap(), b"");
        proxy.wait_for_frame(|frame| frame.is_reply(opcode::CLOSE_SESSION));
    }
    zk.fails("export /t >/dev/full", 1, "cannot write the output");
}

#[test]
fn a_signal_closes_the_session_even_while_it_is_blocked() {
    let zk = Zk::new();
    let client = zk.client();
    for (name, number) in [("INT", 2), ("TERM", 15)] {
        let mut shell = zk.start("shell --session-timeout 5m");
        assert_eq!(shell.ask("create -e /mine"), "/mine");
        shell.process().signal(name);
        wait_until("the node to go", || client.exists("/mine").wait().unwrap().is_none());
        assert_eq!((shell.finish().signal(), &*shell.stderr()), (Some(number), ""));
    }
}

#[test]
fn nohup_is_respected() {
    let mut shell = Peer::spawn(&mut Zk::new().sh("exec nohup zk shell"));
    assert_eq!(shell.ask("pwd"), "/");
    shell.process().signal("HUP");
    assert_eq!(shell.ask("create /a"), "/a");
    assert!(shell.finish().success());
}
