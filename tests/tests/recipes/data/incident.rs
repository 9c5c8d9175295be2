//! The example's incident, on every release.

#[path = "../../../../zk-recipes/examples/incident/approaches.rs"]
mod approaches;

use tokio::time::timeout;
use zk_tests::{PATIENCE, Release, Server};

use self::approaches::Incident;

#[tokio::test]
async fn each_answer_to_the_incident_accounts_for_all_270_updates() {
    for &release in Release::all() {
        let server = Server::shared_on(release);
        let run = async {
            let (hosts, root) = (server.hosts(), server.subtree("incident"));
            let incident = Incident::connect(&hosts, &root).await.unwrap();
            assert!((45..=270).contains(&incident.one_shot().await.unwrap()));
            assert_eq!(incident.persistent().await.unwrap(), 270);
            let (values, skipped) = incident.follow().await.unwrap();
            assert_eq!(values + skipped, 270);
            assert_eq!(incident.feed().await.unwrap(), [[1, 2, 3, 4, 5, 6]; 45]);
            incident.close().await.unwrap();
        };
        timeout(PATIENCE, run).await.expect("a client never got the last value");
    }
}
