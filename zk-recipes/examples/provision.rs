//! Creates a tenant's subtree with its ACLs over TLS, and later removes it.
//!
//! ```text
//! export ZK_HOSTS=zk1:2281 ZK_TLS_CA=ca.pem ZK_TLS_CERT=admin.pem ZK_TLS_KEY=admin.key
//! cargo run -p zk-recipes --features zk-tokio/tls --example provision create acme CN=app,O=Acme
//! cargo run -p zk-recipes --features zk-tokio/tls --example provision remove acme
//! ```

use std::{env, error::Error, process::ExitCode};

use zk_recipes::{Parents, delete_tree, ensure_path};
use zk_tokio::{Acl, Client, Config, CreateMode, Op, Perms, Tls};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TENANTS: &str = "/tenants";
const USAGE: &str = "usage: provision create TENANT CERTIFICATE_SUBJECT | provision remove TENANT";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [command, tenant, subject] if command == "create" => create(tenant, subject).await,
        [command, tenant] if command == "remove" => remove(tenant).await,
        _ => Err(USAGE.into()),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

/// The tenant may read `config`, and keep what it likes in `data`. Nobody else sees either.
async fn create(tenant: &str, subject: &str) -> Result<()> {
    let root = root_of(tenant)?;
    let client = connect().await?;
    ensure_path(&client, TENANTS, Parents::Persistent).await?;

    // Nodes inherit nothing, so each gets its own list.
    let node = |path: &str, perms| {
        let acl = [Acl::creator(Perms::ALL), Acl::x509(perms, subject.to_owned())];
        Op::create_with(path, "", CreateMode::Persistent.with_acl(&acl))
    };
    let all_but_admin = Perms::READ | Perms::WRITE | Perms::CREATE | Perms::DELETE;
    // One transaction, so that no tenant is ever half there.
    let subtree = [
        node(&root, Perms::READ),
        node(&format!("{root}/config"), Perms::READ),
        node(&format!("{root}/data"), all_but_admin),
    ];
    client.multi(&subtree).await?;
    println!("created {root} for {subject}");
    Ok(client.close().await?)
}

/// Stops with `NoAuth` at a node that the tenant has closed to us. Only a super user passes that.
async fn remove(tenant: &str) -> Result<()> {
    let root = root_of(tenant)?;
    let client = connect().await?;
    println!("removed {} nodes of {root}", delete_tree(&client, &root).await?);
    Ok(client.close().await?)
}

async fn connect() -> Result<Client> {
    let var = |name| env::var(name).map_err(|error| format!("{name}: {error}"));
    let tls =
        Tls::new(var("ZK_TLS_CA")?).client_certificate(var("ZK_TLS_CERT")?, var("ZK_TLS_KEY")?);
    // Without a default, `ensure_path` would leave the tenants' parent open to all.
    let config = Config::new(var("ZK_HOSTS")?).tls(tls).default_acl(Acl::CREATOR_ALL);
    Ok(zk_tokio::connect(config).await?)
}

fn root_of(tenant: &str) -> Result<String> {
    if tenant.is_empty() || tenant.contains('/') {
        return Err(format!("{tenant:?} is not a tenant's name: it must be one node's name").into());
    }
    Ok(format!("{TENANTS}/{tenant}"))
}
