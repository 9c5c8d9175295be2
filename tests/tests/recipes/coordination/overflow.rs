//! A real server whose sequence numbers run out.

use zk_recipes::{Election, Error, Mutex, Queue};
use zk_tests::{Peer, Release, scratch_dir};

use crate::site::{Done, connect};

#[test]
fn a_directory_without_sequence_numbers_is_refused_until_it_is_made_anew() {
    let dir = scratch_dir();
    let mut server = Peer::java_on(Release::default(), "Exhausted", &[dir.to_str().unwrap()]);
    let client = connect(format!("127.0.0.1:{}", server.receive()));
    let overflow = |path: &str| Error::SequenceOverflow { path: path.into() };
    let (mutex, queue) = (Mutex::new(&client, "/lock"), Queue::new(&client, "/queue"));
    mutex.lock().done().unwrap().release().done().unwrap();
    queue.put("first").done().unwrap();
    for directory in ["/lock", "/queue/entries"] {
        server.ask(&format!("{directory} {}", i32::MAX - 1));
    }

    let last = mutex.lock().done().unwrap();
    assert!(last.path().ends_with("-lock-2147483646"));
    assert_eq!(mutex.lock().done().unwrap_err(), overflow("/lock"));
    assert_eq!(mutex.clone().visible_to_kazoo().lock().done().unwrap_err(), overflow("/lock"));
    let candidate = Election::latch(&client, "/lock").join();
    assert_eq!(candidate.elected().done().unwrap_err(), overflow("/lock"));
    last.release().done().unwrap();
    client.delete("/lock").done().expect("a refused contender left its node");
    assert!(mutex.lock().done().unwrap().is_held());

    queue.put("last").done().unwrap();
    assert_eq!(queue.put("too many").done(), Err(overflow("/queue/entries")));
    assert_eq!(queue.count().done(), Ok(2));
}
