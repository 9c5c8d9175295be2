//! Java leaves the public half out of an EC private key, and `ring` will not do without it.

use pkcs8::{
    PrivateKeyInfoRef,
    der::{Decode, Encode},
};
use rustls::pki_types::PrivateKeyDer;
use sec1::EcPrivateKey;

/// The key with this public half, if it is an EC key that lacks one. `ring` checks that they match.
pub(super) fn complete(key: &PrivateKeyDer<'_>, public: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let der = match key {
        PrivateKeyDer::Pkcs8(key) => {
            PrivateKeyInfoRef::from_der(key.secret_pkcs8_der()).ok()?.private_key.as_bytes()
        }
        other => other.secret_der(),
    };
    let key = EcPrivateKey::from_der(der).ok().filter(|key| key.public_key.is_none())?;
    let whole = EcPrivateKey { public_key: Some(public), ..key };
    Some(PrivateKeyDer::Sec1(whole.to_der().ok()?.into()))
}
