//! Who the session is, and what it owns.

use clap::Args;
use serde_json::json;
use zk_tokio::{Credential, ErrorKind, Identity};

use crate::{
    bulk::{Traversal, Visit},
    context::Context,
    failure::{Failure, Result},
    json,
    login::Login,
    output::{note, progress},
    path,
};

/// Print the identities that the server knows this session by
#[derive(Args)]
pub(crate) struct WhoAmI {}

impl WhoAmI {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let identities = cx.ask(|zk| zk.who_am_i()).await?;
        identities.iter().try_for_each(|Identity { scheme, user }| {
            cx.out.item(format_args!("{scheme}:{user}"), json!({ "scheme": scheme, "user": user }))
        })
    }
}

/// Add an identity to the session
#[derive(Args)]
pub(crate) struct AddAuth {
    /// `digest USER:PASSWORD`, or `digest USER` to be asked for the password
    // One list, since the parser would quote a word that it has no place for.
    #[arg(required = true, allow_hyphen_values = true, value_name = "SCHEME SECRET")]
    words: Vec<String>,
}

impl AddAuth {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        if self.words.len() > 2 {
            return Err(Failure::usage("addauth takes a scheme and one secret; quote any spaces"));
        }
        let in_script = cx.in_script();
        let credential = match &self.words[..] {
            // A script has nobody to ask, and zkCli sends such a word as it is.
            [scheme, word]
                if in_script && scheme == "digest" && !word.is_empty() && !word.contains(':') =>
            {
                note("this credential has no `:PASSWORD`, and is sent as it is");
                Credential::new(scheme, word.as_str())
            }
            words => match Login::parse(&words.join(":"))? {
                Login::Auth(credential) => credential,
                _ => {
                    return Err(Failure::usage(
                        "SASL is part of connecting; use ZK_AUTH or --auth",
                    ));
                }
            },
        };
        cx.add_auth(credential).await?;
        if !cx.in_shell() {
            note("this identity ends when zk exits; to give one to other commands, set ZK_AUTH");
        }
        Ok(())
    }
}

/// List this session's ephemeral nodes
#[derive(Args)]
pub(crate) struct Ephemerals {
    /// Only those whose path starts with this text
    prefix: Option<String>,
}

impl Ephemerals {
    pub(super) async fn run(self, cx: &mut Context) -> Result {
        let prefix = self.prefix.map_or(Ok("/".into()), |prefix| cx.new_target(&prefix, true))?;
        let mut paths = match cx.ask(|zk| zk.get_ephemerals(&prefix)).await {
            Err(failure) if failure.is(ErrorKind::Unimplemented) => find_own(cx, &prefix).await?,
            paths => paths?,
        };
        if !cx.in_shell() {
            note("a new session owns no nodes; `zk find --ephemeral` lists those of all sessions");
        }
        paths.sort();
        paths.iter().try_for_each(|path| cx.out.item(path, json::node(path)))
    }
}

/// Servers before 3.6 do not list them, so the tree is searched.
async fn find_own(cx: &Context, prefix: &str) -> Result<Vec<String>> {
    let (client, mut own) = (cx.client().await?, Vec::new());
    let directory = path::navigate("/", prefix.rsplit_once('/').map_or("", |(above, _)| above));
    if cx.ask(|zk| zk.exists(&directory)).await?.is_none() {
        return Ok(own);
    }
    let (mut traversal, session) =
        (Traversal::new(&client, &directory, progress("reading")), client.session_id());
    while let Some(Visit { path, node, .. }) = traversal.next().await? {
        if path.starts_with(prefix)
            && node.stat.ephemeral_owner.is_some_and(|id| Some(id) == session)
        {
            own.push(path);
        }
    }
    traversal.finish().map(|()| own)
}
