//! A file of certificates or keys, in any format, is either taken or refused with its name.

#![no_main]

mod scratch_file;

use scratch_file::ScratchFile;
use zk_client::{ErrorKind, Tls};
use zk_sim::simulation::Simulation;

/// The seeds' password.
const PASSWORD: &str = "changeit";

libfuzzer_sys::fuzz_target!(|content: &[u8]| {
    let file = ScratchFile::new("store", content);
    let authority =
        ScratchFile::new("authority", include_bytes!("../corpus/tls_files/authority.pem"));
    let as_trust_store = Tls::new(&file.0).trust_store_password(PASSWORD);
    let as_key_store = Tls::new(&authority.0).key_store(&file.0).key_password(PASSWORD);
    // A client reads its files when it starts, and the simulator gives it a runtime for that.
    Simulation::new().only(&[]).run_script(&[], async |world| {
        for tls in [&as_trust_store, &as_key_store] {
            if let Err(error) = world.process("client").start(world.config().tls(tls.clone())) {
                let message = error.to_string();
                assert_eq!(error.kind(), ErrorKind::InvalidConfig);
                assert!(message.contains("-store") && !message.contains(PASSWORD), "{message}");
                assert!(!message.contains(char::is_control), "{message:?}");
            }
        }
    });
});
