//! Saying that a process is there, and seeing who else is.

#[cfg(feature = "discovery")]
mod discovery;
mod group;
#[cfg(feature = "discovery")]
mod instance;
mod keeper;
mod line;
mod registration;
mod roster;
mod standing;

#[cfg(feature = "discovery")]
pub use discovery::{Discovery, ServiceRegistration};
pub use group::Group;
#[cfg(feature = "discovery")]
pub use instance::{Instance, RawJson, ServiceType, UriSpec};
pub use registration::Registration;
pub use roster::{Roster, RosterWatch};
pub use standing::Presence;
