//! A connect string that parses means the same once printed, and starts a session.

#![no_main]

use std::time::Instant;

use zk_proto::{Config, ConnectString, ErrorKind, Session};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<ConnectString>() {
        Ok(parsed) => {
            assert!(!parsed.hosts().is_empty());
            assert_eq!(parsed.to_string().parse().as_ref(), Ok(&parsed));
            let session = Session::new(Config::new(text), 0, Instant::now()).unwrap();
            assert_eq!(session.scope().root(), parsed.chroot().unwrap_or("/"));
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::InvalidConfig);
            assert!(!error.to_string().contains(char::is_control));
        }
    }
});
