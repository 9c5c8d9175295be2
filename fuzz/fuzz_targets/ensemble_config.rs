//! An ensemble's config that parses means the same once printed, also as the list of a reconfig.

#![no_main]

use zk_proto::{EnsembleConfig, ErrorKind, Reconfig, Request};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match text.parse::<EnsembleConfig>() {
        Ok(mut config) => {
            assert_eq!(config.to_string().parse().as_ref(), Ok(&config));
            config.version = None;
            Reconfig::replace(config.clone()).with_request(|request| {
                let Request::Reconfig { members: Some(list), .. } = request else { unreachable!() };
                assert_eq!(list.parse(), Ok(config));
            });
        }
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::InvalidConfig);
            assert!(!error.to_string().contains(char::is_control));
        }
    }
});
