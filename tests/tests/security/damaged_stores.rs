//! A damaged store or key gives an error, and never a panic or endless work.

use std::fs;
use std::process::Command;

use zk_smol::{ErrorKind::InvalidConfig, Tls};
use zk_tests::{KeyStore, run_tool};

use crate::key_stores::JKS;
use crate::rig::*;

cases![
    a_store_that_is_cut_short_or_garbled_never_panics,
    a_jks_store_that_was_damaged_before_it_got_its_checksum_never_panics,
    a_key_that_asks_for_no_work_or_for_too_much_is_refused,
];

const SECRET: &str = KeyStore::PASSWORD;

fn a_store_that_is_cut_short_or_garbled_never_panics() {
    // Without a checksum, the damage reaches the parsers.
    let unchecked = CLIENT.pkcs12("-nomac -keypbe NONE -certpbe NONE");
    for store in [&*JKS, &unchecked].map(|path| fs::read(path).unwrap()) {
        for index in (0..store.len()).step_by(7) {
            assert_refused(with_store(&store[..index]), "TLS key file");
            assert_loads_or_is_invalid(&garbled(&store, index));
        }
    }
}

fn a_jks_store_that_was_damaged_before_it_got_its_checksum_never_panics() {
    let store = fs::read(KeyStore::new("JKS").import(&CLIENT.pkcs12("-name a")).file).unwrap();
    let body = &store[..store.len() - 20];
    assert_eq!(with_checksum(body), store);
    // The key's length follows the header, a tag, the alias and a date. Then come the key, and the
    // length of its chain.
    let key_bytes = u32::from_be_bytes(body[27..31].try_into().unwrap()) as usize;
    for index in (4..56).chain(31 + key_bytes..46 + key_bytes) {
        assert_loads_or_is_invalid(&with_checksum(&garbled(body, index)));
    }
}

fn a_key_that_asks_for_no_work_or_for_too_much_is_refused() {
    // Each replacement is as long as the DER numbers before it, so the key's other lengths hold.
    for (options, numbers, replacement) in [
        ("-scrypt -scrypt_N 16", &[2, 1, 16, 2, 1, 8][..], &[2, 1, 0, 2, 1, 8][..]),
        ("-scrypt", &[2, 2, 0x40, 0, 2, 1, 8, 2, 1, 1], &[2, 2, 0x40, 0, 2, 1, 127, 2, 1, 127]),
    ] {
        let mut key = fs::read(CLIENT.convert(&format!(
            "pkcs8 -topk8 {options} -outform DER -in key.pem -passout pass:{SECRET}"
        )))
        .unwrap();
        let start = key.windows(numbers.len()).position(|window| window == numbers).unwrap();
        key[start..][..numbers.len()].copy_from_slice(replacement);
        assert_refused(with_store(&key), "takes too much work");
        assert_refused(with_store(&in_pkcs12(&key)), "it is damaged");
    }
}

/// A store that holds only this encrypted key, since no tool puts a damaged one into a store.
fn in_pkcs12(key: &[u8]) -> Vec<u8> {
    const DATA: &[u8] = &[6, 9, 0x2A, 0x86, 0x48, 0x86, 0xF7, 13, 1, 7, 1];
    const KEY_BAG: &[u8] = &[6, 11, 0x2A, 0x86, 0x48, 0x86, 0xF7, 13, 1, 12, 10, 1, 2];
    const VERSION: &[u8] = &[2, 1, 3];
    let tagged = |tag, body: &[u8]| match (body.len() as u16).to_be_bytes() {
        [0, low @ ..128] => [&[tag, low], body].concat(),
        [0, low] => [&[tag, 0x81, low], body].concat(),
        [high, low] => [&[tag, 0x82, high, low], body].concat(),
    };
    let typed = |id: &[u8], body: &[u8]| tagged(0x30, &[id, &tagged(0xA0, body)].concat());
    let list_of = |item: &[u8]| typed(DATA, &tagged(4, &tagged(0x30, item)));
    tagged(0x30, &[VERSION, &list_of(&list_of(&typed(KEY_BAG, key)))].concat())
}

fn garbled(bytes: &[u8], index: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[index] = 0x7F;
    bytes
}

fn with_checksum(body: &[u8]) -> Vec<u8> {
    let password: Vec<_> = SECRET.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let file = write_file([&password[..], b"Mighty Aphrodite", body].concat());
    let digest = file.with_extension("sha1");
    run_tool(Command::new("openssl").args(["sha1", "-binary", "-out"]).arg(&digest).arg(file));
    [body, &fs::read(digest).unwrap()].concat()
}

fn with_store(bytes: &[u8]) -> Tls {
    Tls::new(CA.file()).key_store(write_file(bytes)).key_password(SECRET)
}

#[track_caller]
fn assert_loads_or_is_invalid(store: &[u8]) {
    let config = config(SECURED[0].addr()).tls(with_store(store));
    if let Err(error) = Adapter::Smol.start(config) {
        assert_error(&error, InvalidConfig, "TLS ");
    }
}
