//! Who holds a lock, and who waits.

use clap::Args;
use serde_json::json;
use zk_recipes::{Contender, RwLock, Semaphore};

use crate::{
    commands::date,
    context::Context,
    escape,
    failure::{Failure, Result},
    json,
    output::note,
};

/// A label is other people's data, and may be of any length.
const LONGEST_LABEL: usize = 200;

/// Print who holds a lock and who waits, in order, for this client, Curator and kazoo
#[derive(Args)]
pub(crate) struct Contenders {
    path: String,
    /// It is a semaphore with this many permits, which its nodes do not tell
    #[arg(long, value_name = "N")]
    permits: Option<usize>,
}

impl Contenders {
    pub(crate) async fn run(self, cx: &mut Context) -> Result {
        let (path, client) = (cx.path(&self.path)?, cx.client().await?);
        let children = cx.ask(|zk| zk.get_children(&path)).await?;
        let contenders = match self.permits {
            Some(permits) => Semaphore::new(&client, &path, permits).contenders().await?,
            // A mutex is laid out as a read-write lock that has only writers.
            None => RwLock::new(&client, &path).contenders().await?,
        };
        if contenders.is_empty() {
            let is_semaphore = children.contains("leases") || children.contains("locks");
            // A contender may have left since the listing, and another may have come.
            let later = cx.ask(|zk| zk.get_children(&path)).await?;
            let flaw = match self.permits {
                None if is_semaphore => "it is a semaphore; give its number of --permits",
                Some(_) if !is_semaphore && !children.is_empty() => "it is not a semaphore",
                None if children.iter().any(|name| later.contains(name)) => {
                    "its children are not those of a lock"
                }
                _ => {
                    note("nobody holds it or waits for it");
                    return Ok(());
                }
            };
            return Err(Failure::refused(format!("{path:?}: {flaw}")));
        }
        contenders.iter().try_for_each(|contender| {
            let Contender { path, data, stat, is_holder, is_reader, .. } = contender;
            let state = if *is_holder { "holds" } else { "waits" };
            let mode = if *is_reader { " (to read)" } else { "" };
            let fields = json!({ "holds": is_holder, "reads": is_reader });
            cx.out.item(
                format_args!("{state}{mode}: {}", describe(contender)),
                json::node(path).data(data).stat(*stat).and(fields),
            )
        })
    }
}

/// Its label, its session and when it came, on one line.
pub(super) fn describe(Contender { name, data, stat, .. }: &Contender) -> String {
    let label = if data.is_empty() { name.into() } else { String::from_utf8_lossy(data) };
    let label = escape::line(&label.chars().take(LONGEST_LABEL).collect::<String>());
    let session = stat.ephemeral_owner.map_or("no session".into(), |id| format!("session {id}"));
    format!("{label}, {session}, queued at {}", date(stat.ctime))
}
