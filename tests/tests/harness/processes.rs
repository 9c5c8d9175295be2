use std::path::Path;
use std::process::Command;
use std::{env, io};

use zk_tests::{Peer, Server, wait_until};

#[test]
fn a_killed_test_leaves_no_server_and_no_files() {
    const IS_VICTIM: &str = "ZK_TESTS_VICTIM";
    if env::var_os(IS_VICTIM).is_some() {
        // Static, and paused so that it cannot act: the hardest case.
        let server = Server::shared();
        server.pause();
        println!("\nserver {} {}", server.pid().unwrap(), server.dir().display());
        io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["a_killed_test_leaves", "--nocapture"]).env(IS_VICTIM, "1");
    let mut victim = Peer::spawn(&mut command);
    let line = victim.receive_containing("server ");
    let (pid, dir) = line["server ".len()..].split_once(' ').unwrap();
    assert!(is_alive(pid) && Path::new(dir).exists());

    victim.process().signal("KILL");
    wait_until("the server and its files to go", || !is_alive(pid) && !Path::new(dir).exists());
}

#[test]
fn dropping_a_peer_ends_its_descendants() {
    let mut peer = Peer::spawn(Command::new("sh").args(["-c", "sleep 600 & echo $!; wait"]));
    let pid = peer.receive();
    assert!(is_alive(&pid));
    drop(peer);
    wait_until("the grandchild to go", || !is_alive(&pid));
}

fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}
