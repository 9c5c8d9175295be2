//! Unique names, drawn from the runtime so that a simulation repeats them.

use zk_client::Client;

/// A random UUID, as Java prints it.
pub(crate) fn uuid(client: &Client) -> String {
    let runtime = client.runtime();
    let random = u128::from(runtime.random()) << 64 | u128::from(runtime.random());
    ::uuid::Builder::from_random_bytes(random.to_be_bytes()).into_uuid().to_string()
}

/// The same without dashes, as kazoo prints it.
pub(crate) fn hex(client: &Client) -> String {
    uuid(client).replace('-', "")
}
