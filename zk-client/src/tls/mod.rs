//! TLS through rustls, on top of any runtime's transport.

mod certificate;
mod diagnosis;
mod ec_key;
mod file;
mod formats;
mod identity;
#[cfg(feature = "key-stores")]
mod password;
mod probe;
mod settings;
mod stream;
mod verifier;

#[cfg(feature = "key-stores")]
pub use password::Password;
pub use settings::Tls;
#[cfg(feature = "java-config")]
pub(crate) use settings::provider;
pub(crate) use stream::connect;
