//! Path validation agrees with a plain statement of the server's rules.

#![no_main]

use zk_proto::{Scope, validate_path};

libfuzzer_sys::fuzz_target!(|path: &str| {
    let outcome = validate_path(path);
    assert_eq!(outcome.is_ok(), server_accepts(path));
    assert_eq!(outcome.is_ok(), Scope::default().chroot(path).is_ok_and(|to| to.root() == path));
    if let Err(error) = outcome {
        assert_eq!(error.path(), Some(path));
        assert!(!error.to_string().contains(char::is_control));
    }
});

fn server_accepts(path: &str) -> bool {
    let forbidden = |unit| matches!(unit, 0..=0x1f | 0x7f..=0x9f | 0xd800..=0xf8ff | 0xfff0_u16..);
    let well_formed = |rest: &str| rest.split('/').all(|name| !["", ".", ".."].contains(&name));
    path == "/"
        || path.strip_prefix('/').is_some_and(well_formed) && !path.encode_utf16().any(forbidden)
}
