//! The Java client's settings are either taken, or refused with a message that is safe to print.
//!
//! The input is JVM flags, a properties file and a JAAS file, with a zero byte between them.

#![no_main]

mod scratch_file;

use scratch_file::ScratchFile;
use zk_client::{Config, ErrorKind, JavaConfig};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(3, |&byte| byte == 0);
    let flags = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let properties = ScratchFile::new("properties", parts.next().unwrap_or_default());
    // It always overrides the settings, which could otherwise name any file of the machine.
    let jaas = ScratchFile::new("jaas", parts.next().unwrap_or_default());

    let java = JavaConfig::new().jvm_flags(&flags).jaas_file(&jaas.0);
    let errors = match java.properties_file(&properties.0) {
        Ok(java) => {
            let sasl = java.apply_sasl(Config::new("zk"));
            vec![sasl.err(), java.tls().err(), java.max_buffer().err()]
        }
        Err(error) => vec![Some(error)],
    };
    for error in errors.into_iter().flatten() {
        assert_eq!(error.kind(), ErrorKind::InvalidConfig);
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
    }
});
