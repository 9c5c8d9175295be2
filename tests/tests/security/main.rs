//! TLS, SASL and ACLs against real servers, through both adapters.

mod acls;
mod damaged_stores;
mod digest_md5;
mod failover;
mod jaas;
mod java_properties;
mod kerberos;
mod key_stores;
mod key_types;
mod mechanisms;
mod pem_files;
mod realm;
mod rig;
mod secrets;
mod server_certificates;
mod system_roots;
mod tls;
mod tls_failures;
mod unreadable_files;

use zk_tests::adapters;
