//! The ways in which OpenSSL encrypts a key.

use aes::{Aes128, Aes192, Aes256};
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, KeyInit, KeyIvInit, block_padding::Pkcs7};
use des::TdesEde3;
use md5::{Digest, Md5};
use pkcs8::{
    EncryptedPrivateKeyInfoRef,
    der::{Any, Decode},
    pkcs5::{self, pbes2::Kdf},
};
use pkcs12::{
    PKCS_12_PBE_WITH_SHAAND3_KEY_TRIPLE_DES_CBC as SHA1_3DES,
    kdf::{Pkcs12KeyType, derive_key_utf8},
    pbe_params::{EncryptedPrivateKeyInfo, Pkcs12PbeParams},
};
use rustls::pki_types::PrivateKeyDer;
use sha1::Sha1;

use super::Flaw;

const UNSUPPORTED: Flaw = Flaw::Other(
    "the key's cipher is not supported; encrypt it again with `openssl pkcs8 -topk8 -v2 aes256`",
);
const DAMAGED: Flaw = Flaw::Other("the key is damaged");
const TOO_COSTLY: Flaw = Flaw::Other(
    "the key is damaged, or takes too much work to decrypt; encrypt it again with \
     `openssl pkcs8 -topk8 -v2 aes256`",
);

/// OpenSSL uses 2,048 rounds, and the strictest guides about a million.
const MOST_ROUNDS: u32 = 10_000_000;
/// The product of scrypt's three parameters, which is 2^17 for OpenSSL. This much can take 1 GiB.
const MOST_SCRYPT_WORK: u64 = 1 << 23;

/// Whether these bytes are an encrypted PKCS#8 key, without PEM around it.
pub(super) fn is_der(bytes: &[u8]) -> bool {
    EncryptedPrivateKeyInfo::from_der(bytes).is_ok()
}

/// `dek_info` is the header of OpenSSL's traditional form. A key without one is PKCS#8.
pub(super) fn decrypt(
    encrypted: &[u8],
    dek_info: Option<&str>,
    password: Option<&str>,
) -> Result<PrivateKeyDer<'static>, Flaw> {
    let text = password.unwrap_or_default();
    let plain = match dek_info {
        Some(header) => decrypt_traditional(encrypted, header, text)?,
        None => decrypt_pkcs8(encrypted, text)?,
    };
    // One wrong password in 256 gives valid padding.
    let key = plain.filter(|plain| Any::from_der(plain).is_ok());
    key.and_then(|key| key.try_into().ok()).ok_or(Flaw::of_password(password))
}

/// Gives `None` for a wrong password.
fn decrypt_pkcs8(encrypted: &[u8], password: &str) -> Result<Option<Vec<u8>>, Flaw> {
    let info = EncryptedPrivateKeyInfo::from_der(encrypted).map_err(|_| DAMAGED)?;
    // Older Java reads no newer scheme, so keys that were made for ZooKeeper often have this one.
    if info.encryption_algorithm.oid == SHA1_3DES {
        let parameters = info.encryption_algorithm.parameters.ok_or(DAMAGED)?;
        let Pkcs12PbeParams { salt, iterations } = parameters.decode_as().map_err(|_| DAMAGED)?;
        if iterations.unsigned_abs() > MOST_ROUNDS {
            return Err(TOO_COSTLY);
        }
        let derive = |purpose, length| {
            derive_key_utf8::<Sha1>(password, salt.as_bytes(), purpose, iterations, length)
                .map_err(|_| UNSUPPORTED)
        };
        let (key, iv) = (derive(Pkcs12KeyType::EncryptionKey, 24)?, derive(Pkcs12KeyType::Iv, 8)?);
        return Ok(decrypt_cbc::<TdesEde3>(&key, &iv, info.encrypted_data.as_bytes()));
    }
    let info = EncryptedPrivateKeyInfoRef::from_der(encrypted).map_err(|_| UNSUPPORTED)?;
    if info.encryption_algorithm.pbes2().is_some_and(|scheme| !is_affordable(&scheme.kdf)) {
        return Err(TOO_COSTLY);
    }
    match info.decrypt(password) {
        Err(pkcs8::Error::EncryptedPrivateKey(
            pkcs5::Error::NoPbes1CryptSupport | pkcs5::Error::UnsupportedAlgorithm { .. },
        )) => Err(UNSUPPORTED),
        outcome => Ok(outcome.ok().map(|key| key.as_bytes().to_vec())),
    }
}

/// `pkcs5` spends whatever time and memory the file asks for, and panics on a scrypt cost of zero.
fn is_affordable(kdf: &Kdf) -> bool {
    match kdf {
        Kdf::Pbkdf2(pbkdf2) => pbkdf2.iteration_count <= MOST_ROUNDS,
        Kdf::Scrypt(scrypt) => {
            let blocks = u64::from(scrypt.block_size) * u64::from(scrypt.parallelization);
            (1..=MOST_SCRYPT_WORK).contains(&scrypt.cost_parameter.saturating_mul(blocks))
        }
        _ => false,
    }
}

/// Gives `None` for a wrong password.
fn decrypt_traditional(
    encrypted: &[u8],
    dek_info: &str,
    password: &str,
) -> Result<Option<Vec<u8>>, Flaw> {
    let (cipher, iv) = dek_info.trim().split_once(',').ok_or(DAMAGED)?;
    let iv = hex::decode(iv.trim()).map_err(|_| DAMAGED)?;
    // This is OpenSSL's `EVP_BytesToKey`, with one round and the start of the IV as its salt.
    let salted = [password.as_bytes(), iv.get(..8).ok_or(DAMAGED)?].concat();
    let first = Md5::digest(&salted);
    let key = [first, Md5::new_with_prefix(first).chain_update(&salted).finalize()].concat();
    Ok(match cipher {
        "AES-128-CBC" => decrypt_cbc::<Aes128>(&key[..16], &iv, encrypted),
        "AES-192-CBC" => decrypt_cbc::<Aes192>(&key[..24], &iv, encrypted),
        "AES-256-CBC" => decrypt_cbc::<Aes256>(&key, &iv, encrypted),
        "DES-EDE3-CBC" => decrypt_cbc::<TdesEde3>(&key[..24], &iv, encrypted),
        _ => return Err(UNSUPPORTED),
    })
}

fn decrypt_cbc<C>(key: &[u8], iv: &[u8], encrypted: &[u8]) -> Option<Vec<u8>>
where
    C: BlockCipherDecrypt + KeyInit,
{
    cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded_vec::<Pkcs7>(encrypted).ok()
}
