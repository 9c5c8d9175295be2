//! Service discovery in Curator's layout. `handle` registers and finds instances, `instance` is one
//! of them, `payload` and `uri_spec` are two of its fields, `stamp` gives it its time, and `lenient`
//! reads JSON as Java does.

mod handle;
mod instance;
mod lenient;
mod payload;
mod stamp;
mod uri_spec;

pub use handle::{Discovery, ServiceRegistration};
pub use instance::{Instance, ServiceType};
pub use payload::RawJson;
pub use uri_spec::UriSpec;
