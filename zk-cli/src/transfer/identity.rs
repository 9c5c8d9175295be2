//! An identity for a writer that has none.
//!
//! Only an entry in its ACL lets a writer finish a restricted node, and the only entry that fits an
//! anonymous session would fit everybody. So such a session logs in with a random password. That is
//! kept in the user's home, so that a second run can finish what the first left.

use std::{env, fs, io::Write, path::PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;
use zk_recipes::Retry;
use zk_tokio::Credential;

use super::tree::Tree;
use crate::{
    context::Context,
    failure::{Failure, Result},
    output::note,
};

const USER: &str = "zk-import";

pub(super) fn saved_password() -> Option<String> {
    fs::read_to_string(file()?).ok().filter(|password| !password.is_empty())
}

/// The saved one, or else a new one.
pub(super) fn password() -> Result<String> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(Failure::refused)?;
    let password = BASE64_STANDARD.encode(random);
    let _there_may_be_one_already = save(&password);
    Ok(saved_password().unwrap_or_else(|| {
        note("~/.zk_import_key cannot be saved, so only the nodes' admins can finish an interrupted run");
        password
    }))
}

/// An identity cannot be taken back, so the shell's session is left without it.
pub(super) async fn log_in(cx: &Context, tree: &mut Tree, password: &str) -> Result {
    if tree.is_shared {
        let servers = cx.options.servers()?;
        let config =
            cx.options.add_logins(cx.options.transport(servers.hosts())?, &cx.options.logins()?)?;
        tree.unrooted = cx.open_other(servers.hosts(), config).await?;
        (tree.client, tree.is_shared) = (tree.unrooted.chroot(tree.client.root())?, false);
    }
    let (client, credential) = (&tree.client, Credential::digest(USER, password));
    let added = Retry::default().idempotent(client, || client.add_auth(credential.clone())).await;
    added
        .map_err(|error| Failure::from(error).advise("restricted nodes need a login to be written"))
}

fn save(password: &str) -> Option<()> {
    let mut draft = NamedTempFile::new_in(env::home_dir()?).ok()?;
    draft.write_all(password.as_bytes()).ok()?;
    draft.persist_noclobber(file()?).ok().map(drop)
}

fn file() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".zk_import_key"))
}
