//! DIGEST-MD5 (RFC 2831), without a security layer.

use std::fmt;

use md5::{Digest, Md5};

use super::{
    directives::{Directives, append_quoted},
    mechanism::{Exchange, Failure, Mechanism, Step},
};

/// Logs in with a user and password from the server's JAAS file. Needs the `digest` feature.
///
/// The password is not sent, and the server must prove that it knows it too. Nothing after the
/// login is protected, and an eavesdropper can try passwords against it, so use TLS as well.
#[derive(Clone)]
pub struct DigestMd5 {
    user: String,
    password: String,
}

impl DigestMd5 {
    /// The login that the server lists as `user_<user>="<password>"`.
    pub fn new(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: user.into(), password: password.into() }
    }

    /// Gives the response to a challenge, and the proof that the server must answer that with.
    fn respond(
        &self,
        challenge: &[u8],
        cnonce: &str,
        uri: &str,
    ) -> Result<(Vec<u8>, String), Failure> {
        let Challenge { realm, nonce, utf8 } = Challenge::parse(challenge).map_err(malformed)?;
        // Hashes take Latin-1 wherever it suffices, even if the messages are in UTF-8.
        let hashed = |text: &str| {
            latin1(text).or_else(|| utf8.then(|| text.into())).ok_or_else(|| {
                Failure::Rejected("the server takes only Latin-1 names and passwords".into())
            })
        };
        let (user, password) = (hashed(&self.user)?, hashed(&self.password)?);
        let hashed_realm = str::from_utf8(&realm).ok().filter(|_| utf8).and_then(latin1);
        let key = md5(&[&user, hashed_realm.as_ref().unwrap_or(&realm), &password]);
        let session_key = hex(md5(&[&key, &nonce, cnonce.as_bytes()]));
        let proof = |method: &[u8]| {
            let request = hex(md5(&[method, uri.as_bytes()]));
            let rest = format!("00000001:{cnonce}:auth:{request}");
            hex(md5(&[session_key.as_bytes(), &nonce, rest.as_bytes()]))
        };

        let charset = if utf8 { "charset=utf-8," } else { "" };
        let ours = proof(b"AUTHENTICATE");
        let mut response = format!("{charset}nc=00000001,qop=auth,response={ours}").into_bytes();
        append_quoted(&mut response, "username", if utf8 { self.user.as_bytes() } else { &user });
        append_quoted(&mut response, "realm", &realm);
        append_quoted(&mut response, "nonce", &nonce);
        append_quoted(&mut response, "cnonce", cnonce.as_bytes());
        append_quoted(&mut response, "digest-uri", uri.as_bytes());
        Ok((response, proof(b"")))
    }
}

impl Mechanism for DigestMd5 {
    fn start(&self, _host: &str, entropy: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure> {
        let cnonce = hex(entropy.to_be_bytes());
        Ok((Box::new(Awaiting::Challenge { login: self.clone(), cnonce }), Vec::new()))
    }
}

impl fmt::Debug for DigestMd5 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DigestMd5").field("user", &self.user).finish_non_exhaustive()
    }
}

/// Every server goes by this name, and refuses its real one.
const URI: &str = "zookeeper/zk-sasl-md5";
/// The RFC's bound on what a server sends.
const LONGEST_TOKEN: usize = 2048;

enum Awaiting {
    Challenge { login: DigestMd5, cnonce: String },
    Proof { expected: String },
}

impl Exchange for Awaiting {
    fn step(&mut self, token: Option<&[u8]>) -> Result<Step, Failure> {
        let rejected = |why: &str| Err(Failure::Rejected(why.into()));
        match (&*self, token) {
            (_, Some(token)) if token.len() > LONGEST_TOKEN => Err(malformed("it is too long")),
            (Self::Challenge { login, cnonce }, Some(challenge)) => {
                let (response, expected) = login.respond(challenge, cnonce, URI)?;
                *self = Self::Proof { expected };
                Ok(Step::Send(response))
            }
            (Self::Proof { expected }, Some(token)) => {
                let list = Directives::parse(token).map_err(malformed)?;
                match list.single("rspauth").map_err(malformed)? {
                    Some(proof) if proof == expected.as_bytes() => Ok(Step::Authenticated),
                    _ => rejected("the server could not prove that it knows the SASL password"),
                }
            }
            (Self::Challenge { .. }, None) => {
                rejected("the server sent no challenge: it is not set up for SASL with DIGEST-MD5")
            }
            (Self::Proof { .. }, None) => rejected(
                "the server rejected the SASL credentials, and would have gone on without them",
            ),
        }
    }
}

struct Challenge {
    realm: Vec<u8>,
    nonce: Vec<u8>,
    utf8: bool,
}

impl Challenge {
    fn parse(token: &[u8]) -> Result<Self, &'static str> {
        let list = Directives::parse(token)?;
        let is =
            |value: &[u8], word: &str| value.trim_ascii().eq_ignore_ascii_case(word.as_bytes());
        if !list.single("algorithm")?.is_some_and(|algorithm| is(algorithm, "md5-sess")) {
            return Err("its algorithm is not md5-sess");
        }
        let protections = list.single("qop")?.unwrap_or(b"auth");
        if !protections.split(|&byte| byte == b',').any(|protection| is(protection, "auth")) {
            return Err("it demands a security layer, which ZooKeeper's protocol lacks");
        }
        let nonce = list.single("nonce")?.filter(|nonce| !nonce.is_empty());
        Ok(Self {
            realm: list.all("realm").next().unwrap_or_default().to_vec(),
            nonce: nonce.ok_or("it has no nonce")?.to_vec(),
            utf8: list.single("charset")?.is_some_and(|charset| is(charset, "utf-8")),
        })
    }
}

fn malformed(flaw: &str) -> Failure {
    Failure::Rejected(format!("the server's DIGEST-MD5 message is unusable: {flaw}"))
}

fn latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|c| u8::try_from(c).ok()).collect()
}

/// Hashes the parts with colons between them.
fn md5(parts: &[&[u8]]) -> [u8; 16] {
    Md5::digest(parts.join(&b':')).into()
}

fn hex(bytes: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_proofs_match_the_example_of_rfc_2831() {
        let challenge = concat!(
            r#"realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth","#,
            "algorithm=md5-sess,charset=utf-8"
        );
        let (response, proof) = DigestMd5::new("chris", "secret")
            .respond(challenge.as_bytes(), "OA6MHXh6VqTrRk", "imap/elwood.innosoft.com")
            .unwrap();
        let response = Directives::parse(&response).unwrap();
        assert_eq!(response.single("response"), Ok(Some(&b"d388dad90d4bbd760a152321f2143af7"[..])));
        assert_eq!(proof, "ea40f60335c427b5527b84dbabcdfffd");
    }
}
