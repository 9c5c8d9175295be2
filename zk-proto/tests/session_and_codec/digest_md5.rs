//! DIGEST-MD5 against servers that a real one never imitates.
#![cfg(feature = "digest")]

use zk_proto::sasl::{DigestMd5, Exchange, Failure, Mechanism, Step};

/// As ZooKeeper 3.8.0 sent it.
const CHALLENGE: &str = concat!(
    r#"realm="zk-sasl-md5",nonce="gltQvLrly9OojX4vqPYC/PpFUN+82A4x8wYV8cbJ","#,
    "charset=utf-8,algorithm=md5-sess"
);

fn start(user: &str, entropy: u128) -> Box<dyn Exchange> {
    DigestMd5::new(user, "bobsecret").start("host", entropy).unwrap().0
}

fn respond(exchange: &mut Box<dyn Exchange>, challenge: &str) -> String {
    match exchange.step(Some(challenge.as_bytes())) {
        Ok(Step::Send(response)) => String::from_utf8_lossy(&response).into_owned(),
        other => panic!("no response to {challenge}: {other:?}"),
    }
}

#[track_caller]
fn assert_rejected(outcome: Result<Step, Failure>, words: &str) {
    assert!(matches!(&outcome, Err(Failure::Rejected(why)) if why.contains(words)), "{outcome:?}");
}

#[test]
fn a_server_that_does_not_know_the_password_is_rejected() {
    let response = respond(&mut start("bob", 1), CHALLENGE);
    let reflected = &response.split_once("response=").unwrap().1[..32];
    for proof in ["", "rspauth=", "other=1", &format!("rspauth={reflected}"), CHALLENGE] {
        let mut exchange = start("bob", 1);
        respond(&mut exchange, CHALLENGE);
        assert_rejected(exchange.step(Some(proof.as_bytes())), "could not prove");
    }
}

#[test]
fn each_connection_has_its_own_nonce() {
    assert_ne!(respond(&mut start("bob", 1), CHALLENGE), respond(&mut start("bob", 2), CHALLENGE));
}

#[test]
fn spelling_that_the_rfc_leaves_open_changes_nothing() {
    let respelled = concat!(
        r#" , Algorithm = "MD5-sess",, CHARSET=UTF-8 ,realm=zk-sasl-md5,realm="second",x="\",","#,
        r#"qop="auth-int, auth",nonce="gltQvLrly9OojX4vqPYC\/PpFUN+82A4x8wYV8cbJ" "#,
    );
    assert_eq!(respond(&mut start("bob", 1), respelled), respond(&mut start("bob", 1), CHALLENGE));
}

#[test]
fn a_name_cannot_break_out_of_its_quotes() {
    let response = respond(&mut start(r#"a\",authzid="root"#, 1), CHALLENGE);
    assert!(response.contains(r#",username="a\\\",authzid=\"root","#), "{response}");
}

#[test]
fn an_unusable_challenge_is_rejected_with_its_flaw() {
    for (challenge, words) in [
        ("algorithm=md5-sess", "no nonce"),
        ("nonce=a", "not md5-sess"),
        ("nonce=a,nonce=b,algorithm=md5-sess", "repeated"),
        ("nonce=a,algorithm=md5-sess,qop=auth-conf", "security layer"),
        ("nonce=\"a\\", "a quote is not closed"),
        ("nonce=a algorithm=md5-sess", "a comma is missing"),
        ("\u{5}\u{4}", "not a list"),
        (&"a=b,".repeat(600), "too long"),
    ] {
        assert_rejected(start("bob", 1).step(Some(challenge.as_bytes())), words);
    }
}

#[test]
fn a_name_beyond_latin_1_needs_a_server_that_offers_utf_8() {
    assert_rejected(start("юля", 1).step(Some(b"nonce=a,algorithm=md5-sess")), "only Latin-1");
}
