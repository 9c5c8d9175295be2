//! Certificates and keys as PEM text.

use rustls::pki_types::{
    CertificateDer, PrivateKeyDer,
    pem::{self, PemObject},
};

use super::Flaw;

const BEGIN: &str = "-----BEGIN ";

pub(in crate::tls) fn is_pem(bytes: &[u8]) -> bool {
    bytes.windows(BEGIN.len()).any(|window| window == BEGIN.as_bytes())
}

pub(super) fn certificates(bytes: &[u8]) -> Result<Vec<CertificateDer<'static>>, Flaw> {
    // The parser cannot skip an encrypted key's headers.
    let text: String = blocks(bytes).into_iter().filter(|block| !is_key(block)).collect();
    CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(syntax_error)
}

/// The first key.
pub(super) fn key(
    bytes: &[u8],
    password: Option<&str>,
) -> Result<Option<PrivateKeyDer<'static>>, Flaw> {
    let Some(block) = blocks(bytes).into_iter().find(|block| is_key(block)) else {
        return Ok(None);
    };
    // The parser knows neither form of encryption, so it is given the block without their marks.
    let (headers, body): (Vec<_>, Vec<_>) = (block.lines())
        .partition(|line| line.starts_with("Proc-Type:") || line.starts_with("DEK-Info:"));
    let cipher = headers.iter().find_map(|line| line.strip_prefix("DEK-Info:"));
    let body = body.join("\n").replace("ENCRYPTED PRIVATE KEY", "PRIVATE KEY");
    let key = PrivateKeyDer::from_pem_slice(body.as_bytes()).map_err(syntax_error)?;
    match cipher.is_some() || block.contains("BEGIN ENCRYPTED PRIVATE KEY") {
        true => decrypt(key.secret_der(), cipher, password).map(Some),
        false => Ok(Some(key)),
    }
}

#[cfg(feature = "key-stores")]
use super::encrypted_key::decrypt;

#[cfg(not(feature = "key-stores"))]
fn decrypt(_: &[u8], _: Option<&str>, _: Option<&str>) -> Result<PrivateKeyDer<'static>, Flaw> {
    Err(Flaw::Other("the key is encrypted, which needs the `key-stores` feature"))
}

/// The text from each BEGIN to the next, with its lines trimmed. The parser silently skips a block
/// that does not start its line, as after a byte order mark, a file without a last line end, or the
/// indentation of YAML. A block that is commented out with `#` is left out, as it is by OpenSSL.
fn blocks(bytes: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes).replace('\u{FEFF}', "");
    let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.starts_with('#'));
    let text: String = lines.flat_map(|line| [line, "\n"]).collect();
    text.split(BEGIN).skip(1).map(|block| format!("{BEGIN}{}\n", block.trim_end())).collect()
}

fn is_key(block: &str) -> bool {
    block.lines().next().is_some_and(|label| label.contains("PRIVATE KEY"))
}

fn syntax_error(error: pem::Error) -> Flaw {
    Flaw::Other(match error {
        pem::Error::MissingSectionEnd { .. } => "an END line is missing (is it cut short?)",
        pem::Error::IllegalSectionStart { .. } => "a BEGIN line is malformed",
        pem::Error::NoItemsFound => "the key is not PKCS#8, PKCS#1 or SEC1",
        _ => "the text between BEGIN and END is damaged",
    })
}
