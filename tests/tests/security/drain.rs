//! A TLS connection outlives its runtime, as a plain one does.

use zk_smol::{Client, CreateMode};
use zk_tokio::Tokio;

use crate::rig::*;

cases![a_thread_that_drops_its_client_and_runtime_has_closed_the_session_by_its_end: Tls];

fn a_thread_that_drops_its_client_and_runtime_has_closed_the_session_by_its_end() {
    for server in SECURED.iter() {
        let secure = config(server.secure_addr()).tls(tls_as(&CLIENT));
        let path = server.subtree("drain") + "/e";
        let program = {
            let (secure, path) = (secure.clone().close_timeout(zk_tests::PATIENCE), path.clone());
            move || {
                let runtime = tokio::runtime::Runtime::new().unwrap();
                let client = Client::start(Tokio::from(runtime.handle().clone()), secure).unwrap();
                finish(client.create_with(&path, "", CreateMode::Ephemeral)).unwrap();
                drop((runtime, client));
            }
        };
        std::thread::spawn(program).join().unwrap();
        assert_eq!(finish(Adapter::Smol.connect(secure).exists(&path)).unwrap(), None);
    }
}
