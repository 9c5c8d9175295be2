//! TLS, SASL and ACLs against real servers, through both adapters.

mod acls;
mod digest_md5;
mod failover;
mod kerberos;
mod mechanisms;
mod pem_files;
mod realm;
mod rig;
mod secrets;
mod tls;
mod tls_failures;

use zk_tests::adapters;
