//! TLS through rustls, on top of any runtime's transport.

mod diagnosis;
mod pem;
mod settings;
mod stream;

pub use settings::Tls;
pub(crate) use stream::connect;
