//! No challenge makes DIGEST-MD5 give its password away, or write a broken response.

#![no_main]

use zk_proto::sasl::{DigestMd5, Failure, Mechanism, Step};

/// Longer than any challenge that is taken, so none can make the client echo it.
const PASSWORD_LEN: usize = 2049;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut tokens = input.splitn(2, |&byte| byte == 0);
    let (challenge, proof) = (tokens.next(), tokens.next());
    let password = "p".repeat(PASSWORD_LEN);
    for user in ["bob", "zoë", "юля \"\\"] {
        let (mut exchange, _) = DigestMd5::new(user, &password).start("zk", 7).unwrap();
        let mut outcome = exchange.step(challenge);
        if let Ok(Step::Send(response)) = &outcome {
            assert!(!String::from_utf8_lossy(response).contains(&password));
            assert_eq!(quoted_directives(response), 5, "a value broke out of its quotes");
            outcome = exchange.step(proof);
        }
        // The fuzzer sees what is compared, so it may well find the right proof.
        match outcome {
            Ok(Step::Authenticated) => assert!(proof.is_some_and(|proof| proof.len() >= 40)),
            Err(Failure::Rejected(why)) => assert!(!why.contains(char::is_control)),
            other => panic!("neither a verdict nor a rejection: {other:?}"),
        }
    }
});

/// Counts the quoted values, reading them as a server does.
fn quoted_directives(response: &[u8]) -> usize {
    let (mut bytes, mut quotes) = (response.iter(), 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => quotes += 1,
            _ => {}
        }
    }
    assert_eq!(quotes % 2, 0, "a quote is not closed");
    quotes / 2
}
