//! Transactions that grow on the server, where too large a one could not be read back.

use zk_client::{Acl, CreateMode, Credential, ErrorKind, Op};
use zk_tests::Ensemble;

use crate::rig::*;

#[test]
fn the_largest_multi_that_is_accepted_reaches_a_follower_and_survives_a_restart() {
    for setup in each_release() {
        let ensemble = Ensemble::start_with(2, &setup);
        let logins = ["ada:secret", "a-user-with-a-rather-longer-name:secret"];
        let with_logins =
            |config: zk_client::Config, login| config.auth(Credential::new("digest", login));
        let connect = |id| {
            let config = config(ensemble.member(id).hosts()).default_acl(Acl::CREATOR_ALL);
            Adapter::Smol.connect(logins.into_iter().fold(config, with_logins))
        };
        let client = connect(1);
        insist(|| client.create("/d", ""));
        // On the wire these take 0.8 MB, which a server would take in.
        let ops = vec![Op::create_with("/d/n", "", CreateMode::PersistentSequential); 16_000];
        let fitting = client.count_fitting(&ops);
        assert!((5_000..ops.len()).contains(&fitting), "{fitting}");

        let sent = client.stats().bytes_sent;
        for too_many in [ops.len(), fitting + 100] {
            let error = finish(client.multi(&ops[..too_many])).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::RequestTooLarge);
        }
        assert!(client.stats().bytes_sent < sent + 1000);
        // A little more than `count_fitting` says may be accepted, and that must be safe too.
        let accepted = (fitting..fitting + 100).rev().find(|&count| {
            let outcome = finish(client.multi(&ops[..count])).map_err(|error| error.kind());
            assert!(matches!(outcome, Ok(_) | Err(ErrorKind::RequestTooLarge)), "{outcome:?}");
            outcome.is_ok()
        });
        let accepted = accepted.expect("what fits is accepted");
        println!("{fitting} creates fit, and {accepted} were accepted");
        assert_eq!(client.stats().reconnects, 0);

        restart(&ensemble);
        for reader in [1, 2].map(connect) {
            assert_eq!(insist(|| reader.exists("/d")).unwrap().num_children as usize, accepted);
        }
    }
}

#[test]
fn a_session_with_as_many_ephemerals_as_are_accepted_can_end_and_the_servers_restart() {
    for setup in each_release() {
        let ensemble = Ensemble::start_with(2, &setup);
        let connect = |id| Adapter::Smol.connect(config(ensemble.member(id).hosts()));
        let client = connect(1);
        insist(|| client.create("/d", ""));
        let prefix = format!("/d/{}", "n".repeat(1_000));
        let create = || client.create_with(&prefix, "", CreateMode::EphemeralSequential);
        let outcomes: Vec<_> = (0..2_500).map(|_| create()).collect();
        let outcomes: Vec<_> = outcomes.into_iter().map(finish).collect();
        let (created, refused) = outcomes.split_at(1_031);
        assert!(created.iter().all(Result::is_ok));
        assert!(
            refused
                .iter()
                .all(|it| it.as_ref().is_err_and(|it| it.kind() == ErrorKind::RequestTooLarge))
        );

        // What another session deletes makes room.
        finish(connect(1).delete(created[0].as_ref().unwrap())).unwrap();
        finish(create()).unwrap();
        finish(client.close()).unwrap();

        restart(&ensemble);
        for reader in [1, 2].map(connect) {
            assert_eq!(insist(|| reader.exists("/d")).unwrap().num_children, 0);
        }
    }
}

/// Stops both members before it starts either, so that each has to read its own log.
fn restart(ensemble: &Ensemble) {
    for id in [1, 2] {
        ensemble.member(id).kill();
    }
    for id in [1, 2] {
        ensemble.member(id).launch();
    }
    ensemble.wait_until_serving();
}
