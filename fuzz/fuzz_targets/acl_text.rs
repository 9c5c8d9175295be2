//! A list of ACLs that parses means the same once printed.

#![no_main]

use zk_proto::Acl;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Acl::parse_list(text) {
        Ok(list) => assert_eq!(Acl::parse_list(&Acl::format_list(&list)), Ok(list)),
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
});
